package scaffold

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"net/url"
	"path/filepath"
	"slices"
	"strings"

	"github.com/belay/belay/config"
	"github.com/belay/belay/internal/base/fault"
	"github.com/belay/belay/internal/base/text"
	"github.com/belay/belay/internal/pulumi/engine"
	"github.com/belay/belay/internal/pulumi/service"
	"github.com/belay/belay/internal/store/backend"
)

// localRecords is where belay's files go at first if the backend has no place for them.
const localRecords = "file://.belay/records"

// findProjects returns the Pulumi project that a folder is, or else those below it. It returns none for a single one beside other
// things that could be deployed.
func findProjects(root, configFile string) (projects []*engine.Project, notes []string, _ error) {
	if project, err := engine.LoadProject(root); !errors.Is(err, fs.ErrNotExist) {
		return []*engine.Project{project}, nil, err
	}

	err := filepath.WalkDir(root+string(filepath.Separator), func(dir string, entry fs.DirEntry, err error) error {
		if err != nil || !entry.IsDir() {
			return nil // What cannot be read is not offered.
		}
		if filepath.Clean(dir) != root && holdsNoWorkloads(entry.Name()) {
			return fs.SkipDir
		}
		if project, err := engine.LoadProject(dir); err == nil {
			projects = append(projects, project)
		} else if !errors.Is(err, fs.ErrNotExist) {
			notes = append(notes, "left out a project: "+err.Error())
		}
		return nil
	})
	if err != nil || len(projects) == 0 {
		return nil, nil, err
	}

	candidates, _, err := find(root, configFile)
	if len(candidates) > 0 && len(projects) == 1 {
		return nil, nil, err
	}
	for _, c := range candidates {
		notes = append(notes, "left out "+c.path+": if no program deploys it, give it a stack with workloads")
	}
	return projects, notes, err
}

// writeForProjects writes a config with a stack for each of the projects' own.
func (o Options) writeForProjects(ctx context.Context, root string, projects []*engine.Project) (notes []string, _ error) {
	isAlone := len(projects) == 1
	namesAnother := o.Project != "" && o.Project != projects[0].Name
	if isAlone && namesAnother {
		return nil, fault.New(fault.Input, "%s names the project %s", projects[0].File, projects[0].Name).
			WithHint("Leave --project out.")
	}

	var found []foundProject
	for _, project := range projects {
		one, err := o.inspect(ctx, root, project)
		if err != nil && isAlone {
			return nil, err
		}
		if err != nil {
			notes = append(notes, fmt.Sprintf("left out the project %s: %v", project.Name, err))
			continue
		}
		found = append(found, one)
	}

	cfg := &config.Config{File: o.File, Project: cmp.Or(o.Project, nameFrom(root)), Stacks: map[string]config.Stack{}}
	if isAlone {
		cfg.Project = projects[0].Name
		notes = found[0].addAlone(cfg)
	} else {
		notes = append(notes, addAll(cfg, found)...)
	}
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	if len(cfg.Stacks) == 0 {
		return nil, fault.New(fault.Input, "no project here has a stack that belay could take:%s", text.Bullets(notes))
	}
	if service.Serves(cfg.Backend) {
		cfg.Records = localRecords
	}

	if err := cfg.Validate(); err != nil {
		return nil, err
	}
	if err := create(o.File, projectConfig(cfg, o.contexts())); err != nil {
		return nil, err
	}
	return append(notes, o.lastNotesOfProjects(cfg, isAlone)...), nil
}

func (o Options) lastNotesOfProjects(cfg *config.Config, isAlone bool) []string {
	names := slices.Sorted(maps.Keys(cfg.Stacks))
	stacks := map[bool]string{true: "stack ", false: "stacks "}[len(names) == 1] + strings.Join(names, ", ")
	wrote := fmt.Sprintf("wrote %s: the Pulumi project %s, with the %s", o.File, cfg.Project, stacks)
	next := o.plan(names[0])
	if !isAlone {
		wrote = fmt.Sprintf("wrote %s: the %s", o.File, stacks)
		next = o.plan("--all")
	}

	if chosen := cfg.Stacks[names[0]].Cluster.Context; chosen != "" {
		return []string{wrote, fmt.Sprintf("Next: check that %s is the cluster you mean, then run `%s`.", chosen, next)}
	}
	return []string{wrote,
		"Next: if the program uses the default Kubernetes provider, set cluster.context. Then run `" + next + "`."}
}

// inspect asks Pulumi for a project's backend and stacks.
func (o Options) inspect(ctx context.Context, root string, project *engine.Project) (foundProject, error) {
	address, err := o.backendOf(ctx, project)
	if err != nil {
		return foundProject{}, err
	}
	// Pulumi is asked at the URL that belay would open.
	if normal := backend.Normalize(address); normal != address {
		o.Environ = append(slices.Clone(o.Environ), backendVariable+"="+normal)
	}
	organization, stacks, notes, err := o.stacksOf(ctx, project)
	if err != nil {
		return foundProject{}, err
	}

	dir, _ := filepath.Rel(root, project.Dir) // Both are absolute.
	found := foundProject{name: project.Name, dir: filepath.ToSlash(dir), backend: forConfig(address, root, project), stacks: stacks,
		notes: notes}
	if service.Serves(found.backend) {
		found.backend = strings.TrimSuffix(strings.TrimSuffix(found.backend, "/")+"/"+organization, "/")
	}
	for i, stack := range stacks {
		var note string
		if stacks[i].context, note = o.contextOf(ctx, project, stack); note != "" {
			found.notes = append(found.notes, note)
		}
	}
	return found, nil
}

