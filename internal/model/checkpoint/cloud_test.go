package checkpoint_test

import (
	"strconv"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/belay/belay/internal/model/checkpoint/checkpointtest"
	"github.com/belay/belay/internal/model/object"
)

func cloudRef(token, name string) object.Ref {
	return checkpointtest.With(checkpointtest.Cloud(name, "id"), "type", strconv.Quote(token)).Ref
}

func TestCloudResourcesThatHoldData(t *testing.T) {
	for token, holds := range map[string]bool{
		"aws:rds/instance:Instance":                              true,
		"aws:ec2/instance:Instance":                              false,
		"aws:s3/bucket:Bucket":                                   true,
		"aws:s3/bucketPolicy:BucketPolicy":                       false,
		"gcp:container/nodePool:NodePool":                        true,
		"azure-native:containerservice:ManagedCluster":           true,
		"azure-native:containerservice/v20240101:ManagedCluster": true,
		"digitalocean:index/volume:Volume":                       true,
		"docker:index/container:Container":                       false,
	} {
		require.Equal(t, holds, cloudRef(token, "name").HoldsData(), token)
	}
}

func TestCloudNameWithSlashesCanBeNamed(t *testing.T) {
	for _, name := range []string{"logs", "team/logs", "team/prod/logs"} {
		ref := cloudRef("aws:s3/bucket:Bucket", name)
		named, err := object.ParseRef(ref.String())
		require.NoError(t, err)
		require.True(t, ref.Named(named), name)
		require.False(t, cloudRef("aws:s3/bucket:Bucket", "other/"+name).Named(named), name)
	}
}
