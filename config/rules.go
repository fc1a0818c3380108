package config

import (
	"fmt"
	"regexp"

	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/utils/ptr"

	"github.com/belay/belay/internal/model/object"
)

func (v *validator) rules(setting string, g Guards) {
	for i, rule := range ptr.Deref(g.Protect, nil) {
		at := fmt.Sprintf("%s.protect.%d", setting, i)
		if rule == (Protect{}) {
			v.fault(at, `a protect rule needs kind, namespace, name or workload; for every object, give name: "*"`)
		}
		v.globs(at, rule.Kind, rule.Namespace, rule.Name, rule.Workload)
	}
	for i, namespace := range ptr.Deref(g.Namespaces, nil) {
		v.globs(fmt.Sprintf("%s.namespaces.%d", setting, i), namespace)
	}
}

func (v *validator) images(setting string, s Stack) {
	if len(s.Images) > 0 && len(s.Workloads) == 0 {
		v.fault(setting, "images is for a stack with workloads")
	}
	for _, name := range keys(s.Images) {
		if err := object.CheckImage(name, s.Images[name]); err != nil {
			v.fault(setting+"."+name, "%v", err)
		}
	}
}

// edits checks what a workload does besides naming its objects.
func (v *validator) edits(setting string, w Workload) {
	for i, patch := range w.Patches {
		at := fmt.Sprintf("%s.patches.%d", setting, i)
		if count(patch.Patch != "", patch.Path != "") != 1 {
			v.fault(at, "a patch needs one of patch and path")
		}
		if patch.Target != nil {
			v.target(at+".target", *patch.Target)
		}
	}

	for i, rule := range w.ReadyWhen {
		if rule.Kind == "" || rule.Ready == "" {
			v.fault(fmt.Sprintf("%s.readyWhen.%d", setting, i), "a readyWhen rule needs kind and ready")
		}
	}
}

func (v *validator) target(setting string, t Target) {
	patterns := map[string]string{"group": t.Group, "version": t.Version, "kind": t.Kind, "namespace": t.Namespace, "name": t.Name}
	for _, key := range keys(patterns) {
		if _, err := regexp.Compile(patterns[key]); err != nil {
			v.fault(setting+"."+key, "%q is not a regular expression; for any text, write .*", patterns[key])
		}
	}

	selectors := map[string]string{"labelSelector": t.LabelSelector, "annotationSelector": t.AnnotationSelector}
	for _, key := range keys(selectors) {
		if _, err := labels.Parse(selectors[key]); err != nil {
			v.fault(setting+"."+key, "%v", err)
		}
	}
}

func (v *validator) verify(setting string, s Stack) {
	v.notNegative(setting+".soak", int(s.Verify.Soak))
	v.notNegative(setting+".timeout", int(s.Verify.Timeout))
	needsCluster := s.Verify.HelmTests || s.Verify.Soak > 0
	hasCommand := s.Verify.Command != nil

	switch {
	case s.External && (needsCluster || hasCommand):
		v.fault(setting, "belay does not deploy an external stack, so it verifies nothing there")
	case s.GKE != nil && needsCluster:
		v.fault(setting, "a gke stack has no objects to test or to watch; it can have a command")
	case len(s.Verify.Command) > 0 && s.Verify.Command[0] == "":
		v.fault(setting+".command", "the command starts with a program, as in [./smoke.sh, --quick]")
	}
}

func (v *validator) pulumiName(setting string, s Stack) {
	switch {
	case s.Stack == "":
	case s.Program == "":
		v.fault(setting, "stack is for a stack with a program; any other is called by its key")
	default:
		v.name(setting, s.Stack)
	}
}
