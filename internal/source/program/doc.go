// Package program is the source for a Pulumi program, inline or a project's, whose objects belay knows only from the engine's
// preview.
//
// The engine works on the stack's own state and keeps its checkpoints, since an auto-named object has no name ahead of time.
// A deploy refreshes if any object has moved, previews, and applies. The changes are then corrected by the steps that the
// engine really took, and belay waits for the objects as it does for a workload's.
//
// Each of these costs another preview: a rename, a changed address, a Chart that generates values, and a target that is a
// component or is not in the state.
//
// The provider decides what is replaced, but it sees only the fields that the entry has. If the live object already has the
// declared value in each field that forces the replacement, and the server would take an update, belay has the engine update
// it.
//
// What a chart has generated is put into Helm's writes by the relay for a Release, and by the transform for a Chart. A second
// preview tells what the provider draws from what the program sets.
//
// In an undo, engine.Replay takes the program's place. plan.Undo.Replay decides what it registers, and what must stay is
// excluded. Charts and files that the folder no longer has are written to the work folder, and the state gets the program's
// own paths back afterwards.
package program
