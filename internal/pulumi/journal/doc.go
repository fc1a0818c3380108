// Package journal serves the engine as Pulumi Cloud does, on loopback and in front of the stack's backend, with a token for
// one operation. It serves the state, other stacks' outputs, and version 1 of the journal.
//
// The engine then sends a small entry before and after each step, in the place of the whole state, and waits for the answer.
// So each step can be refused before its provider hears of it, whichever that is. An entry that belay does not know is
// refused. An engine that sends whole states has each new pending operation in them checked instead.
//
// store.Writer.Serve stores each batch before it is answered, and writes a checkpoint every five seconds and at the end.
// checkpoint.Replay makes that from the entries, and keeps each resource's JSON, so a later CLI's fields stay.
//
// belay holds Pulumi's lock throughout, so it stays if the run dies. Whoever takes the lease next replays the stored steps,
// and a verb with no lease does so in memory. If someone has removed the lock and written the state meanwhile, that state
// stays, and gets the resources that only the steps know.
//
// A preview is served too, from any state. A refresh writes to the backend itself, once.
package journal
