package orchestrator

import (
	"context"
	"fmt"
	"strings"

	"sigs.k8s.io/yaml"

	"github.com/belay/belay/internal/base/fault"
	"github.com/belay/belay/internal/base/text"
	"github.com/belay/belay/internal/model/object"
	"github.com/belay/belay/internal/model/plan"
	"github.com/belay/belay/internal/model/redact"
	"github.com/belay/belay/internal/source/helm"
	"github.com/belay/belay/internal/source/workload"
	"github.com/belay/belay/orchestrator/result"
)

// RenderOptions tunes Render.
type RenderOptions struct {
	// ShowSecrets masks nothing.
	ShowSecrets bool
	// KubeVersion is what charts are told of the cluster, such as 1.31. The default is the version that belay is built with.
	KubeVersion string
	// Only and Images are as in DeployOptions.
	Only   []string
	Images map[string]string
}

// Render puts the stack's objects in the report's Manifest, as YAML that kubectl reads. It needs neither the cluster nor the
// backend, so charts are rendered as for a first install, and their lookups find nothing.
func (o *Orchestrator) Render(ctx context.Context, options RenderOptions) (*result.Report, error) {
	asked := request{only: options.Only, images: options.Images}
	typed := asked.typed("render").withFlag("--kube-version", options.KubeVersion).withSwitch("--show-secrets", options.ShowSecrets)
	typed.readOnly = true

	return o.do(ctx, typed, func(ctx context.Context, r *session) error {
		if !o.hasWorkloads() {
			return fault.New(fault.Input, "%s: the stack has no workloads to render", o.where("")).
				WithHint("For what a program would do, run %s.", fault.Run("plan"))
		}
		at, err := helm.At(options.KubeVersion)
		if err != nil {
			return fault.New(fault.Input, "--kube-version: %q is not a version such as 1.31", options.KubeVersion)
		}

		workloads, err := o.renderOffline(ctx, r, asked, at)
		if err != nil {
			return err
		}
		return r.showManifest(workloads, options.ShowSecrets)
	})
}

func (o *Orchestrator) renderOffline(ctx context.Context, r *session, asked request, at helm.Cluster) ([]workload.Rendered, error) {
	workloads, err := o.render(ctx, r, asked)
	if err != nil {
		return nil, err
	}
	return workload.Render(ctx, workloads, at, o.choice(asked), r)
}

func (r *reporter) showManifest(workloads []workload.Rendered, showSecrets bool) error {
	for _, w := range workloads {
		for _, o := range w.Objects() {
			r.redactor.Add(redact.InSecret(o.Object)...)
			r.spare(o.Ref)
		}
	}

	var manifest strings.Builder
	count := 0
	for _, w := range workloads {
		masks := r.masksOf(w)
		for _, o := range w.Objects() {
			fields := o.Object.Object
			if !showSecrets {
				fields = masked(o, masks)
			}
			document, err := yaml.Marshal(fields)
			if err != nil {
				return err
			}
			fmt.Fprintf(&manifest, "---\n# Stack: %s, workload: %s\n%s", r.report.Name, w.Name, document)
			count++
		}
	}

	r.report.Manifest = manifest.String()
	r.summarize("rendered %s", text.Count(count, "object"))
	return nil
}

// masksOf hides only those of a chart's values that are known or look to be secret: to see the others is what Render is for.
func (r *reporter) masksOf(w workload.Rendered) redact.Masks {
	values := &redact.Redactor{}
	if w.Chart != nil {
		var objects []*object.Object
		for _, o := range w.Objects() {
			objects = append(objects, o.Object)
		}
		values.Add(w.Chart.Telltale(objects)...)
		values.Add(w.Derived...)
	}
	return redact.Masks{Known: r.redactor, Values: []*redact.Redactor{values}}
}

// masked keeps an object's identity whole, even if a secret is the same word.
func masked(o plan.Object, masks redact.Masks) map[string]any {
	shown := o.DeepCopy()
	for name, value := range shown.Object {
		if o.Secret() && object.Confidential(name) {
			shown.Object[name] = withheld(value)
		}
	}

	masks = masks.WithPasswords(redact.PasswordsOf(o.Object))
	shown.Object, _ = masks.Value(nil, shown.Object).(map[string]any)
	shown.SetGroupVersionKind(o.GroupVersionKind())
	shown.SetNamespace(o.Ref.Namespace)
	shown.SetName(o.Ref.Name)
	return shown.Object
}
