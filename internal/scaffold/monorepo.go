package scaffold

import (
	"fmt"

	"github.com/belay/belay/config"
)

// foundProject is a Pulumi project as the config is to have it.
type foundProject struct {
	name, dir, backend string
	stacks             []projectStack
	notes              []string
}

// addAlone is for the only project, whose stacks keep their names.
func (p foundProject) addAlone(cfg *config.Config) (notes []string) {
	cfg.Backend = p.backend
	for _, stack := range p.stacks {
		cfg.Stacks[stack.name] = config.Stack{Program: p.dir, Cluster: config.Cluster{Context: stack.context}}
	}
	return p.notes
}

// addAll calls each stack after its project too. A config has one backend, which is that of most of them.
func addAll(cfg *config.Config, projects []foundProject) (notes []string) {
	counts := map[string]int{}
	for _, p := range projects {
		if counts[p.backend]++; counts[p.backend] > counts[cfg.Backend] {
			cfg.Backend = p.backend
		}
	}

	folders := map[string]string{}
	for _, p := range projects {
		for _, note := range p.notes {
			notes = append(notes, p.name+": "+note)
		}
		switch {
		case p.backend != cfg.Backend:
			notes = append(notes, "left out the project in "+p.dir+", which has another backend: run `belay init` there")
		case folders[p.name] != "":
			notes = append(notes, "left out the project in "+p.dir+", which has the same name as the one in "+folders[p.name])
		default:
			folders[p.name] = p.dir
			p.addAmongOthers(cfg)
		}
	}
	return notes
}

func (p foundProject) addAmongOthers(cfg *config.Config) {
	for _, stack := range p.stacks {
		if stack.isProposed {
			continue // It would fail each run with --all.
		}
		key := freeName(fmt.Sprintf("%.56s", p.name+"-"+stack.name), func(name string) bool { return cfg.Stacks[name].Program != "" })
		cfg.Stacks[key] = config.Stack{Program: p.dir, Stack: stack.name, Cluster: config.Cluster{Context: stack.context}}
	}
}

// freeName numbers a name that is taken.
func freeName(wanted string, isTaken func(string) bool) string {
	name := wanted
	for n := 2; isTaken(name); n++ {
		name = fmt.Sprintf("%s-%d", wanted, n)
	}
	return name
}
