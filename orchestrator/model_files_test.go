package orchestrator_test

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/pulumi/pulumi/sdk/v3/go/pulumi"

	"github.com/belay/belay/internal/cluster/clustertest"
	"github.com/belay/belay/internal/model/object"
)

// The objects that a history may declare, by Kind/name. anchor is always declared, so that the stack has something.
const (
	anchor    = "ConfigMap/anchor"
	theSecret = "Secret/login"
	theServer = "Deployment/web"
	theClaim  = "PersistentVolumeClaim/data"
)

func movableObjects() []string {
	return []string{"ConfigMap/a", "ConfigMap/b", "ConfigMap/c", theSecret, theServer, theClaim}
}

// The workloads. A program has all its objects in base.
const (
	baseWorkload  = "base"
	appWorkload   = "app"
	chartWorkload = "chart"
)

// content is all that varies in an object.
type content struct {
	// value is a ConfigMap's key, the password, the image or a label of the claim.
	value string
	// hasExtra is set if there is a further field, which comes and goes.
	hasExtra bool
	// reselected is set if the Deployment has its other selector, which takes a replacement.
	reselected bool
}

func (c content) isBroken() bool { return strings.Contains(c.value, clustertest.ImageNeverPulled) }

// valueFor returns one that is fit for an object.
func valueFor(name, tag string) string {
	switch name {
	case theSecret:
		return "CANARY-" + tag
	case theServer:
		return "shop:" + tag
	default:
		return tag
	}
}

// declared is an object in the files.
type declared struct {
	content
	workload string
}

// declaration holds objects by Kind/name.
type declaration map[string]declared

func (d declaration) workloads() []string {
	var names []string
	for _, o := range d {
		names = append(names, o.workload)
	}
	return slices.Compact(slices.Sorted(slices.Values(names)))
}

// hookKind says which hook the chart has.
type hookKind string

const (
	noHook          hookKind = "no hook"
	passingHook     hookKind = "a hook that passes"
	failingPreHook  hookKind = "a hook that fails before the objects"
	failingPostHook hookKind = "a hook that fails after the objects"
)

func (k hookKind) fails() bool { return k == failingPreHook || k == failingPostHook }

// files is what the user declares.
type files struct {
	isProgram bool
	objects   declaration
	hook      hookKind
	// generated is the value of the program's auto-named ConfigMap, which it lacks if that is "".
	generated string
	// suffix ends the names of the program's other resources. A new one renames them, and none of their objects.
	suffix string
}

func (f files) clone() files {
	f.objects = maps.Clone(f.objects)
	return f
}

func manifestOf(name string, c content) string {
	kind, short, _ := strings.Cut(name, "/")
	extra := ""
	if c.hasExtra {
		extra = ", extra: here"
	}

	switch kind {
	case "ConfigMap":
		return strings.Replace(configMap(short, c.value), `"}`, `"`+extra+"}", 1)
	case "Secret":
		return strings.Replace(secret(short, c.value), `"}`, `"`+extra+"}", 1)
	case "PersistentVolumeClaim":
		return strings.Replace(claim, "name: data", "name: data, labels: {value: "+c.value+extra+"}", 1)
	}

	manifest := deployment(short, c.value)
	if c.reselected {
		manifest = reselected(short, c.value)
	}
	notes := "  labels: {app: web" + extra + "}\n  annotations: {pulumi.com/timeoutSeconds: '20'}\n"
	return strings.Replace(manifest, "\nspec:\n", "\n"+notes+"spec:\n", 1)
}

// writeTo makes these the project's files. A workload comes and goes with its objects.
func (f files) writeTo(p *project) {
	const guards = "guards: {maxDeletes: 99, maxShrink: 99}\n    "
	if f.isProgram {
		p.stack(guards)
		p.options.Program = f.clone().program(p)
		return
	}

	texts := map[string]string{}
	for _, name := range slices.Sorted(maps.Keys(f.objects)) {
		texts[f.objects[name].workload] += manifestOf(name, f.objects[name].content)
	}

	var workloads []string
	for _, workload := range f.objects.workloads() {
		switch workload {
		case baseWorkload:
			p.write("base.yaml", texts[workload])
			workloads = append(workloads, "base: {manifests: [base.yaml]}")
		case appWorkload:
			p.write("app.yaml", texts[workload])
			workloads = append(workloads, "app: {manifests: [app.yaml], dependsOn: [base]}")
		case chartWorkload:
			p.chart("chart", texts[workload]+f.hook.manifest())
			workloads = append(workloads, "chart: {helm: {chart: charts/chart}}")
		}
	}
	p.stack(guards + "workloads: {" + strings.Join(workloads, ", ") + "}")
}

