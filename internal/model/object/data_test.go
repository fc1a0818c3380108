package object_test

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/belay/belay/internal/model/object"
)

func TestWhichKindsHoldData(t *testing.T) {
	for holds, kinds := range map[bool]string{
		true: `Namespace PersistentVolumeClaim StatefulSet.apps VolumeSnapshot.snapshot.storage.k8s.io
			Cluster.postgresql.cnpg.io postgresql.acid.zalan.do KafkaTopic.kafka.strimzi.io RabbitmqCluster.rabbitmq.com
			Database.unheard-of.example ShardedMySQL.unheard-of.example WorkQueue.unheard-of.example
			Key.kms.aws.upbound.io DBInstance.rds.services.k8s.aws DNSManagedZone.dns.cnrm.cloud.google.com
			Dragonfly.dragonflydb.io MSSQLServer.kubedb.com PostgreSQLInstance.unheard-of.example XRedisInstance.unheard-of.example
			DatabaseServer.unheard-of.example ClickHouseInstance.unheard-of.example OpenSearch.unheard-of.example
			Broker.mq.aws.upbound.io Parameter.ssm.aws.upbound.io Ledger.qldb.aws.upbound.io`,
		false: `Secret ConfigMap Deployment.apps ClusterRole.rbac.authorization.k8s.io Pooler.postgresql.cnpg.io
			Certificate.cert-manager.io ClusterIssuer.cert-manager.io ExternalSecret.external-secrets.io
			GitRepository.source.toolkit.fluxcd.io Bucket.source.toolkit.fluxcd.io LocalQueue.kueue.x-k8s.io
			BucketPolicy.s3.aws.upbound.io RouteTable.ec2.aws.upbound.io ServiceMonitor.monitoring.coreos.com
			Server.policy.linkerd.io VirtualServer.k8s.nginx.org VirtualMachineInstance.kubevirt.io Instance.unheard-of.example
			MetricsServer.postgresql.example Broker.eventing.knative.dev MSSQLServerVersion.catalog.kubedb.com`,
	} {
		for _, name := range strings.Fields(kinds) {
			kind := schema.ParseGroupKind(name)
			require.Equal(t, holds, object.Ref{Group: kind.Group, Kind: kind.Kind}.HoldsData(), name)
		}
	}
}

func TestWhichCloudTypesHoldData(t *testing.T) {
	for holds, types := range map[bool]string{
		true: `aws:kms/Key aws:secretsmanager/Secret aws:route53/Zone aws:sqs/Queue aws:ecr/Repository aws:s3/BucketV2
			aws:efs/FileSystem aws:opensearch/Domain aws:rds/Instance aws:docdb/ClusterInstance aws:eks/NodeGroup
			gcp:kms/KeyRing gcp:kms/CryptoKey gcp:sql/DatabaseInstance gcp:compute/RegionDisk azure:cosmosdb/Account
			azure-native:keyvault/Vault azure-native:dbforpostgresql/Server azure-native:storage/StorageAccount
			scaleway:index/RdbInstance vultr:index/ContainerRegistry digitalocean:index/DatabaseDb
			unheardof:index/Database unheardof:index/LookupTable unheardof:index/BlockVolume
			aws:qldb/Ledger aws:mq/Broker aws:redshiftserverless/Namespace aws:acmpca/CertificateAuthority aws:ssm/Parameter
			aws:route53domains/RegisteredDomain azure:cosmosdb/SqlContainer azure:cosmosdb/MongoCollection azure:eventhub/EventHub
			azure:storage/Container azure-native:storage/BlobContainer openstack:objectstorage/Container
			random:index/RandomPassword`,
		false: `aws:ec2/Instance aws:ec2/RouteTable aws:s3/BucketPolicy aws:route53/Record aws:iam/Role aws:ec2/VolumeAttachment
			aws:secretsmanager/SecretVersion gcp:serviceaccount/Account random:index/RandomPet hcloud:index/Server
			docker:index/Container aws:mq/Configuration aws:rds/ParameterGroup aws:redshiftserverless/Workgroup
			aws:acmpca/CertificateAuthorityCertificate azure:eventhub/ConsumerGroup aws:servicediscovery/HttpNamespace
			azure:network/FirewallNetworkRuleCollection random:index/RandomId`,
	} {
		for _, name := range strings.Fields(types) {
			group, kind, _ := strings.Cut(name, "/")
			require.Equal(t, holds, object.Ref{Group: group, Kind: kind}.HoldsData(), name)
		}
	}
}
