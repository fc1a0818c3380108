package plan

// Pinning is what the orchestrator must be told as someone's own program runs.
type Pinning struct {
	// Registered gets the reference of the stack's provider, before the program starts.
	Registered func(provider string)
	// Refers is called before the engine reads the outputs of another stack.
	Refers func(stack string) error
	// Exports gets the names of the stack's outputs, also of those that have no value yet.
	Exports func(names []string)
}
