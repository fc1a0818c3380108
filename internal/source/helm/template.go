package helm

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"path"
	"slices"
	"strings"

	"helm.sh/helm/v3/pkg/chart"
	"helm.sh/helm/v3/pkg/chartutil"
	"helm.sh/helm/v3/pkg/engine"
	"helm.sh/helm/v3/pkg/release"
	"helm.sh/helm/v3/pkg/releaseutil"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/utils/ptr"

	"github.com/belay/belay/internal/base/limit"
	"github.com/belay/belay/internal/base/text"
	"github.com/belay/belay/internal/model/object"
	"github.com/belay/belay/internal/model/redact"
)

// File is YAML from one template.
type File struct{ Name, Text string }

// Revision is what a chart is told of the revision that it is rendered for.
type Revision struct {
	Number  int  `json:"number"`
	Upgrade bool `json:"upgrade,omitempty"`
}

// Rendering is a chart as it is installed. It is stored, sealed, in the baseline and in saved plans.
type Rendering struct {
	// Chart is the short digest of the chart and its values.
	Chart    string   `json:"chart"`
	Revision Revision `json:"revision"`
	// Manifest leaves out the hooks, as that of a release does.
	Manifest string `json:"manifest"`
	Hooks    []Hook `json:"hooks,omitempty"`
	Notes    string `json:"notes,omitempty"`
	// Unedited is set if patches or images have changed the manifest or the hooks.
	Unedited *Unedited `json:"unedited,omitempty"`
	Findings

	// Standing is set on one from Helm's record that is known to be what the stack last deployed. Planned is set on one from
	// a saved plan.
	Standing bool `json:"-"`
	Planned  bool `json:"-"`
}

// Findings is what belay knows of a rendering besides its text. Helm's record has none of it.
type Findings struct {
	// Asked is nil if it is not known.
	Asked *Asked `json:"asked,omitempty"`
	// Examined is set if the rest is known.
	Examined bool `json:"examined,omitempty"`
	// Derived holds the words that the chart has made of secrets, or has generated.
	Derived []string `json:"derived,omitempty"`
	// MaskedNotes is the notes without such words.
	MaskedNotes string `json:"maskedNotes,omitempty"`
	// Bases identifies, for each field that derives from a draw which no object shows, all else that goes into it.
	Bases map[string]string `json:"bases,omitempty"`
	// Frames identifies each of those fields whole, but for the draws.
	Frames map[string]string `json:"frames,omitempty"`
	// AuthorityKeys holds the keys of the generated certificate authorities, by the digest of the certificate. Few charts
	// deploy one, and without it no later certificate could be signed.
	AuthorityKeys map[string]string `json:"authorityKeys,omitempty"`
	Expiries      []Expiry          `json:"expiries,omitempty"`
	// Generated holds the fields whose values depend on a draw, in a rendering that has just been made.
	Generated map[object.Ref][]object.Field `json:"-"`
}

// Questions returns what the rendering is known to have asked.
func (r *Rendering) Questions() Asked { return ptr.Deref(r.Asked, Asked{}) }

// Hook is one hook of a rendering.
type Hook struct {
	Name     string                        `json:"name"`
	Kind     string                        `json:"kind"`
	Path     string                        `json:"path"`
	Manifest string                        `json:"manifest"`
	Events   []release.HookEvent           `json:"events"`
	Weight   int                           `json:"weight,omitempty"`
	Policies []release.HookDeletePolicy    `json:"policies,omitempty"`
	Logs     []release.HookOutputLogPolicy `json:"logs,omitempty"`
}

func hooksOf(hooks []*release.Hook) []Hook {
	var out []Hook
	for _, h := range hooks {
		out = append(out, Hook{h.Name, h.Kind, h.Path, h.Manifest, h.Events, h.Weight, h.DeletePolicies, h.OutputLogPolicies})
	}
	return out
}

