package plan

import (
	"fmt"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/belay/belay/internal/model/diff"
	"github.com/belay/belay/internal/model/inventory"
	"github.com/belay/belay/internal/model/object"
)

// Policy says what becomes of a chart's crds folder. The values are those of helm.crds in the config.
type Policy string

// The policies.
const (
	// Own makes what is missing, and updates what the stack has made and nobody else has written.
	Own Policy = "own"
	// Upgrade updates what others have made too.
	Upgrade Policy = "upgrade"
	// Install only makes what is missing, as Helm does.
	Install Policy = "install"
	// Skip leaves the folder out.
	Skip Policy = "skip"
)

// CRD is what is to become of one object in a chart's crds folder.
type CRD struct {
	// Write is nil if the object is left as it is.
	Write *Apply
	// Watched is set if the object is in the baseline afterwards.
	Watched bool
	// Withheld says why an object that differs from the chart's copy is not updated.
	Withheld string
}

// DecideCRD decides on an object in a chart's crds folder, by any policy but Skip. Many releases may rely on one
// definition, so it is never a reason to refuse, and in doubt it is left alone.
func DecideCRD(o Object, policy Policy, inv inventory.Inventory, rules diff.Rules) CRD {
	live := inv.Live[o.Ref]
	write := &Apply{Declared: o.Object, Change: &Change{
		Action: Create, Ref: o.Ref, Version: o.Version(), Live: live, Desired: o.Object,
		Origin: Origin{Role: InCRDs, Workload: o.Workload, Release: o.Release},
		Diff:   Diff{Note: "from the chart's crds folder"},
	}}
	if live == nil {
		return CRD{Write: write, Watched: policy != Install}
	}
	if policy == Install {
		return CRD{}
	}

	write.Action = Update
	write.Desired = rules.Yield(o.Object, live)
	if why := whyNotUpdated(o.Object, live, policy, inv); why != "" {
		if len(diff.WithoutZeros(diff.Compare(write.Desired, live))) == 0 {
			why = ""
		}
		return CRD{Withheld: why}
	}

	deployed := inv.Baseline.Items[o.Ref]
	deployedHere := deployed.InCRDs && deployed.Release == o.Release
	unedited := deployed.Digest == o.Digest && len(inv.Drifted(o.Ref, rules)) == 0
	if deployedHere && unedited {
		return CRD{Watched: true}
	}
	write.Ahead = Merge
	write.Diff.Removed = rules.RemovedFields(o.Object, live, deployed.Object())
	return CRD{Write: write, Watched: true}
}

func whyNotUpdated(next, live *object.Object, policy Policy, inv inventory.Inventory) string {
	stored, _, _ := unstructured.NestedStringSlice(live.Object, "status", "storedVersions")
	for _, version := range stored {
		if _, listed := object.VersionsOf(next)[version]; !listed {
			return "the chart's copy lacks the version " + version + ", in which objects may be stored"
		}
	}
	if policy == Upgrade {
		return ""
	}

	const lift = "; `crds: upgrade` in the workload's helm settings updates it all the same"
	installed := live.GetAnnotations()[object.AnnotationInstalledBy] == inv.Mark.Manager || inv.IsOwnMark(object.MarkOf(live))
	if !installed {
		return "this stack did not install it" + lift
	}
	if others := inventory.OtherWriters(live, inv.Mark); len(others) > 0 {
		return fmt.Sprintf("%q has written its spec%s", others[0], lift)
	}
	return ""
}
