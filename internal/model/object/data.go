package object

import (
	"regexp"
	"strings"
)

// HoldsData reports whether objects of r's kind go only when the user names them.
func (r Ref) HoldsData() bool {
	switch {
	case r.IsCloud():
		return isListed(cloudData()[r.Group], r.Kind) || namesCloudData(r)
	case !r.IsCustom():
		return isListed(builtInData, r.GroupKind().String())
	case isListed(operatorData()[r.Group], r.Kind):
		return true
	case standsForCloud.MatchString(r.Group):
		return namesCloudData(r)
	default:
		return namesOperatorData(r)
	}
}

// IsCluster reports whether a cloud's resource is, by its type, a cluster of any sort.
func (r Ref) IsCluster() bool { return r.IsCloud() && lastWord(r.Kind) == "cluster" }

const (
	builtInData = "Namespace PersistentVolumeClaim PersistentVolume StatefulSet.apps CustomResourceDefinition.apiextensions.k8s.io"

	// The last word of a kind says what it is: a BucketPolicy is a policy.
	storeWords = "database db sql cluster bucket volume queue topic keyspace filesystem " +
		"postgres postgresql mysql mariadb mongo mongodb redis valkey kafka cassandra clickhouse elasticsearch opensearch " +
		"mssql dragonfly"
	// In a cluster these are mostly settings, such as an ExternalSecret or a GitRepository.
	cloudStoreWords = "table key keyring secret vault zone registry repository disk snapshot dataset datastore share stream " +
		"ledger eventhub certificateauthority"
	// These hold data if the rest of the type names a store, as in gcp:sql:DatabaseInstance.
	hostWords = "instance server account namespace domain container collection"
	hostOf    = `database|db\b|sql|postgres|mongo|redis|valkey|kafka|cassandra|search|storage|rds|rdb|servicebus|eventhub|redshift`

	// holdingNothing has the kinds that only sound like a store.
	holdingNothing = "RouteTable DefaultRouteTable TransitGatewayRouteTable " +
		"Bucket.source.toolkit.fluxcd.io ClusterQueue.kueue.x-k8s.io LocalQueue.kueue.x-k8s.io"
)

var (
	// standsForCloud matches the groups of Crossplane, ACK, Config Connector and Azure Service Operator.
	standsForCloud = regexp.MustCompile(`\.(upbound\.io|crossplane\.io|services\.k8s\.aws|cnrm\.cloud\.google\.com|azure\.com)$`)
	hostsStore     = regexp.MustCompile(hostOf)
	hostSuffix     = regexp.MustCompile(`(Instance|Server)$`)
	kindVersion    = regexp.MustCompile(`V\d+$`)
	// finalWord takes a name whole that has capitals inside.
	finalWord = regexp.MustCompile(`(FileSystem|KeyRing|EventHub|CertificateAuthority|ClickHouse|(Open|Elastic)Search|` +
		`[A-Z]?[a-z]+|[A-Z]+)\d*$`)
)

func isListed(list, word string) bool {
	for listed := range strings.SplitSeq(list, " ") {
		if listed == word {
			return word != ""
		}
	}
	return false
}

func lastWord(kind string) string {
	return strings.ToLower(finalWord.FindString(kindVersion.ReplaceAllString(kind, "")))
}

func onlySoundsLikeData(r Ref) bool {
	return isListed(holdingNothing, r.Kind) || isListed(holdingNothing, r.GroupKind().String())
}

func namesOperatorData(r Ref) bool {
	if onlySoundsLikeData(r) {
		return false
	}
	// A store's instance or server is that store. The group does not count: a database's operator has other servers too.
	store := hostSuffix.ReplaceAllString(kindVersion.ReplaceAllString(r.Kind, ""), "")
	return isListed(storeWords, lastWord(store))
}

func namesCloudData(r Ref) bool {
	switch word := lastWord(r.Kind); {
	case onlySoundsLikeData(r):
		return false
	case isListed(hostWords, word):
		return hostsStore.MatchString(strings.ToLower(r.Group + " " + r.Kind))
	default:
		return isListed(storeWords+" "+cloudStoreWords, word)
	}
}
