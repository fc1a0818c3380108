package scaffold

import (
	"cmp"
	"context"
	"fmt"
	"log/slog"
	"maps"
	"net/url"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	"helm.sh/helm/v3/pkg/chartutil"

	"github.com/belay/belay/internal/base/fault"
	"github.com/belay/belay/internal/base/runlog"
	"github.com/belay/belay/internal/base/text"
	"github.com/belay/belay/internal/cluster"
	"github.com/belay/belay/internal/model/object"
	"github.com/belay/belay/internal/source/helm"
	"github.com/belay/belay/internal/source/render"
)

const (
	repoPlaceholder = "CHOOSE-A-REPOSITORY"
	connectTime     = time.Minute
)

// writeForCluster writes a workload for each Helm release of some namespaces, with the version and values that it has.
func (o Options) writeForCluster(ctx context.Context, root string) (notes []string, _ error) {
	o, file, err := o.openConfig(root)
	if err != nil {
		return nil, err
	}
	o, client, err := o.connect()
	if err != nil {
		return nil, err
	}
	if err := file.chooseNamespace(o); err != nil {
		return nil, err
	}
	releases, err := o.releases(ctx, client)
	if err != nil {
		return nil, err
	}

	taken := takeover{Options: o, file: file, client: client, values: valuesFiles{},
		charts: &chartFinder{Options: o, root: root, answers: map[string]string{}}}
	for _, release := range releases {
		if err := taken.add(ctx, release); err != nil {
			return nil, err
		}
	}
	if len(file.added) == 0 {
		return taken.notes, fault.New(fault.Input, "%s no Helm release to take over%s", o.searched(), text.Bullets(taken.notes)).
			WithHint("Name others with --namespace, or take all with --all-namespaces.")
	}

	content, err := file.content(o, taken.text)
	if err := cmp.Or(err, ctx.Err()); err != nil {
		return nil, err
	}
	if err := taken.values.write(filepath.Dir(o.File)); err != nil {
		return nil, err
	}
	if err := file.write(content); err != nil {
		return nil, err
	}
	return slices.Concat(taken.notes, taken.values.notes(), taken.charts.notes(), o.lastNotes(file, taken.charts.unknown)), nil
}

func (o Options) searched() string {
	switch {
	case o.AllNamespaces:
		return "the cluster has"
	case len(o.Namespaces) == 1:
		return "the namespace " + o.Namespaces[0] + " has"
	default:
		return "the namespaces " + strings.Join(o.Namespaces, ", ") + " have"
	}
}

// takeover gathers the workloads for some releases.
type takeover struct {
	Options
	file   *configFile
	client *cluster.Client
	charts *chartFinder

	text   string
	values valuesFiles
	notes  []string
}

func (t *takeover) add(ctx context.Context, release helm.Installed) error {
	id := release.Name
	if t.AllNamespaces || len(t.Namespaces) > 1 {
		id = release.Namespace + "/" + release.Name
	}
	if release.Stack != "" {
		t.notes = append(t.notes, fmt.Sprintf("left out the release %s: the belay stack %s has it", id, release.Stack))
		return nil
	}
	if workload := t.file.workloadOf(release); workload != "" {
		t.notes = append(t.notes, fmt.Sprintf("left out the release %s: the workload %s declares it", id, workload))
		return nil
	}
	objects, err := objectsOf(release)
	if err != nil {
		return err
	}

	chartLines := t.charts.linesFor(release)
	var isChecked bool
	if release.Values, isChecked, err = valuesOf(ctx, t.client, release, t.charts.sourceOf(release)); err != nil {
		return err
	}
	if !isChecked {
		t.notes = append(t.notes, "could not render the chart of "+id+" to check the types of its small numbers: "+
			"if the plan shows one as changed, write !int64 before it")
	}

	name := t.file.nameFor(release)
	lines := []string{quote(name) + ":"}
	if release.Namespace != t.file.namespace {
		lines = append(lines, "  namespace: "+quote(release.Namespace))
	}
	lines = slices.Concat(lines, []string{"  helm:"}, chartLines)
	if name != release.Name {
		lines = append(lines, "    release: "+quote(release.Name))
	}
	lines = append(lines, t.values.add(t.file.valuesName(t.Stack, name), release, objects)...)
	t.text += "      " + strings.Join(lines, "\n      ") + "\n"
	return nil
}

