package program

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"os"
	"slices"

	pulumi "github.com/pulumi/pulumi/sdk/v3/go/common/resource"

	"github.com/belay/belay/internal/base/fault"
	"github.com/belay/belay/internal/model/checkpoint"
)

// Cluster is what a program's providers are held to.
type Cluster struct {
	// Namespace is the stack's, for objects that name none.
	Namespace string
	// Check returns an error unless some settings lead to the stack's cluster, or name none. It returns the namespace
	// of the context that they name.
	Check func(ctx context.Context, settings map[string]string) (namespace string, err error)
}

// settings are the inputs of a Kubernetes provider.
type settings pulumi.PropertyMap

func (s settings) text(name string) string { return textOf(s[pulumi.PropertyKey(name)]) }

func (s settings) isOn(name string) bool { return s.text(name) == "true" }

// ambient reports whether the SDK has only filled a setting in from the environment, which is no choice of the program's.
func (s settings) ambient(name, variable string) bool {
	return os.Getenv(variable) != "" && s.text(name) == os.Getenv(variable)
}

// refuseUnsafe refuses the settings that would undo a guard.
func (s settings) refuseUnsafe() error {
	switch {
	case s.isOn("deleteUnreachable") && !s.ambient("deleteUnreachable", "PULUMI_K8S_DELETE_UNREACHABLE"):
		return errors.New("has deleteUnreachable, which empties the state when the cluster does not answer")
	case s.isOn("skipUpdateUnreachable") && !s.ambient("skipUpdateUnreachable", "PULUMI_K8S_SKIP_UPDATE_UNREACHABLE"):
		return errors.New("has skipUpdateUnreachable, which reports success when the cluster does not answer")
	default:
		return s.refuseUnseen()
	}
}

// refuseUnseen refuses the settings with which a provider keeps its work where belay does not look.
func (s settings) refuseUnseen() error {
	var helm struct{ Driver string }
	_ = json.Unmarshal([]byte(s.text("helmReleaseSettings")), &helm) // The provider refuses what does not parse.
	switch {
	case s.text("renderYamlToDirectory") != "":
		return errors.New("has renderYamlToDirectory, and belay only deploys")
	case !slices.Contains([]string{"", "secret", "secrets", "configmap", "configmaps"}, helm.Driver):
		return fmt.Errorf("has the Helm driver %v, and belay reads records only from the cluster", helm.Driver)
	default:
		return nil
	}
}

// connection returns the settings that choose a cluster, and whether all of them are known.
func (s settings) connection() (_ map[string]string, known bool) {
	connection := map[string]string{}
	for _, name := range []pulumi.PropertyKey{"kubeconfig", "context", "cluster"} {
		if s[name].ContainsUnknowns() {
			return nil, false
		}
		connection[string(name)] = textOf(s[name])
	}
	if s.ambient("kubeconfig", "KUBECONFIG") {
		delete(connection, "kubeconfig")
	}
	return connection, true
}

// behaviour returns the settings that the provider keeps: those that say how it works, and not where.
func (s settings) behaviour() settings {
	kept := maps.Clone(s)
	maps.DeleteFunc(kept, func(name pulumi.PropertyKey, value pulumi.PropertyValue) bool {
		switch name {
		case "kubeconfig", "context", "cluster", "clusterIdentifier", "strictMode", "version", "__internal":
			return true
		case "deleteUnreachable", "skipUpdateUnreachable":
			return true
		default:
			return unwrap(value).IsNull()
		}
	})
	return kept
}

// admit returns what stays of a provider's settings, or refuses it. recorded is the namespace that it has in the state,
// if it is there. Settings that a preview cannot know are checked when they are known, before anything uses them.
func (w *work) admit(ctx context.Context, name string, given settings, recorded *string) (settings, error) {
	if err := given.refuseUnsafe(); err != nil {
		return nil, fault.New(fault.ForeignProvider, "%s %w", name, err).WithHint("Take that setting out, then run %s.", fault.Retry())
	}

	var implied string
	if connection, known := given.connection(); known {
		var err error
		if implied, err = w.Cluster.Check(ctx, connection); err != nil {
			return nil, fault.New(fault.ForeignProvider, "%s %w", name, err).
				WithHint("Without kubeconfig, context and cluster, it leads to the stack's cluster. " +
					"Another cluster needs a stack of its own.")
		}
	} else if recorded != nil {
		implied = *recorded
	}

	kept := given.behaviour()
	hadNone := recorded != nil && *recorded == ""
	impliesAnother := implied != "" && implied != w.Cluster.Namespace
	switch {
	case kept["namespace"].ContainsUnknowns() || kept.text("namespace") != "":
	case hadNone && impliesAnother:
		w.Log.Warn("%s has its objects in the namespace %s, and they stay there although its context has %s; "+
			"set its namespace to choose", name, w.Cluster.Namespace, implied)
	default:
		kept["namespace"] = pulumi.NewProperty(implied)
	}
	if !kept["namespace"].ContainsUnknowns() && slices.Contains([]string{"", w.Cluster.Namespace}, kept.text("namespace")) {
		delete(kept, "namespace")
	}
	return kept, nil
}

// admitDefault judges the keys of the configuration that are for the default provider. That provider stays on, and
// relayed, since no transform reaches a read.
func (w *work) admitDefault(ctx context.Context) (err error) {
	configured, given := w.Config.Provider(), settings{}
	for name, value := range configured {
		given[pulumi.PropertyKey(name)] = pulumi.NewProperty(value)
	}
	if w.defaults, err = w.admit(ctx, "the default provider, by the configuration,", given, nil); err != nil {
		return err
	}

	relayed := map[string]string{"context": checkpoint.Pinned, "clusterIdentifier": checkpoint.Pinned}
	for name, value := range w.defaults {
		relayed[string(name)] = textOf(value)
	}
	w.config = w.Config.WithProvider(relayed)
	return nil
}