const backendVariable = "PULUMI_BACKEND_URL"

// backendOf chooses as Pulumi does.
func (o Options) backendOf(ctx context.Context, project *engine.Project) (string, error) {
	if chosen := cmp.Or(o.Getenv(backendVariable), project.Backend); chosen != "" {
		return chosen, nil
	}

	cli := engine.LookPath("pulumi", filepath.SplitList(o.Getenv("PATH")))
	address, err := service.Login{Environ: o.Environ, Home: engine.Home(o.Getenv), CLI: cli}.Current(ctx)
	if address == "" && o.Getenv("PULUMI_ACCESS_TOKEN") != "" {
		address = "https://api.pulumi.com"
	}
	if address == "" {
		return "", cmp.Or[error](err, fault.New(fault.Input,
			"Pulumi has no backend here, so belay cannot tell where the stacks are; run `pulumi login` first"))
	}
	return address, nil
}

// forConfig returns a backend's URL as the config is to have it.
func forConfig(address, root string, project *engine.Project) string {
	if parsed, err := url.Parse(address); err == nil {
		if _, hasPassword := parsed.User.Password(); hasPassword || parsed.Query().Has("password") {
			return "${" + backendVariable + "}" // The config is meant to be committed.
		}
	}

	// A relative folder starts at the project, and in the config at that.
	dir, isFile := strings.CutPrefix(address, "file://")
	isRelative := !filepath.IsAbs(dir) && !strings.HasPrefix(dir, "~")
	if isFile && isRelative {
		dir, _ = filepath.Rel(root, filepath.Join(project.Dir, dir)) // Both are absolute.
		return "file://" + filepath.ToSlash(dir)
	}
	return address
}

// stacksOf asks Pulumi, and goes by the stack files if that fails. organization is set if all stacks name the same one.
func (o Options) stacksOf(
	ctx context.Context, project *engine.Project,
) (organization string, stacks []projectStack, notes []string, _ error) {
	listed, listErr := project.Stacks(ctx, o.Environ)
	if listErr != nil {
		listed = project.StackFiles()
		notes = []string{"went by the stack files, since " + listErr.Error()}
	}

	var owners []string
	for _, full := range listed {
		parts := strings.Split(full, "/")
		if name := parts[len(parts)-1]; o.Stack == "" || name == o.Stack {
			stacks = append(stacks, projectStack{name: name, fullName: full})
			owners = append(owners, strings.Join(parts[:min(len(parts)-1, 1)], ""))
		}
	}

	switch owners = slices.Compact(owners); {
	case len(stacks) == 0:
		name := cmp.Or(o.Stack, "dev")
		stacks = []projectStack{{name: name, fullName: name, isAbsent: listErr == nil, isProposed: true}}
		return "", stacks, append(notes, "found no stack "+name+": make it with `pulumi stack init "+name+"`"), nil
	case len(owners) > 1:
		return "", nil, nil, fault.New(fault.Input, "the project has stacks in several organizations, and a config is for one:%s",
			text.Bullets(listed)).WithHint("Name a stack, as in `belay init %s`.", stacks[0].name)
	default:
		return owners[0], stacks, notes, nil
	}
}

func projectConfig(cfg *config.Config, contexts []string) string {
	var b strings.Builder
	fmt.Fprintf(&b, "project: %s\nbackend: %s\n", quote(cfg.Project), quote(cfg.Backend))
	if cfg.Records != "" {
		b.WriteString("# belay's snapshots and lease are kept out of git. For a team or for CI, name a bucket that you share.\n")
		fmt.Fprintf(&b, "records: %s\n", quote(cfg.Records))
	}

	b.WriteString("stacks:\n")
	for _, name := range slices.Sorted(maps.Keys(cfg.Stacks)) {
		stack := cfg.Stacks[name]
		fmt.Fprintf(&b, "  %s:\n    program: %s\n", quote(name), quote(stack.Program))
		if stack.Stack != "" {
			fmt.Fprintf(&b, "    stack: %s\n", quote(stack.Stack))
		}
		if stack.Cluster.Context != "" {
			fmt.Fprintf(&b, "    cluster:\n      context: %s\n", quote(stack.Cluster.Context))
			continue
		}

		b.WriteString("    # If the program uses the default provider, name its context. belay never uses the current one.\n")
		for _, context := range append(slices.Clip(contexts), placeholder)[:max(len(contexts), 1)] {
			fmt.Fprintf(&b, "    # cluster: {context: %s}\n", quote(context))
		}
	}
	return b.String()
}