// connect returns the options with the context and the namespaces filled in.
func (o Options) connect() (Options, *cluster.Client, error) {
	kubeconfig, err := o.kubeconfig()
	if err != nil {
		return o, nil, fault.New(fault.Input, "cannot read the kubeconfig: %w", err)
	}
	contexts := o.contexts()
	if o.Context == "" && len(contexts) != 1 {
		return o, nil, fault.New(fault.Input, "belay never uses the current context. The kubeconfig has:%s", text.Bullets(contexts)).
			WithHint("Name one with --context.")
	}
	if o.Context == "" {
		o.Context = contexts[0]
	}

	settings, err := cluster.ContextConfig(kubeconfig, o.Context, runlog.Silent{}.Warn)
	if err != nil {
		return o, nil, fault.New(fault.Input, "%w", err)
	}
	if len(o.Namespaces) == 0 {
		o.Namespaces = []string{cmp.Or(kubeconfig.Contexts[o.Context].Namespace, "default")}
	}
	client, err := cluster.New(settings, cluster.Options{QPS: 100, Logger: slog.New(slog.DiscardHandler)})
	return o, client, err
}

func (o Options) releases(ctx context.Context, client *cluster.Client) ([]helm.Installed, error) {
	ctx, cancel := context.WithTimeout(ctx, connectTime)
	defer cancel()
	if err := client.Discover(ctx); err != nil {
		return nil, client.Explain(err)
	}
	if o.AllNamespaces {
		return helm.InstalledIn(ctx, client, "")
	}

	var all []helm.Installed
	for _, namespace := range slices.Compact(slices.Sorted(slices.Values(o.Namespaces))) {
		installed, err := helm.InstalledIn(ctx, client, namespace)
		if err != nil {
			return nil, err
		}
		all = append(all, installed...)
	}
	return all, nil
}

// valuesOf returns the values with which a release's chart renders what is deployed. source may be the zero value.
func valuesOf(
	ctx context.Context, client *cluster.Client, release helm.Installed, source helm.Source,
) (_ helm.Values, isChecked bool, _ error) {
	ref := object.ReleaseRef(release.Namespace, release.Name)
	recorded, err := helm.ReadRecorded(ctx, client, ref)
	if err != nil {
		return nil, false, err
	}
	deployed, err := fieldsOf(recorded.Rendering)
	if err != nil {
		return nil, false, err
	}
	recovery := newRecovery(release, recorded.Values, deployed)
	if !recovery.hasDoubts() {
		return recovery.values()
	}

	chart := recorded.Chart
	if chart == nil && source.Chart != "" {
		if loaded, err := helm.Load(ctx, source, ref, release.Values); err == nil { // Without it, recovery refuses what it must.
			chart = loaded
		}
	}
	if chart != nil {
		cluster := helm.Cluster{Client: client}
		recovery.render = func(values helm.Values) (fields, error) {
			rendering, err := chart.RenderWith(ctx, values, cluster, recorded.Rendering.Revision)
			if err != nil {
				return nil, err
			}
			return fieldsOf(rendering)
		}
	}
	return recovery.values()
}

func objectsOf(release helm.Installed) ([]*object.Object, error) {
	parsed, err := render.ReleaseObjects([]helm.File{release.Manifest})
	objects := make([]*object.Object, len(parsed))
	for i, o := range parsed {
		objects[i] = o.Object
	}
	return objects, err
}

func (o Options) lastNotes(file *configFile, unknown []string) []string {
	workloads := text.Count(len(file.added), "workload")
	notes := []string{fmt.Sprintf("wrote %s: the stack %s, with %s", o.File, o.Stack, workloads)}
	if file.loaded != nil {
		notes = []string{fmt.Sprintf("added %s to the stack %s in %s", workloads, o.Stack, o.File)}
	}
	next := "run `" + o.plan(o.Stack) + " --adopt`. It should change no object; `deploy --adopt` then takes the releases over."
	if len(unknown) == 0 {
		return append(notes, "Next: "+next)
	}
	return append(notes, "A release does not say where its chart is from. Which repository has "+strings.Join(unknown, ", ")+"?",
		"Next: put each URL in the place of "+repoPlaceholder+", then "+next)
}

