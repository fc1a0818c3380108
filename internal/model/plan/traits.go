package plan

// Traits says how a stack is deployed. It is chosen once, from the config, and the steps of a run go by nothing else.
// The zero value is that of a stack whose config declares nothing.
type Traits struct {
	// Rendered is set if belay renders the objects itself. The baseline then says what was deployed, and what is secret.
	Rendered bool
	// Previewed is set if a plan comes from the engine's preview. That rests on the state's copy of each object, so a refresh
	// must come first. Any other plan rests on a scan, and a refresh follows only if that finds the state stale.
	Previewed bool
	// SharesState is set if plain Pulumi may write the state too, which must then stay as that would have it.
	SharesState bool
	// External is set if only plain Pulumi deploys, and belay only guards.
	External bool
}

// TakesTurns reports whether belay and plain Pulumi both deploy the stack.
func (t Traits) TakesTurns() bool { return t.SharesState && !t.External }
