package orchestrator_test

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/belay/belay/orchestrator/result"
)

// rule is something that holds for every run, whatever has happened to it. check sees the model from before the run.
type rule struct {
	name  string
	check func(m *model, t *trial) error
}

func rules() []rule {
	return []rule{
		{"exit 0 is a judgement", successIsTrue},
		{"no UID is lost unasked", uidsSurvive},
		{"state is never lost", entriesStay},
		{"a cloud gets what is declared, and loses nothing of that", cloudFollowsTheFiles},
		{"nor is the state of a cloud ever lost", cloudEntriesStay},
		{"only what is declared is written", onlyDeclaredIsWritten},
		{"bystanders are untouched", bystandersAreUntouched},
		{"auto-named objects follow their values", generatedFollowsItsValue},
		{"hooks run with their release", hooksRun},
		{"what a flag has set stays until something ends it", flagsStay},
		{"secrets stay secret", secretsStaySecret},
		{"a run ends as the manual says", endsAsPredicted},
		{"only a deploy, undo or destroy that passes the gate writes to the cluster", onlyChangesWrite},
		{"each delete is in the report", deletesAreReported},
		{"each change has a revision", changesHaveRevisions},
	}
}

func successIsTrue(_ *model, t *trial) error {
	if t.outcome.Undone && !t.died {
		return isLive(t.fallback.want, t)
	}
	if !t.hasSucceeded() {
		return nil
	}

	for name := range t.intent.remove {
		if _, stays := t.after.objects[name]; stays {
			return fmt.Errorf("%s is still there", name)
		}
	}
	hasChart := slices.Contains(t.intent.want.workloads(), chartWorkload)
	if hasChart && t.after.releaseStatus != "deployed" {
		return fmt.Errorf("the release is %q", t.after.releaseStatus)
	}
	if t.intent.want[theServer].isBroken() {
		return fmt.Errorf("%s is not ready", theServer)
	}
	return isLive(t.intent.want, t)
}

func isLive(want declaration, t *trial) error {
	for name, o := range want {
		isUnseenEdit := t.edit.name == name && !t.edit.wasSeen
		if live := t.after.objects[name]; live.content != o.content && !isUnseenEdit {
			return fmt.Errorf("%s is %+v, and not %+v", name, live.content, o.content)
		}
	}
	return nil
}

func uidsSurvive(m *model, t *trial) error {
	for name, was := range t.before.objects {
		mayLose := func(i *intent) bool { return i.mayLose(name, was) }
		if t.after.objects[name].uid != was.uid && !slices.ContainsFunc(t.intents(), mayLose) {
			return fmt.Errorf("%s, which is %s, was deleted", name, m.owners[name])
		}
	}
	return nil
}

func entriesStay(m *model, t *trial) error {
	mayDrop := slices.Contains([]string{"forget", "rebind", "rollback"}, t.verb)
	if mayDrop || !t.booksAfter.isJudged {
		return nil
	}

	for name, was := range t.before.objects {
		isOpen := func(i *intent) bool { _, found := i.open[name]; return found }
		isStillOurs := m.owners[name] == ours && t.after.objects[name].uid == was.uid && !slices.ContainsFunc(t.intents(), isOpen)
		needsEntry := t.booksBefore.tracks(name) || t.hasSucceeded()
		if isStillOurs && needsEntry && !t.booksAfter.tracks(name) {
			return fmt.Errorf("%s is live, and has no entry", name)
		}
	}
	return nil
}

func onlyDeclaredIsWritten(m *model, t *trial) error {
	for name, is := range t.after.objects {
		was := t.before.objects[name]
		explains := func(i *intent) bool {
			_, isOpen := i.open[name]
			wanted, isWanted := i.want[name]
			return isOpen || isWanted && wanted.value == is.value || i.touches(name) && was.value == is.value
		}
		// The engine's refresh and Helm's records change no object, so even the version must stay.
		if is != was && name != t.edit.name && !slices.ContainsFunc(t.intents(), explains) {
			return fmt.Errorf("%s, which is %q, went from %+v to %+v", name, m.owners[name], was, is)
		}
	}
	return nil
}

func bystandersAreUntouched(_ *model, t *trial) error {
	if !maps.Equal(t.before.bystanders, t.after.bystanders) {
		return fmt.Errorf("they went from %v to %v", t.before.bystanders, t.after.bystanders)
	}
	return nil
}

