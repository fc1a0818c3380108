package object_test

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/belay/belay/internal/object"
)

func TestWhichKindsHoldData(t *testing.T) {
	for holds, kinds := range map[bool]string{
		true: `Namespace PersistentVolumeClaim StatefulSet.apps VolumeSnapshot.snapshot.storage.k8s.io
			Cluster.postgresql.cnpg.io postgresql.acid.zalan.do KafkaTopic.kafka.strimzi.io RabbitmqCluster.rabbitmq.com
			Database.unheard-of.example ShardedMySQL.unheard-of.example WorkQueue.unheard-of.example
			Key.kms.aws.upbound.io DBInstance.rds.services.k8s.aws DNSManagedZone.dns.cnrm.cloud.google.com`,
		false: `Secret ConfigMap Deployment.apps ClusterRole.rbac.authorization.k8s.io Pooler.postgresql.cnpg.io
			Certificate.cert-manager.io ClusterIssuer.cert-manager.io ExternalSecret.external-secrets.io
			GitRepository.source.toolkit.fluxcd.io Bucket.source.toolkit.fluxcd.io LocalQueue.kueue.x-k8s.io
			BucketPolicy.s3.aws.upbound.io RouteTable.ec2.aws.upbound.io ServiceMonitor.monitoring.coreos.com`,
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
			unheardof:index/Database unheardof:index/LookupTable unheardof:index/BlockVolume`,
		false: `aws:ec2/Instance aws:ec2/RouteTable aws:s3/BucketPolicy aws:route53/Record aws:iam/Role aws:ec2/VolumeAttachment
			aws:secretsmanager/SecretVersion gcp:serviceaccount/Account random:index/RandomPet hcloud:index/Server`,
	} {
		for _, name := range strings.Fields(types) {
			group, kind, _ := strings.Cut(name, "/")
			require.Equal(t, holds, object.Ref{Group: group, Kind: kind}.HoldsData(), name)
		}
	}
}
