package e2e_test

import (
	"cmp"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/belay/belay/orchestrator/result"
)

// hintedCommands returns the belay commands that a failure's hint quotes.
func hintedCommands(o outcome) []string {
	var commands []string
	for _, match := range regexp.MustCompile("`belay ([^`]*)`").FindAllStringSubmatch(cmp.Or(o.Error, o.document.Error).Hint, -1) {
		commands = append(commands, match[1])
	}
	return commands
}

func TestRollbackNamesTheCloudResourcesThatItWouldForget(t *testing.T) {
	p := newProject(t)
	serveGoogle(p)
	p.write("belay.yaml", gkeStack)
	p.belay(0, "deploy")

	p.write("belay.yaml", gkeStack+"        extra: {nodes: 1}\n")
	added := p.belay(0, "deploy")
	p.fails(4, result.ReasonWouldShrink, "rollback --to "+added.Snapshot, "NodePool/extra")

	// The entries keep their URNs, and get other IDs.
	p.write("belay.yaml", strings.Replace(p.read("belay.yaml"), "europe-west4", "europe-west1", 1))
	moved := p.belay(0, "deploy", "--max-deletes", "9",
		"--allow-delete", "Cluster/shop,NodePool/general,NodePool/batch,NodePool/extra")
	entries := p.entries()
	p.fails(4, result.ReasonWouldShrink, "rollback --to "+moved.Snapshot, "Cluster/shop", "NodePool/general")
	require.Equal(t, entries, p.entries())
}

func TestAHintIsNeverWiderThanTheCommand(t *testing.T) {
	p := deployed(t, 2)
	p.write("k8s/more.yaml", configMap("second", "a"))
	snapshot := p.belay(0, "deploy").Snapshot
	p.write("k8s/most.yaml", configMap("third", "a"))
	p.belay(0, "deploy")

	// A hint that repeats the verb must keep what narrows it.
	requireKept := func(narrowing string, words ...string) {
		t.Helper()
		o := p.launch(words[0], words[1:]...).wait()
		require.NotZero(t, o.code, words)
		t.Log(words, cmp.Or(o.Error, o.document.Error).Hint)

		for _, command := range hintedCommands(o) {
			if strings.HasPrefix(command, words[0]) && !strings.Contains(command, "--help") {
				require.Regexp(t, narrowing, command, words)
			}
		}
	}

	requireKept("--plan", "deploy", "--plan", "missing")
	requireKept("^forget dev [^-]", "forget", "nonsense")
	requireKept("^forget dev [^-]", "forget", "ConfigMap/$NS/cm-9")
	requireKept("--to", "rollback", "--to", "99")
	requireKept("--to "+snapshot, "rollback", "--to", snapshot)

	p.proxy.Switch(world.second.URL)
	requireKept("--dry-run", "adopt", "--dry-run")
	p.useServer(p.proxy.URL, "expired")
	requireKept("--dry-run", "adopt", "--dry-run")
}
