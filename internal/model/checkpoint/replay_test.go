package checkpoint_test

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/belay/belay/internal/model/checkpoint"
	"github.com/belay/belay/internal/model/checkpoint/checkpointtest"
)

func urnOf(name string) string { return checkpointtest.Name().URN("x:y:Z", name) }

// thing returns a resource as JSON. In more, <name> stands for a URN.
func thing(name, more string) string {
	more = strings.NewReplacer("<", `"`+urnOf(""), ">", `"`).Replace(more)
	return fmt.Sprintf(`{"urn":%q,"type":"x:y:Z","custom":true%s}`, urnOf(name), more)
}

func stateWith(t *testing.T, more string, things ...string) *checkpoint.State {
	t.Helper()
	text := `{"version":3,"checkpoint":{"stack":"dev","latest":{"resources":[` + strings.Join(things, ",") + `]` + more + `}}}`
	state, err := checkpoint.Parse([]byte(text))
	require.NoError(t, err)
	return state
}

func journalEntry(kind checkpoint.JournalKind, operation int, more string) string {
	return fmt.Sprintf(`{"version":1,"kind":%d,"operationID":%d%s}`, kind, operation, more)
}

func begun(operation int, kind, resource string) string {
	return journalEntry(checkpoint.StepBegun, operation, `,"operation":{"type":"`+kind+`","resource":`+resource+`}`)
}

func succeeded(operation int, more string) string {
	return journalEntry(checkpoint.StepSucceeded, operation, more)
}

func replayed(t *testing.T, base *checkpoint.State, entries ...string) *checkpoint.State {
	t.Helper()
	replay := checkpoint.NewReplay(base)
	for _, text := range entries {
		entry, err := checkpoint.ParseJournalEntry([]byte(text))
		require.NoError(t, err, text)
		require.NoError(t, replay.Add(entry), text)
		require.NoError(t, replay.State().Verify(), "after %s", text)
	}
	return replay.State()
}

func asJSON(t *testing.T, value any) string {
	t.Helper()
	encoded, err := json.Marshal(value)
	require.NoError(t, err)
	return string(encoded)
}