func (k hookKind) manifest() string {
	return map[hookKind]string{
		passingHook:     hookJob("hook", "tool", "pre-install,pre-upgrade", ""),
		failingPreHook:  hookJob("hook", clustertest.ImageFails, "pre-install,pre-upgrade", ""),
		failingPostHook: hookJob("hook", clustertest.ImageFails, "post-install,post-upgrade", ""),
	}[k]
}

// program has each object depend on the anchor, and exports the anchor's value in clear and as a secret.
func (f files) program(p *project) pulumi.RunFunc {
	resources := map[string]*object.Object{}
	for name, o := range f.objects {
		parsed := parse(p.t, manifestOf(name, o.content))[0]
		resources[parsed.GetName()+f.suffix] = parsed
	}
	if f.generated != "" {
		resources["generated"] = parse(p.t, configMap("null", f.generated))[0]
	}

	return func(ctx *pulumi.Context) error {
		first, err := register(ctx, "anchor"+f.suffix, resources["anchor"+f.suffix])
		for _, name := range slices.Sorted(maps.Keys(resources)) {
			if err == nil && name != "anchor"+f.suffix {
				_, err = register(ctx, name, resources[name], pulumi.DependsOn([]pulumi.Resource{first}))
			}
		}
		ctx.Export("plain", pulumi.String(f.objects[anchor].value))
		ctx.Export("hidden", pulumi.ToSecret("CANARY-"+f.objects[anchor].value))
		return err
	}
}

// editFiles makes some edits, and has the project's files follow.
func (h *history) editFiles(count int) {
	for range count {
		edits := []func(){h.editValue, h.editValue, h.editField, h.move, h.move, h.editServer, h.editHook}
		if h.files.isProgram {
			edits = []func(){h.editValue, h.editField, h.move, h.editServer, h.editGenerated, h.renameResources}
		}
		pick(h.random, edits...)()
	}
	h.files.writeTo(h.project)
}

func (h *history) declare(name string, o declared) {
	h.files.objects[name] = o
	h.say("declare %s in %s: %+v", name, o.workload, o.content)
}

// newTag returns a text that no value has had.
func (h *history) newTag() string {
	h.tags++
	return fmt.Sprint("v", h.tags)
}

func (h *history) editValue() {
	name := pickKey(h.random, h.files.objects)
	o := h.files.objects[name]
	o.value = valueFor(name, h.newTag())
	h.declare(name, o)
}

func (h *history) editField() {
	name := pickKey(h.random, h.files.objects)
	o := h.files.objects[name]
	o.hasExtra = !o.hasExtra
	h.declare(name, o)
}

// move adds an object, takes it out, or gives it to another workload.
func (h *history) move() {
	name := pick(h.random, movableObjects()...)
	o, isDeclared := h.files.objects[name]
	if isDeclared && h.oneIn(2) {
		delete(h.files.objects, name)
		h.say("take %s out of the files", name)
		return
	}

	if !isDeclared {
		o.value = valueFor(name, h.newTag())
	}
	o.workload = baseWorkload
	if !h.files.isProgram {
		o.workload = pick(h.random, baseWorkload, appWorkload, chartWorkload, chartWorkload)
	}
	h.declare(name, o)
}

// editServer mends the Deployment if it never gets ready, and else breaks it or has it replaced.
func (h *history) editServer() {
	o, isDeclared := h.files.objects[theServer]
	switch {
	case !isDeclared:
		o = declared{workload: baseWorkload, content: content{value: valueFor(theServer, h.newTag())}}
	case o.isBroken():
		o.value = valueFor(theServer, h.newTag())
	case h.oneIn(2):
		o.value = valueFor(theServer, clustertest.ImageNeverPulled)
	default:
		o.reselected = !o.reselected
	}
	h.declare(theServer, o)
}

func (h *history) editHook() {
	h.files.hook = pick(h.random, noHook, passingHook, passingHook, failingPreHook, failingPostHook)
	h.say("give the chart %s", h.files.hook)
}

func (h *history) editGenerated() {
	h.files.generated = pick(h.random, "", h.newTag(), h.newTag())
	h.say("give the auto-named ConfigMap the value %q", h.files.generated)
}

func (h *history) renameResources() {
	h.files.suffix = "-" + h.newTag()
	h.say("rename the program's resources")
}

// mendFiles takes out whatever would make a deploy fail.
func (h *history) mendFiles() {
	if h.files.objects[theServer].isBroken() {
		h.editServer()
	}
	if h.files.hook.fails() {
		h.files.hook = passingHook
		h.say("give the chart %s", h.files.hook)
	}
	h.files.writeTo(h.project)
}
