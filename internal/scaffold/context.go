package scaffold

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/belay/belay/internal/engine"
	"github.com/belay/belay/internal/kube"
	"github.com/belay/belay/internal/object"
	"github.com/belay/belay/internal/proof"
	"github.com/belay/belay/internal/state"
)

// proofTime is the longest that init waits for a cluster, which it can do without.
const proofTime = 20 * time.Second

// projectStack is one stack of a Pulumi project.
type projectStack struct {
	name string
	// fullName is what Pulumi lists it as, and isAbsent is set if Pulumi has listed its stacks without it.
	fullName string
	isAbsent bool
}

// contextOf returns the context to bind a stack's default provider to, or "". A provider that the program forgets to
// configure deploys there, so a context that nobody has named needs evidence. note says why the only one was not taken.
func (o Options) contextOf(ctx context.Context, project *engine.Project, stack projectStack) (name, note string) {
	if named := project.Context(stack.name); named != "" {
		return named, ""
	}
	contexts := o.contexts()
	if o.Context != "" || len(contexts) != 1 {
		return o.Context, ""
	}

	if err := o.checkOnlyContext(ctx, project, stack, contexts[0]); err != nil {
		return "", fmt.Sprintf("gave the stack %s no cluster: %v", stack.name, err)
	}
	return contexts[0], ""
}

// checkOnlyContext passes a new stack, and one whose providers with no cluster of their own all have their objects there.
func (o Options) checkOnlyContext(ctx context.Context, project *engine.Project, stack projectStack, name string) error {
	if project.HasKubeconfig(stack.name) {
		return errors.New("its configuration gives the default provider a kubeconfig")
	}
	if stack.isAbsent {
		return nil
	}

	entries, err := project.Entries(ctx, o.Environ, stack.fullName)
	if err != nil {
		return fmt.Errorf("cannot tell where its objects are, since %w", err)
	}
	if !slices.ContainsFunc(entries, func(e state.Entry) bool { return e.Custom }) {
		return nil
	}

	expectations := o.ambientObjects(entries, name)
	if len(expectations) == 0 {
		return errors.New("none of its objects was deployed by way of your kubeconfig")
	}
	if err := o.prove(ctx, name, expectations); err != nil {
		return fmt.Errorf("nothing shows that its objects are on your only context: %w", err)
	}
	return nil
}

// ambientObjects returns the objects of each provider that has any, and would go by the stack's cluster.
func (o Options) ambientObjects(entries []state.Entry, context string) (expectations []kube.Expectation) {
	for _, provider := range entries {
		if provider.Type != state.ProviderType || !o.isAmbient(provider, context) {
			continue
		}

		objects := slices.DeleteFunc(slices.Clone(entries), func(e state.Entry) bool {
			return !e.IsKubernetes() || e.Provider != provider.URN+"::"+provider.ID
		})
		if len(objects) > 0 {
			expectations = append(expectations, expectationOf(objects))
		}
	}
	return expectations
}

func expectationOf(objects []state.Entry) kube.Expectation {
	expect := kube.Expectation{Objects: map[object.Ref]string{}}
	for _, e := range objects {
		if e.Ref.IsRelease() {
			expect.Releases = append(expect.Releases, e.Ref)
		} else if e.UID != "" {
			expect.Objects[e.Ref] = e.UID
		}
	}
	return expect
}

// isAmbient reports whether a provider leaves its cluster to the surroundings. It needs no key: a setting that is a secret,
// or is not text, is the program's own choice.
func (o Options) isAmbient(provider state.Entry, context string) bool {
	var entry struct {
		Inputs struct{ Kubeconfig, Context, Cluster string }
	}
	raw, _ := provider.MarshalJSON() // It gives the text that the entry was read from.
	if json.Unmarshal(raw, &entry) != nil || entry.Inputs.Cluster != "" {
		return false
	}

	// An SDK fills the kubeconfig in from the environment.
	isOwnFile := slices.Contains([]string{"", o.Getenv("KUBECONFIG")}, entry.Inputs.Kubeconfig)
	return isOwnFile && slices.Contains([]string{"", context}, entry.Inputs.Context)
}

func (o Options) prove(ctx context.Context, name string, expectations []kube.Expectation) error {
	o.Context = name
	_, client, err := o.connect()
	if err != nil {
		return err
	}

	ctx, cancel := context.WithTimeout(ctx, proofTime)
	defer cancel()
	for _, expect := range expectations {
		if len(expect.Objects)+len(expect.Releases) == 0 {
			return errors.New("the state has no UID of theirs in clear")
		}
		if _, err := proof.Run(ctx, client, expect, 0, func(string) {}); err != nil {
			return err
		}
	}
	return nil
}