func (h Hook) forRecord() *release.Hook {
	return &release.Hook{Name: h.Name, Kind: h.Kind, Path: h.Path, Manifest: h.Manifest, Events: h.Events, Weight: h.Weight,
		DeletePolicies: h.Policies, OutputLogPolicies: h.Logs}
}

// IsTest reports whether only `helm test` runs the hook.
func (h Hook) IsTest() bool {
	return !slices.ContainsFunc(h.Events, func(event release.HookEvent) bool { return event != release.HookTest })
}

// Tests reports whether `helm test` runs the hook, whatever else does.
func (h Hook) Tests() bool { return slices.Contains(h.Events, release.HookTest) }

// File returns the hook's manifest.
func (h Hook) File() File { return File{h.Path, h.Manifest + "\n"} }

// For returns the hook with the object that its manifest holds.
func (h Hook) For(o *object.Object) object.Hook {
	hook := object.Hook{Object: o, Weight: h.Weight, GoesOnSuccess: slices.Contains(h.Policies, release.HookSucceeded),
		GoesOnFailure: slices.Contains(h.Policies, release.HookFailed)}
	for _, event := range h.Events {
		hook.Events = append(hook.Events, event.String())
	}
	return hook
}

// ParseRendering reads what Encode has made. It returns nil for nothing.
func ParseRendering(encoded json.RawMessage) (*Rendering, error) {
	if encoded == nil {
		return nil, nil
	}
	r := &Rendering{}
	if err := json.Unmarshal(encoded, r); err != nil {
		return nil, fmt.Errorf("the rendering that was kept cannot be read: %w", err)
	}
	return r, nil
}

// Encode returns the rendering as it is stored.
func (r *Rendering) Encode() json.RawMessage {
	encoded, _ := json.Marshal(r) // It holds only strings and numbers.
	return encoded
}

const sourceHeading = "---\n# Source: "

// Files returns the manifest, template by template.
func (r *Rendering) Files() []File {
	var files []File
	for part := range strings.SplitSeq("\n"+strings.TrimSuffix(r.Manifest, "\n"), "\n"+sourceHeading) {
		if name, content, found := strings.Cut(part, "\n"); found {
			files = append(files, File{name, content + "\n"})
		}
	}
	return files
}

// Same reports whether two renderings would install the same.
func (r *Rendering) Same(other *Rendering) bool {
	if other == nil || r.Chart != other.Chart {
		return false
	}
	return slices.Equal(r.lines(), other.lines()) || r.sameObjects(other)
}

func (r *Rendering) lines() []string {
	lines := strings.Split(strings.TrimSpace(r.Manifest), "\n")
	for _, hook := range r.Hooks {
		lines = append(lines, strings.Split(strings.TrimSpace(hook.Manifest), "\n")...)
	}
	return lines
}

// trial is the settings of one run of the templates.
type trial struct {
	templates *chart.Chart
	values    Values
	revision  Revision
	drawing   *drawing
	// hides, if set, picks the objects that no lookup finds. scrambles has lookups find other data in each Secret.
	hides     func(object.Ref) bool
	scrambles bool
}

// renderTrial runs the templates. Even when they fail, the result says what they had asked of the cluster.
func (c *Chart) renderTrial(ctx context.Context, reader *reader, t trial) (*Rendering, error) {
	rendering, err := c.render(ctx, reader, t)
	if err == nil || ctx.Err() != nil {
		return rendering, err
	}

	// Templates quote values in their errors, and the YAML parser quotes what they have rendered.
	message := err.Error()
	if about, cause, found := strings.Cut(message, "error converting YAML to JSON: "); found {
		message = about + text.AtLine(errors.New(cause), 1).Error()
	}
	var mask redact.Redactor
	mask.AddWords(redact.Printed(c.Secrets)...)
	return rendering, maskedError{withoutRepeats(mask.Redact(message)), err}
}