// chartFinder finds out where charts are from, which Helm does not record.
type chartFinder struct {
	Options
	root    string
	answers map[string]string
	unknown []string
	// needsLogin is set once a URL has had credentials in it.
	needsLogin bool
}

func (f *chartFinder) linesFor(release helm.Installed) []string {
	if dir := f.localChart(release); dir != "" {
		return []string{"    chart: " + quote("./"+dir)}
	}

	if f.answers[release.Chart] == "" {
		f.answers[release.Chart] = f.repository(release)
	}
	repo := f.repoOf(release)
	lines := []string{"    chart: " + quote(release.Chart), "    version: " + strconv.Quote(release.Version)}
	if address, err := url.Parse(repo); err == nil && address.User != nil {
		address.User = nil
		f.needsLogin = true
		return append(lines, "    repo: "+quote(address.String()), "    usernameEnv: HELM_USERNAME", "    passwordEnv: HELM_PASSWORD")
	}
	return append(lines, "    repo: "+quote(repo))
}

// repoOf returns the answer for a release's chart. An OCI reference is as often given with the chart's name as without.
func (f *chartFinder) repoOf(release helm.Installed) string {
	repo := f.answers[release.Chart]
	if strings.HasPrefix(repo, "oci://") {
		return strings.TrimSuffix(repo, "/"+release.Chart)
	}
	return repo
}

// sourceOf returns where linesFor has found a release's chart, or the zero value.
func (f *chartFinder) sourceOf(release helm.Installed) helm.Source {
	if dir := f.localChart(release); dir != "" {
		return helm.Source{Chart: filepath.Join(f.root, dir)}
	}
	repo := f.repoOf(release)
	if repo == repoPlaceholder {
		return helm.Source{}
	}
	source := helm.Source{Chart: release.Chart, Version: release.Version, Repo: repo}
	if address, err := url.Parse(repo); err == nil && address.User != nil {
		source.Username = address.User.Username()
		source.Password, _ = address.User.Password()
		address.User = nil
		source.Repo = address.String()
	}
	return source
}

func (f *chartFinder) notes() (notes []string) {
	if f.needsLogin {
		notes = append(notes, "left a repository's credentials out of the config: put them in HELM_USERNAME and HELM_PASSWORD")
	}
	for _, chart := range slices.Sorted(maps.Keys(f.Repos)) {
		if f.answers[chart] == "" {
			notes = append(notes, "--repo names the chart "+chart+", which no release has")
		}
	}
	return notes
}

// localChart returns the folder that has a release's chart at its version, or "". --repo overrules it.
func (f *chartFinder) localChart(release helm.Installed) string {
	if f.Repos[release.Chart] != "" {
		return ""
	}
	candidates, _, _ := find(f.root, filepath.Base(f.File)) // Without them, the user is asked.
	for _, c := range candidates {
		chart, err := chartutil.LoadChartfile(filepath.Join(f.root, c.path, chartutil.ChartfileName))
		isSameChart := err == nil && chart.Name == release.Chart
		if isSameChart && chart.Version == release.Version {
			return c.path
		}
	}
	return ""
}

func (f *chartFinder) repository(release helm.Installed) string {
	if given := f.Repos[release.Chart]; given != "" {
		return given
	}
	known := helm.KnownRepositories(release.Chart, release.Version)
	if len(known) == 1 {
		return known[0]
	}

	if f.Ask != nil {
		question := fmt.Sprintf("Which repository has the chart %s %s? Give its URL, or nothing to leave it open: ",
			release.Chart, release.Version)
		if answer := strings.TrimSpace(f.Ask(question)); answer != "" {
			return answer
		}
	}
	f.unknown = append(f.unknown, release.Chart+" "+release.Version)
	return repoPlaceholder
}