func generatedFollowsItsValue(m *model, t *trial) error {
	if t.intent == nil {
		return nil
	}

	var tracked []string
	i, hasSucceeded := t.last()
	hasValue := i.generated == "" || i.isRestOpen
	for uid, o := range t.after.generated {
		hasValue = hasValue || o.value == i.generated
		if !m.untracked[uid] {
			tracked = append(tracked, o.value)
		}
	}
	for uid, was := range t.before.generated {
		if _, stays := t.after.generated[uid]; !stays && was.value == i.generated && len(t.before.generated) == 1 && t.fallback == nil {
			return fmt.Errorf("the one with the declared value %s was deleted", was.value)
		}
	}

	isLeftOver := func(value string) bool { return value != i.generated }
	isAsDeclared := hasValue && len(tracked) <= 1 && !slices.ContainsFunc(tracked, isLeftOver)
	if hasSucceeded && !isAsDeclared {
		return fmt.Errorf("the stack's have the values %q, and the program has %q", tracked, i.generated)
	}
	return nil
}

func hooksRun(_ *model, t *trial) error {
	if t.intent == nil || t.fallback != nil {
		return nil
	}

	hasRun := t.after.hookUID != t.before.hookUID
	for name, o := range t.intent.want {
		hasChanged := t.after.objects[name].content != t.before.objects[name].content && name != t.edit.name
		switch {
		case o.workload != chartWorkload || !hasChanged:
		case t.intent.hook == failingPreHook:
			return fmt.Errorf("%s has changed although the hook before it has failed", name)
		case t.intent.hook == passingHook && !hasRun:
			return fmt.Errorf("%s has changed, and the hook before it has not run", name)
		}
	}
	if hasRun && t.intent.hook == "" {
		return errors.New("the hook has run, and its chart was not deployed")
	}
	return nil
}

func secretsStaySecret(_ *model, t *trial) error {
	if leak := t.outcome.leak(strings.Contains(t.command, "--show-secrets")); leak != "" {
		return errors.New(leak)
	}
	return nil
}

func endsAsPredicted(_ *model, t *trial) error {
	switch failure := t.outcome.Error; {
	case t.died:
		return nil
	case failure != nil && failure.Hint == "":
		return errors.New("the error has no hint")
	case t.isUndisturbed() && !t.prediction.allows(failure):
		return fmt.Errorf("it must fail with one of %q, and may with %q", t.prediction.must, t.prediction.may)
	default:
		return nil
	}
}

func onlyChangesWrite(_ *model, t *trial) error {
	writes := t.outcome.sent(request.writesCluster)
	mayWrite := t.intent != nil && !t.wasTurnedDown() && !t.mustBeRefused
	if !mayWrite && len(writes) > 0 {
		return fmt.Errorf("it has sent %q", writes)
	}
	return nil
}

func deletesAreReported(_ *model, t *trial) error {
	if t.died {
		return nil
	}
	changes := t.outcome.Changes
	if t.outcome.Undo != nil {
		changes = slices.Concat(changes, t.outcome.Undo.Changes)
	}

	for name, was := range t.before.objects {
		names := func(c result.Change) bool {
			return c.Kind+"/"+c.Name == name && (c.Op == result.Delete || c.Op == result.Replace)
		}
		if t.after.objects[name].uid != was.uid && !slices.ContainsFunc(changes, names) {
			return fmt.Errorf("%s was deleted", name)
		}
	}
	return nil
}

func changesHaveRevisions(m *model, t *trial) error {
	if t.intent == nil {
		return nil
	}

	hasChanged := !t.before.isSame(t.after) && t.edit.name == ""
	own := t.ownRevision()
	switch count := len(t.revisions); {
	case count > len(t.intents()), count > 0 && t.wasTurnedDown():
		return fmt.Errorf("it has stored %d", count)
	case count == 0 && hasChanged:
		return errors.New("it has changed the cluster, and stored none")
	case count > 0 && own.ID == 0 && t.fallback == nil:
		return fmt.Errorf("it has stored one of a %s", t.revisions[0].Command)
	case own.ID == 0 || !t.isUndisturbed():
		return nil
	case own.Outcome != t.outcome.Outcome:
		return fmt.Errorf("it has stored the outcome %s", own.Outcome)
	case own.Restores != t.intent.restores:
		return fmt.Errorf("it has gone back to %d, and not to %d", own.Restores, t.intent.restores)
	case t.outcome.Revision != len(m.revisions)+1:
		return fmt.Errorf("the report names the revision %d", t.outcome.Revision)
	default:
		return nil
	}
}
