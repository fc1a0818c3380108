package object

import (
	"slices"
	"strings"
)

// IsManagedData reports whether r is of a kind behind which a well-known operator keeps a database, a queue or a bucket.
// What a delete does to that depends on the operator's settings, so the gate does not hold it back by itself.
func (r Ref) IsManagedData() bool {
	return slices.Contains(strings.Fields(managedData()[r.Group]), r.Kind)
}

func managedData() map[string]string {
	return map[string]string{
		"postgresql.cnpg.io":                "Cluster Database",
		"acid.zalan.do":                     "postgresql",
		"postgres-operator.crunchydata.com": "PostgresCluster",
		"pgv2.percona.com":                  "PerconaPGCluster",
		"pxc.percona.com":                   "PerconaXtraDBCluster",
		"psmdb.percona.com":                 "PerconaServerMongoDB",
		"stackgres.io":                      "SGCluster",
		"mysql.oracle.com":                  "InnoDBCluster",
		"k8s.mariadb.com":                   "MariaDB Database",
		"mongodbcommunity.mongodb.com":      "MongoDBCommunity",
		"crdb.cockroachlabs.com":            "CrdbCluster",
		"pingcap.com":                       "TidbCluster",
		"clickhouse.altinity.com":           "ClickHouseInstallation",
		"cassandra.datastax.com":            "CassandraDatacenter",
		"k8ssandra.io":                      "K8ssandraCluster",
		"scylla.scylladb.com":               "ScyllaCluster",
		"elasticsearch.k8s.elastic.co":      "Elasticsearch",
		"opensearch.opster.io":              "OpenSearchCluster",
		"databases.spotahome.com":           "RedisFailover",
		"redis.redis.opstreelabs.in":        "Redis RedisCluster RedisReplication",
		"kafka.strimzi.io":                  "Kafka KafkaNodePool KafkaTopic",
		"rabbitmq.com":                      "RabbitmqCluster Queue Vhost",
		"jetstream.nats.io":                 "Stream KeyValue",
		"cluster.redpanda.com":              "Redpanda Topic",
		"minio.min.io":                      "Tenant",
		"objectbucket.io":                   "ObjectBucketClaim",
		"ceph.rook.io":                      "CephCluster CephBlockPool CephFilesystem CephObjectStore",
		"s3.services.k8s.aws":               "Bucket",
		"rds.services.k8s.aws":              "DBInstance DBCluster",
		"dynamodb.services.k8s.aws":         "Table",
		"sqs.services.k8s.aws":              "Queue",
		"s3.aws.upbound.io":                 "Bucket",
		"rds.aws.upbound.io":                "Instance Cluster",
		"sqs.aws.upbound.io":                "Queue",
		"storage.gcp.upbound.io":            "Bucket",
		"sql.gcp.upbound.io":                "DatabaseInstance Database",
		"sql.cnrm.cloud.google.com":         "SQLInstance SQLDatabase",
		"storage.cnrm.cloud.google.com":     "StorageBucket",
		"pubsub.cnrm.cloud.google.com":      "PubSubTopic PubSubSubscription",
		"spanner.cnrm.cloud.google.com":     "SpannerInstance SpannerDatabase",
		"bigquery.cnrm.cloud.google.com":    "BigQueryDataset BigQueryTable",
		"storage.azure.com":                 "StorageAccount",
		"dbforpostgresql.azure.com":         "FlexibleServer",
		"servicebus.azure.com":              "Namespace NamespacesQueue",
	}
}
