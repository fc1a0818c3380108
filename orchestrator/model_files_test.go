package orchestrator_test

import (
	"errors"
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
	// rules is nil unless the program also uses a cloud.
	rules cloudRules
}

func (f files) clone() files {
	f.objects = maps.Clone(f.objects)
	f.rules = maps.Clone(f.rules)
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
		return errors.Join(err, f.registerRules(ctx, p))
	}
}

// author edits the files.
type author struct {
	*story
	files   *files
	project *project
}

// editFiles makes some edits, and has the project's files follow.
func (a *author) editFiles(count int) {
	for range count {
		edits := []func(){a.editValue, a.editValue, a.editField, a.move, a.move, a.editServer, a.editHook}
		if a.files.isProgram {
			edits = []func(){a.editValue, a.editField, a.move, a.editServer, a.editGenerated, a.renameResources, a.editRule}
		}
		pick(a.random, edits...)()
	}
	a.files.writeTo(a.project)
}

func (a *author) declare(name string, o declared) {
	a.files.objects[name] = o
	a.say("declare %s in %s: %+v", name, o.workload, o.content)
}

func (a *author) editValue() {
	name := pickKey(a.random, a.files.objects)
	o := a.files.objects[name]
	o.value = valueFor(name, a.newTag())
	a.declare(name, o)
}

func (a *author) editField() {
	name := pickKey(a.random, a.files.objects)
	o := a.files.objects[name]
	o.hasExtra = !o.hasExtra
	a.declare(name, o)
}

// move adds an object, takes it out, or gives it to another workload.
func (a *author) move() {
	name := pick(a.random, movableObjects()...)
	o, isDeclared := a.files.objects[name]
	if isDeclared && a.oneIn(2) {
		delete(a.files.objects, name)
		a.say("take %s out of the files", name)
		return
	}

	if !isDeclared {
		o.value = valueFor(name, a.newTag())
	}
	o.workload = baseWorkload
	if !a.files.isProgram {
		o.workload = pick(a.random, baseWorkload, appWorkload, chartWorkload, chartWorkload)
	}
	a.declare(name, o)
}

// editServer mends the Deployment if it never gets ready, and else breaks it or has it replaced.
func (a *author) editServer() {
	o, isDeclared := a.files.objects[theServer]
	switch {
	case !isDeclared:
		o = declared{workload: baseWorkload, content: content{value: valueFor(theServer, a.newTag())}}
	case o.isBroken():
		o.value = valueFor(theServer, a.newTag())
	case a.oneIn(2):
		o.value = valueFor(theServer, clustertest.ImageNeverPulled)
	default:
		o.reselected = !o.reselected
	}
	a.declare(theServer, o)
}

func (a *author) editHook() {
	a.files.hook = pick(a.random, noHook, passingHook, passingHook, failingPreHook, failingPostHook)
	a.say("give the chart %s", a.files.hook)
}

func (a *author) editGenerated() {
	a.files.generated = pick(a.random, "", a.newTag(), a.newTag())
	a.say("give the auto-named ConfigMap the value %q", a.files.generated)
}

func (a *author) renameResources() {
	a.files.suffix = "-" + a.newTag()
	a.say("rename the program's resources")
}

// repairFiles takes out whatever would make a deploy fail.
func (a *author) repairFiles() {
	if a.files.objects[theServer].isBroken() {
		a.editServer()
	}
	if a.files.hook.fails() {
		a.files.hook = passingHook
		a.say("give the chart %s", a.files.hook)
	}
	a.files.writeTo(a.project)
}