func TestAReplayGivesTheEnginesState(t *testing.T) {
	a, b := thing("a", `,"id":"1"`), thing("b", `,"dependencies":[<a>],"propertyDependencies":{"p":[<a>]},"replaceWith":[<a>]`)
	nextA, c := thing("a", `,"id":"2"`), thing("c", `,"later":{"field":9007199254740993}`)
	for name, test := range map[string]struct{ entries, want, pending []string }{
		"no entry": {want: []string{a, b}},
		"what is recorded comes first, with all its fields": {
			entries: []string{begun(1, "creating", c), succeeded(1, `,"state":`+c)}, want: []string{c, a, b}},
		"a step that has not ended is pending": {
			entries: []string{begun(2, "deleting", b), begun(1, "creating", c)}, want: []string{a, b}, pending: []string{c, b}},
		"a step that fails leaves nothing": {
			entries: []string{begun(1, "creating", c), journalEntry(checkpoint.StepFailed, 1, `,"state":`+c)}, want: []string{a, b}},
		"an update": {entries: []string{succeeded(1, `,"removeOld":0,"state":`+nextA)}, want: []string{nextA, b}},
		"a delete":  {entries: []string{succeeded(1, `,"removeOld":1,"removeNew":null`)}, want: []string{a}},
		"a replacement that is made first": {entries: []string{succeeded(1, `,"deleteOld":0,"state":`+nextA)},
			want: []string{nextA, thing("a", `,"id":"1","delete":true`), b}},
		"a replacement that deletes first": {entries: []string{succeeded(1, `,"pendingReplacementOld":0`)},
			want: []string{thing("a", `,"id":"1","pendingReplacement":true`), b}},
		"what the update has recorded can go again": {
			entries: []string{succeeded(1, `,"state":`+c), succeeded(2, `,"removeNew":1`), succeeded(3, `,"deleteNew":1`)},
			want:    []string{a, b}},
		"outputs keep their resource's place": {
			entries: []string{succeeded(1, `,"state":`+thing("c", "")),
				journalEntry(checkpoint.OutputsRegistered, 2, `,"removeNew":1,"state":`+c)},
			want: []string{c, a, b}},
		"outputs of what was never recorded change nothing": {
			entries: []string{succeeded(1, `,"state":`+c), journalEntry(checkpoint.OutputsRegistered, 2, `,"removeNew":0,"state":`+nextA)},
			want:    []string{c, a, b}},
		"an alias is followed everywhere": {entries: []string{succeeded(1, `,"removeOld":0,"state":`+thing("n", `,"aliases":[<a>]`))},
			want: []string{thing("n", ""), thing("b", `,"dependencies":[<n>],"propertyDependencies":{"p":[<n>]},"replaceWith":[<n>]`)}},
		"a refresh drops the links to what is gone, and moves the indices": {
			entries: []string{journalEntry(checkpoint.StepRefreshed, 1, `,"removeOld":0`), journalEntry(checkpoint.BaseRebuilt, 0, ""),
				succeeded(2, `,"pendingReplacementOld":0`)},
			want: []string{thing("b", `,"propertyDependencies":{"p":[]},"pendingReplacement":true`)}},
		"another base": {
			entries: []string{journalEntry(checkpoint.BaseReplaced, 0, `,"newSnapshot":{"resources":[`+c+`,`+a+`]}`),
				succeeded(1, `,"removeOld":1`)},
			want: []string{c}},
	} {
		t.Run(name, func(t *testing.T) {
			base := stateWith(t, "", a, b)
			state := replayed(t, base, test.entries...)
			require.JSONEq(t, "["+strings.Join(test.want, ",")+"]", asJSON(t, state.Entries))

			pending := []checkpoint.Entry{}
			for _, op := range state.Pending {
				pending = append(pending, op.Resource)
			}
			require.JSONEq(t, "["+strings.Join(test.pending, ",")+"]", asJSON(t, pending))
			require.Equal(t, stateWith(t, "", a, b).Bytes(), base.Bytes(), "the base stays as it is")
		})
	}
}

func TestWhichEntriesTellOfAProvider(t *testing.T) {
	a, another := thing("a", `,"id":"1"`), thing("a", `,"id":"2"`)
	parsed := func(text string) checkpoint.JournalEntry {
		entry, err := checkpoint.ParseJournalEntry([]byte(text))
		require.NoError(t, err)
		return entry
	}
	replay := checkpoint.NewReplay(stateWith(t, "", a))
	require.NoError(t, replay.Add(parsed(begun(1, checkpoint.OpUpdating, a))))

	for name, c := range map[string]struct {
		entry string
		tells bool
	}{
		"the end of an update":      {succeeded(1, `,"removeOld":0,"state":`+a), true},
		"its failure":               {journalEntry(checkpoint.StepFailed, 1, ""), true},
		"a resource that stays":     {succeeded(2, `,"removeOld":0,"state":`+a), false},
		"its outputs":               {journalEntry(checkpoint.OutputsRegistered, 2, `,"removeOld":0,"state":`+a), false},
		"another ID in its place":   {succeeded(2, `,"removeOld":0,"state":`+another), true},
		"a new one, never begun":    {succeeded(2, `,"state":`+thing("b", "")), true},
		"a delete, never begun":     {succeeded(2, `,"removeOld":0`), true},
		"a place that is not there": {succeeded(2, `,"removeOld":7,"state":`+a), true},
	} {
		require.Equal(t, c.tells, replay.TellsOfProvider(parsed(c.entry)), name)
	}
}

func TestAReplayKeepsALargeNumber(t *testing.T) {
	state := replayed(t, stateWith(t, ""), succeeded(1, `,"state":`+thing("n", `,"aliases":[<a>],"inputs":{"n":9007199254740993}`)))
	require.Contains(t, string(state.Bytes()), "9007199254740993")
}

