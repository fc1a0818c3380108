package orchestrator_test

import (
	"slices"

	"github.com/belay/belay/orchestrator/result"
)

// intent is what a deploy, undo or destroy is to bring about. It may touch no object that this does not name.
type intent struct {
	// want holds what must be live after a success, and remove what must be gone.
	want   declaration
	remove map[string]bool
	// open holds the objects of which the model cannot tell, each with whether it may be deleted. openTo holds the workloads
	// that may then have them.
	open   map[string]bool
	openTo []string
	// drops names the strays that are no longer declared. Even a run that fails may take their entries out.
	drops []string
	// adopts names what surely enters the stack, and was there before.
	adopts []string

	// generated is the value of the auto-named ConfigMap, and hook the chart's, if that is deployed.
	generated string
	hook      hookKind

	// rules gives the size of each that a cloud must have.
	rules map[string]string
	// isRestOpen is set if an undo may leave out the auto-named ConfigMap or a rule, which may have been forgotten since.
	isRestOpen bool
	// suffix ends the names of a program's resources.
	suffix string
	// flagged is the Deployment's image, if a flag sets that. keepsImage is set if the flag is an earlier run's.
	flagged    string
	keepsImage bool

	only     []string
	restores int
	// isPartial is set if the stack may end up with more than want.
	isPartial, mayDropRelease bool
	isDeploy, destroysAll     bool
}

func (i *intent) selects(workload string) bool {
	return len(i.only) == 0 || slices.Contains(i.only, workload)
}

func (i *intent) isWhole() bool { return len(i.only) == 0 && !i.isPartial }

func (i *intent) touches(name string) bool {
	_, isWanted := i.want[name]
	_, isOpen := i.open[name]
	return isWanted || isOpen || i.remove[name]
}

func (i *intent) replaces(name string, live liveObject) bool {
	wanted, isWanted := i.want[name]
	return isWanted && live.uid != "" && wanted.reselected != live.reselected
}

// mayLose reports whether a live object may lose its UID.
func (i *intent) mayLose(name string, live liveObject) bool {
	return i.remove[name] || i.open[name] || i.replaces(name, live)
}

// towards returns the intent to make some workloads, or with none all, as declared.
func (m *model) towards(target declaration, only []string) *intent {
	i := &intent{want: declaration{}, remove: map[string]bool{}, open: map[string]bool{}, only: only}
	for name, o := range target {
		if i.selects(o.workload) {
			i.want[name] = o
		}
	}

	for name, owner := range m.owners {
		_, isDeclared := target[name]
		_, isWanted := i.want[name]
		isOthers := func(workload string) bool { return !i.selects(workload) }
		switch {
		case isWanted && (owner == foreign || owner == forgotten):
			i.adopts = append(i.adopts, name)
		case isDeclared:
		case owner == ours && !slices.ContainsFunc(m.homes[name], isOthers):
			i.remove[name] = true
		case owner == ours && slices.ContainsFunc(m.homes[name], i.selects), owner == unsure:
			i.open[name] = true
		case owner == stray && slices.ContainsFunc(m.homes[name], i.selects):
			i.drops = append(i.drops, name)
		}
	}
	return i
}

func (m *model) deploying(f files, c choice) *intent {
	i := m.towards(f.objects, c.only)
	i.isDeploy = true
	i.suffix = f.suffix
	i.rules = f.sizes()
	i.generated = f.generated
	if slices.Contains(i.want.workloads(), chartWorkload) {
		i.hook = f.hook
	}
	m.withImage(i, c)
	return i
}

// destroying leaves what the other workloads declare now.
func (m *model) destroying(f files, only []string) *intent {
	staying := declaration{}
	for name, o := range f.objects {
		if len(only) > 0 && !slices.Contains(only, o.workload) {
			staying[name] = o
		}
	}
	i := m.towards(staying, only)
	i.destroysAll = len(only) == 0
	return i
}

// undoing returns the intent to go back to a revision.
func (m *model) undoing(id int, only []string) *intent {
	to := m.revisions[id-1]
	i := m.towards(to.objects, only)
	i.restores = id
	i.adopts = nil
	i.suffix = to.suffix
	i.generated = to.generated
	i.rules = to.rules
	i.isRestOpen = to.isRestOpen || id < m.doubtBefore
	i.openTo = []string{baseWorkload, appWorkload, chartWorkload}
	i.mayDropRelease = id < m.doubtBefore

	for _, name := range append(movableObjects(), anchor) {
		if m.undoLeavesOpen(i, to, name) {
			owner := m.owners[name]
			mayGo := owner == unsure || owner == ours && m.adopted[name] <= id
			i.open[name] = mayGo || name == theServer
			i.isPartial = true
			delete(i.want, name)
			delete(i.remove, name)
		}
	}
	i.isPartial = i.isPartial || len(i.open) > 0
	return i
}

