package stored

import "maps"

// Identity is the cluster that a stack was deployed to, and the ID of the backend that holds the stack.
type Identity struct {
	// UID is that of the cluster's kube-system namespace.
	UID string `json:"uid"`
	// Anchors holds the UIDs of other things that last, by name, where the account may not read kube-system.
	Anchors map[string]string `json:"anchors,omitempty"`
	// Clusters holds the UID of the cluster that each provider of a project has its objects on, by the provider's URN.
	Clusters map[string]string `json:"clusters,omitempty"`
	// Backend is in the stack's mark. It is made once, and stays whatever happens to the state and the cluster.
	Backend string `json:"backend,omitempty"`
}

// Unbound returns the identity of a stack that is free to go to any cluster.
func (i Identity) Unbound() Identity { return Identity{Backend: i.Backend} }

// Equal reports whether two identities say the same.
func (i Identity) Equal(other Identity) bool {
	sameCluster := i.UID == other.UID && maps.Equal(i.Anchors, other.Anchors)
	return sameCluster && i.Backend == other.Backend && maps.Equal(i.Clusters, other.Clusters)
}

// Match answers whether a cluster is the one that it should be.
type Match int

// The zero value is for an account that may not read a cluster's UID, and for a stack that has none on record.
const (
	Unproved Match = iota
	Same
	Other
)

// MatchCluster is the rule that tells clusters apart, by their UIDs. Either may be empty.
func MatchCluster(expected, seen string) Match {
	switch {
	case expected == "", seen == "":
		return Unproved
	case expected == seen:
		return Same
	default:
		return Other
	}
}