func TestAChildFollowsItsParentToAnotherType(t *testing.T) {
	name := checkpointtest.Name()
	entry := func(token, more string) string {
		return fmt.Sprintf(`{"urn":%q,"type":%q%s}`, name.URN(token, "n"), token[strings.LastIndex(token, "$")+1:], more)
	}
	base := stateWith(t, `,"snippets":[{"references":{"r":"`+name.URN("a:b:Old", "n")+`"}}]`,
		entry("a:b:Old", ""), entry("a:b:Old$a:b:Child", `,"parent":"`+name.URN("a:b:Old", "n")+`"`))

	state := replayed(t, base,
		succeeded(1, `,"removeOld":0,"state":`+entry("a:b:New", `,"aliases":["`+name.URN("a:b:Old", "n")+`"]`)))
	require.Equal(t, name.URN("a:b:New$a:b:Child", "n"), state.Entries[1].URN)
	require.NotContains(t, string(state.Bytes()), "a:b:Old")
}

func TestOnlyAnEarlierEnginesCreatesStayPending(t *testing.T) {
	earlier := `,"pending_operations":[{"type":"updating","resource":` + thing("a", "") + `},{"type":"creating","resource":` +
		thing("b", "") + `}]`
	state := replayed(t, stateWith(t, earlier))
	require.Len(t, state.Pending, 1)
	require.Equal(t, urnOf("b"), state.Pending[0].Resource.URN)
}

func TestAStateNamesTheFeaturesThatItNeeds(t *testing.T) {
	hooked := replayed(t, stateWith(t, ""),
		succeeded(1, `,"requiresByteString":true,"state":`+thing("a", `,"resourceHooks":{"BeforeDelete":["h"]}`)),
		journalEntry(checkpoint.SnippetsSet, 0, `,"snippets":[{"name":"s"}]`),
		journalEntry(checkpoint.ExtensionAdded, 2, `,"extensionRef":"r","extension":{"name":"crds"}`))
	require.Equal(t, 4, hooked.Deployment().Version)
	require.Equal(t, []string{"byteString", "hooks", "snippets-prototype"}, hooked.Deployment().Features)
	require.Contains(t, string(hooked.Bytes()), `"extensions":{"r":{"name":"crds"}}`)

	emptied := replayed(t, hooked, succeeded(1, `,"removeOld":0`), journalEntry(checkpoint.SnippetsSet, 0, ""))
	require.Equal(t, []string{"byteString"}, emptied.Deployment().Features, "no entry shows that one")
	require.Equal(t, 3, replayed(t, stateWith(t, "", thing("a", ""))).Deployment().Version)
}

func TestWhatALaterEngineAddsToAnEntryIsRefused(t *testing.T) {
	for text, why := range map[string]string{
		`{"version":2,"kind":1}`:                      "version 2",
		`{"version":1,"kind":10}`:                     "kind 10",
		`{"version":1,"kind":1,"moveOld":0}`:          "moveOld",
		`[]`:                                          "unmarshal",
		begun(1, "migrating", thing("a", "")):         "migrating",
		`{"version":1,"kind":1,"removeOld":"second"}`: "removeOld",
	} {
		_, err := checkpoint.ParseJournalEntry([]byte(text))
		require.ErrorContains(t, err, why)
	}

	_, err := checkpoint.ParseJournalEntry([]byte(`{"version":1,"kind":1,"moveOld":null,"isMoved":false}`))
	require.NoError(t, err, "a field that says nothing")
}