func (m *model) undoLeavesOpen(i *intent, to revision, name string) bool {
	_, isInRevision := to.objects[name]
	wanted, isWanted := i.want[name]
	owner, isLive := m.owners[name]
	switch {
	case !isInRevision && to.isPartial, !isWanted && m.mayFollow(i, to, name):
		return true
	case i.remove[name]:
		return i.restores < m.doubtBefore // It may have been adopted since, and then stays.
	case isWanted && (isLive && owner != ours || m.forgottenAt[name] >= i.restores):
		return true // What has been forgotten since is left alone.
	default:
		return isWanted && wanted.workload == chartWorkload && m.releaseIsTainted
	}
}

// mayFollow reports whether an object is in a workload that has swapped any with a selected one since a revision.
func (m *model) mayFollow(i *intent, to revision, name string) bool {
	var others []string
	for moved, o := range to.objects {
		workloads := append([]string{o.workload}, m.homes[moved]...)
		if slices.ContainsFunc(workloads, i.selects) {
			others = append(others, slices.DeleteFunc(workloads, i.selects)...)
		}
	}
	isOther := func(workload string) bool { return slices.Contains(others, workload) }
	return isOther(to.objects[name].workload) || slices.ContainsFunc(m.homes[name], isOther)
}

// prediction says how a run ends if nothing goes wrong. It fails for one of the reasons if must has any, and may otherwise.
type prediction struct{ must, may []result.Reason }

func (p *prediction) add(reason result.Reason, isSure bool) {
	if isSure {
		p.must = append(p.must, reason)
	} else {
		p.may = append(p.may, reason)
	}
}

func (p prediction) and(other prediction) prediction {
	return prediction{must: slices.Concat(p.must, other.must), may: slices.Concat(p.may, other.may)}
}

func (p prediction) allows(failure *result.Error) bool {
	if failure == nil {
		return len(p.must) == 0
	}
	return slices.Contains(p.must, failure.Reason) || slices.Contains(p.may, failure.Reason)
}

func mustFail(reason result.Reason) prediction { return prediction{must: []result.Reason{reason}} }

func mayFail(reason result.Reason, condition bool) prediction {
	if !condition {
		return prediction{}
	}
	return prediction{may: []result.Reason{reason}}
}

// allowance holds the flags that the gate goes by.
type allowance struct{ adopt, deleteClaim, noDeletes, redeploy bool }

// gate predicts the refusals of an intent.
func (m *model) gate(i *intent, live liveCluster, allowed allowance) (p prediction) {
	for name, owner := range m.owners {
		_, isWanted := i.want[name]
		mayNeedAdopt := i.touches(name) && owner != ours && owner != forgotten
		if mayNeedAdopt && !allowed.adopt {
			p.add(result.ReasonNotOwned, isWanted && owner == foreign)
		}

		o := live.objects[name]
		surelyGoes := i.remove[name] || i.replaces(name, o)
		if i.mayLose(name, o) && allowed.noDeletes {
			p.add(result.ReasonMaxDeletes, surelyGoes)
		}
		if i.mayLose(name, o) && name == theClaim && !allowed.deleteClaim {
			p.add(result.ReasonProtected, surelyGoes)
		}
	}
	return p.and(mayFail(result.ReasonMaxDeletes, allowed.noDeletes && len(live.generated) > 0))
}

// failures predicts those of an intent that has passed the gate.
func (i *intent) failures(live liveCluster) prediction {
	_, serverIsOpen := i.open[theServer]
	switch isBroken := i.want[theServer].isBroken(); {
	case isBroken || i.hook.fails() && i.changesChart(live):
		return mustFail(result.ReasonNotReady)
	default:
		// An undo runs no upgrade hook, and so may have deployed a chart whose hook fails.
		return mayFail(result.ReasonNotReady, i.hook.fails() || serverIsOpen && i.restores != 0)
	}
}

func (i *intent) changesChart(live liveCluster) bool {
	for name, o := range i.want {
		if o.workload == chartWorkload && o.content != live.objects[name].content {
			return true
		}
	}
	return false
}