// withoutRepeats shortens the error of a template that includes itself, which names each of a thousand calls.
func withoutRepeats(message string) string {
	const call = "error calling include: "
	seen := map[string]bool{}
	calls := slices.DeleteFunc(strings.SplitAfter(message, call), func(part string) bool {
		isRepeat := seen[part]
		seen[part] = true
		return isRepeat
	})
	message = strings.Join(calls, "")
	return strings.Replace(message, "rendering template has a nested reference name:",
		"includes are nested deeper than the limit of 1000 levels, in", 1)
}

type maskedError struct {
	message string
	cause   error
}

func (e maskedError) Error() string { return e.message }

func (e maskedError) Unwrap() error { return e.cause }

// render keeps the templates within the limits.
func (c *Chart) render(ctx context.Context, reader *reader, t trial) (*Rendering, error) {
	type ending struct {
		rendering *Rendering
		err       error
	}
	m := &meter{}
	ended, err := limit.Run(ctx, func(ctx context.Context) (ending, error) {
		rendering, err := c.execute(ctx, c.asking(ctx, reader, t, m), t)
		return ending{rendering, err}, nil
	})

	switch {
	case errors.Is(err, limit.ErrPassed):
		return &Rendering{}, m.blame(c.Name, err)
	case ctx.Err() != nil:
		return &Rendering{}, context.Cause(ctx)
	default:
		return ended.rendering, ended.err
	}
}

func (c *Chart) execute(ctx context.Context, asking *asking, t trial) (*Rendering, error) {
	out := &Rendering{Chart: c.short(), Revision: t.revision, Findings: Findings{Asked: &asking.asked}}
	cluster := asking.reader.cluster
	version := cluster.version()
	if wanted := c.loaded.Metadata.KubeVersion; cluster.hasVersion() && !versionMatches(wanted, version.Version) {
		return out, fmt.Errorf("the chart needs Kubernetes %s, and the cluster is %s", wanted, version.Version)
	}

	files, err := c.runTemplates(asking, t)
	switch {
	case ctx.Err() != nil, asking.meter.passed != nil:
		return out, asking.meter.blame(c.Name, cmp.Or(asking.meter.passed, context.Cause(ctx)))
	case asking.failure != nil:
		return out, fmt.Errorf("a lookup has failed: %w", asking.failure)
	case err != nil:
		// The error quotes the rewritten template, and counts its columns.
		t.templates = rewritten(c.loaded, asWritten)
		_, plainErr := c.runTemplates(asking, t)
		return out, cmp.Or(plainErr, err)
	}

	out.Notes = files[path.Join(c.Name, "templates", "NOTES.txt")]
	maps.DeleteFunc(files, func(name, _ string) bool { return strings.HasSuffix(name, "NOTES.txt") })
	if err := checkRendered(files); err != nil {
		return out, err
	}

	hooks, manifests, err := releaseutil.SortManifests(files, nil, releaseutil.InstallOrder)
	var manifest strings.Builder
	for _, m := range manifests {
		manifest.WriteString(sourceHeading + m.Name + "\n" + m.Content + "\n")
	}
	out.Manifest = manifest.String()
	out.Hooks = hooksOf(hooks)
	return out, err
}

func (c *Chart) runTemplates(asking *asking, t trial) (map[string]string, error) {
	top, err := chartutil.ToRenderValues(t.templates, runtime.DeepCopyJSON(t.values), chartutil.ReleaseOptions{
		Name: c.Ref.Name, Namespace: c.Ref.Namespace, Revision: t.revision.Number,
		IsInstall: !t.revision.Upgrade, IsUpgrade: t.revision.Upgrade,
	}, nil)
	if err != nil {
		return nil, err
	}
	top["Capabilities"] = asking.capabilities()
	return engine.RenderWithClientProvider(t.templates, top, asking)
}

func versionMatches(wanted, version string) bool {
	return wanted == "" || chartutil.IsCompatibleRange(wanted, version)
}
