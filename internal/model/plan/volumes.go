package plan

import (
	"slices"
	"strings"
	"time"

	"github.com/belay/belay/internal/model/object"
)

// KeptVolume is one that was retained when its claim was deleted. It is a stored format.
type KeptVolume struct {
	Name string `json:"name"`
	UID  string `json:"uid"`
	// Cluster is the key of its cluster.
	Cluster string `json:"cluster,omitempty"`
	LostClaim
	// Policy is the reclaim policy that it had.
	Policy string `json:"policy"`
	// Revision is that of the run which has deleted the claim.
	Revision int       `json:"revision"`
	Time     time.Time `json:"time"`
	// Reserved is set once an undo has set out to bind it again.
	Reserved bool `json:"reserved,omitempty"`
}

// LostClaim is one that a change deletes.
type LostClaim struct {
	Claim object.Ref `json:"claim"`
	// Cause is what the change is of: the claim, or what takes that along.
	Cause object.Ref `json:"cause"`
}

// Ref returns that of the PersistentVolume.
func (v KeptVolume) Ref() object.Ref { return VolumeRef(v.Name) }

// VolumeRef returns that of a PersistentVolume.
func VolumeRef(name string) object.Ref { return object.Ref{Kind: "PersistentVolume", Name: name} }

// LostClaims returns all that some changes delete, by any road.
func LostClaims(changes []*Change) (lost []LostClaim) {
	seen := map[object.Ref]bool{}
	add := func(ref object.Ref, cause *Change) {
		if ref.IsClaim() && !seen[ref] {
			seen[ref] = true
			lost = append(lost, LostClaim{Claim: ref, Cause: cause.Ref})
		}
	}

	for _, c := range changes {
		if c.Removes() && c.Live != nil {
			add(c.Ref, c)
		}
	}
	for _, c := range changes {
		for _, ref := range slices.Concat(c.Cascade.Deletes, c.Cascade.Contents) {
			add(ref, c)
		}
	}
	return lost
}

// NoteLostClaims says on each change that deletes any whether an undo could bring their data back.
func (p *Part) NoteLostClaims(keepsVolumes bool) {
	causes := map[object.Ref]bool{}
	for _, lost := range LostClaims(p.Changes) {
		causes[lost.Cause] = true
	}

	for _, c := range p.Changes {
		switch isClaim := c.Ref.IsClaim(); {
		case !causes[c.Ref], isClaim && !c.Removes():
		case keepsVolumes && isClaim && !object.Has(c.Live, "spec", "volumeName"):
			c.addNote("it has no volume to keep yet")
		case keepsVolumes && isClaim:
			c.addNote("its volume is kept")
		case keepsVolumes:
			c.addNote("the volumes of its claims are kept")
		case isClaim:
			c.addNote("the delete is final: no undo brings its data back")
		default:
			c.addNote("the delete of its claims is final: no undo brings their data back")
		}
	}
}

// BindAgain gives the part the kept volumes of the claims that it brings back, by itself or through what had taken them along. Of
// several for one claim, the first is the one that the revision had.
func (p *Part) BindAgain(kept []KeptVolume) {
	taken := map[object.Ref]bool{}
	for _, volume := range kept {
		if volume.Cluster != p.Cluster || taken[volume.Claim] {
			continue
		}
		taken[volume.Claim] = true

		i := slices.IndexFunc(p.Changes, volume.comesBackWith)
		if i < 0 {
			continue
		}
		p.Volumes = append(p.Volumes, volume)
		if c := p.Changes[i]; c.Ref.IsClaim() {
			c.addNote("on its volume " + volume.Name)
		} else {
			c.addNote(volume.Claim.Name + " on its volume " + volume.Name)
		}
	}
}

func (v KeptVolume) comesBackWith(c *Change) bool {
	switch {
	case c.Deferred:
		return false
	case c.Ref == v.Claim:
		return c.Makes()
	case c.Origin.Successor == v.Claim:
		return true
	default:
		return c.Ref == v.Cause && c.Writes()
	}
}

func (c *Change) addNote(note string) {
	c.Diff.Note = strings.TrimPrefix(c.Diff.Note+"; "+note, "; ")
}
