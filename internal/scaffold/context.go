package scaffold

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/belay/belay/internal/cluster"
	"github.com/belay/belay/internal/cluster/proof"
	"github.com/belay/belay/internal/model/checkpoint"
	"github.com/belay/belay/internal/model/object"
	"github.com/belay/belay/internal/pulumi/engine"
	"github.com/belay/belay/internal/source/helm"
)

// proofTime is the longest that init waits for a cluster, which it can do without.
const proofTime = 20 * time.Second

// projectStack is one stack of a Pulumi project.
type projectStack struct {
	name string
	// fullName is what Pulumi lists it as, and isAbsent is set if Pulumi has listed its stacks without it.
	fullName string
	isAbsent bool
	// isProposed is set if nothing shows that it exists.
	isProposed bool
	context    string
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
	if !slices.ContainsFunc(entries, func(e checkpoint.Entry) bool { return e.Custom }) {
		return nil
	}

	byProvider := o.ambientObjects(entries, name)
	if len(byProvider) == 0 {
		return errors.New("none of its objects was deployed by way of your kubeconfig")
	}
	if err := o.prove(ctx, name, byProvider); err != nil {
		return fmt.Errorf("nothing shows that its objects are on your only context: %w", err)
	}
	return nil
}

// ambientObjects returns the objects of each provider that has any, and would go by the stack's cluster.
func (o Options) ambientObjects(entries []checkpoint.Entry, context string) (byProvider [][]checkpoint.Entry) {
	for _, provider := range entries {
		if provider.Type != checkpoint.ProviderType || !o.isAmbient(provider, context) {
			continue
		}

		objects := slices.DeleteFunc(slices.Clone(entries), func(e checkpoint.Entry) bool {
			return !e.IsKubernetes() || e.Provider != provider.URN+"::"+provider.ID
		})
		if len(objects) > 0 {
			byProvider = append(byProvider, objects)
		}
	}
	return byProvider
}

// isAmbient reports whether a provider leaves its cluster to the surroundings. It needs no key: a setting that is a secret,
// or is not text, is the program's own choice.
func (o Options) isAmbient(provider checkpoint.Entry, context string) bool {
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

func (o Options) prove(ctx context.Context, name string, byProvider [][]checkpoint.Entry) error {
	o.Context = name
	_, client, err := o.connect()
	if err != nil {
		return err
	}

	ctx, cancel := context.WithTimeout(ctx, proofTime)
	defer cancel()
	for _, objects := range byProvider {
		if err := proveAny(ctx, client, objects); err != nil {
			return err
		}
	}
	return nil
}

// proveAny needs one of the objects to be on a cluster. A release has no UID, so it counts only where nothing has.
func proveAny(ctx context.Context, client *cluster.Client, objects []checkpoint.Entry) error {
	uids := map[object.Ref]string{}
	for _, e := range objects {
		if e.UID != "" {
			uids[e.Ref] = e.UID
		}
	}
	if _, err := proof.Run(ctx, client, cluster.Expectation{Objects: uids}, 0, func(string) {}); err != nil {
		return err
	}
	if len(uids) > 0 {
		return nil
	}

	for _, e := range objects {
		if !e.Ref.IsRelease() {
			continue
		}
		records, err := helm.ReadRecords(ctx, client, e.Ref)
		if err != nil {
			return err
		}
		if isSameRelease(e, records.Revision(), records.LastValues()) {
			return nil
		}
	}
	return errors.New("the state has no UID of theirs in clear, and no release that is there with the same revision and values")
}

// isSameRelease goes by more than the name, which the stacks of a project as a rule share.
func isSameRelease(e checkpoint.Entry, revision int, values helm.Values) bool {
	var entry struct {
		Outputs struct {
			Status struct{ Revision int }
			Values helm.Values
		}
	}
	raw, _ := e.MarshalJSON() // It gives the text that the entry was read from.
	if json.Unmarshal(raw, &entry) != nil || revision == 0 {
		return false
	}
	if isSecret(entry.Outputs.Values) {
		return false
	}
	return entry.Outputs.Status.Revision == revision && agree(entry.Outputs.Values, values)
}

func isSecret(stored map[string]any) bool { return stored["ciphertext"] != nil }

// agree reports whether a value in a state is as in Helm's record, as far as it is in clear.
func agree(stored, recorded any) bool {
	fields, isMap := stored.(map[string]any)
	if isSecret(fields) || stored == nil {
		return true
	}
	if list, isList := stored.([]any); isList {
		other, _ := recorded.([]any)
		return slices.EqualFunc(list, other, agree)
	}
	if !isMap {
		return stored == recorded
	}

	other, _ := recorded.(map[string]any)
	for name, value := range fields {
		if !agree(value, other[name]) {
			return false
		}
	}
	return true
}