func TestAnEntryThatDoesNotFitTheStateChangesNothing(t *testing.T) {
	secret := thing("a", `,"inputs":{"p":{"4dabf18193072939515e22adb298388d":"1b47061264138c4ac30d75fd1eb44270"}}`)
	base := stateWith(t, `,"secrets_providers":{"type":"passphrase","state":{"salt": "one"}}`, secret)
	key := func(salt string) string {
		return journalEntry(checkpoint.KeyChosen, 0, `,"secretsProvider":{"type":"passphrase","state":{"salt":"`+salt+`"}}`)
	}

	for _, text := range []string{
		succeeded(1, `,"removeOld":1,"state":`+thing("b", "")), succeeded(1, `,"deleteOld":-1`), key("two"),
		journalEntry(checkpoint.KeyChosen, 0, ""), journalEntry(checkpoint.OutputsRegistered, 1, `,"removeOld":0`),
		journalEntry(checkpoint.BaseReplaced, 0, `,"newSnapshot":{"resources":[{}]}`),
	} {
		entry, err := checkpoint.ParseJournalEntry([]byte(text))
		require.NoError(t, err)
		replay := checkpoint.NewReplay(base)
		require.Error(t, replay.Add(entry), text)
		require.Equal(t, base.Bytes(), replay.State().Bytes(), text)
	}
	require.Equal(t, base.Digest(), replayed(t, base, key("one")).Digest())
}

func TestTheManifestIsAsTheEngineWritesIt(t *testing.T) {
	written, err := checkpoint.Parse(stateWith(t, "").WrittenBy("v3.246.0", time.Unix(0, 0).UTC()).Bytes())
	require.NoError(t, err)
	require.Equal(t, "v3.246.0", written.Writer)
	require.Regexp(t, `"time":"1970-01-01T00:00:00Z","magic":"[0-9a-f]{64}"`, string(written.Bytes()))
}

func TestTwoEntriesMayBeOneResourceByTheirIDs(t *testing.T) {
	id := checkpoint.CloudID{Type: "aws:ssm:Parameter", ID: "p", ARN: "in-east"}
	for other, want := range map[checkpoint.CloudID]bool{
		id:                                       true,
		{Type: id.Type, ID: "p"}:                 true,
		{Type: id.Type, ID: "p", ARN: "in-west"}: false,
		{Type: id.Type, ID: "q"}:                 false,
		{Type: "aws:s3:Bucket", ID: "p"}:         false,
	} {
		require.Equal(t, want, id.MayBe(other), other)
	}
	password := checkpoint.CloudID{Type: "random:index:RandomPassword", ID: "none"}
	require.False(t, password.MayBe(password))
}

func TestAProviderKeepsItsPluginWithOtherSettings(t *testing.T) {
	const old = `{"token":"old","zone":"a","version":"1.0.0"}`
	provider := stateWith(t, "", `{"urn":"u","type":"pulumi:providers:aws","inputs":`+old+`,"outputs":`+old+`}`).Entries[0]
	require.True(t, provider.IsCloudProvider())

	const next = `{"token":"new","version":"1.0.0"}`
	require.JSONEq(t, `{"urn":"u","type":"pulumi:providers:aws","inputs":`+next+`,"outputs":`+next+`}`,
		asJSON(t, provider.WithSettings(map[string]any{"token": "new", "zone": nil, "version": "2.0.0"})))
}

func TestAPendingCreateIsNotItsEntry(t *testing.T) {
	pending := stateWith(t, `,"pending_operations":[{"type":"creating","resource":`+thing("a", "")+`}]`)
	require.NotEqual(t, stateWith(t, "", thing("a", "")).Digest(), pending.Digest())
}

func TestAPendingCreateIsDoneOnlyByAResourceThatItsInputsName(t *testing.T) {
	named := func(id, name string) checkpoint.Entry {
		return checkpointtest.Cloud("logs", id).WithStoredInputs(json.RawMessage(`{"bucket":"` + name + `"}`))
	}
	pending := checkpoint.Operation{Type: checkpoint.OpCreating, Resource: named("", "logs-1")}
	require.True(t, pending.IsDoneBy(named("logs-1", "logs-1")))
	require.False(t, pending.IsDoneBy(named("logs-2", "logs-2")), "its name was drawn anew")
	require.False(t, pending.IsDoneBy(named("i-0123", "logs-1")), "the cloud gives the IDs")
}
