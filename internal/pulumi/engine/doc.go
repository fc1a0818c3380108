// Package engine runs the Pulumi engine through the Automation API, as a child process that belay controls.
//
// For workloads, the engine and the provider start as soon as belay knows of a change, and the engine waits for its arguments
// on its input. The embedded one is a small command of belay's, since Pulumi's own would double the start of every process.
// It is handed the derived key, so that the slow derivation runs once. Where the server has validated every object, the relay
// gives the provider an empty OpenAPI document.
//
// The lists below have the habits of belay's dependencies that shape its code, each with what belay does about it.
//
// # The engine
//
//   - A refresh saves its drops even when it fails, and takes any 404 for a deleted object. belay judges every refresh.
//   - A refresh drops objects whose API version is no longer served. belay moves their entries to a served version first.
//   - A refresh overwrites inputs with live values, and never looks inside a release. belay keeps a baseline.
//   - A refresh uses the provider settings in the state, and with --run-program it runs the program for real. belay takes the
//     settings from a preview and puts them into the state first. Only a dry run gets --run-program.
//   - A refresh clears the mark of a failed Release. belay puts the mark back, and changes the entry's chart so that the
//     provider upgrades it.
//   - A failed update keeps its earlier inputs, and a refresh goes by those for what is secret. The relay masks the fields
//     that the update gave a secret.
//   - A create whose answer is lost leaves no trace. belay records a pending operation, and looks for the object.
//   - Events mask a whole list around a secret, and show no change of one. belay compares those fields itself, and reads
//     changed outputs from the engine's plan.
//   - A transform registered through the Go SDK loses deletedWith, replaceWith, replacementTrigger and hideDiffs, and none
//     sees a read. belay registers its own over gRPC, and keeps the default provider on, led through the relay.
//   - Its locks never expire, and backends have no atomic create. belay writes a unique key and then lists, and records the
//     engine's PID before it can lock.
//
// # The Kubernetes provider
//
//   - A delete that gets any 404 counts as done. The relay passes on only the API server's own, and belay looks for itself
//     and puts the entry back.
//   - It waits ten minutes for a deleted object to go. The relay waits instead, and answers for the server.
//   - It makes a Job again once the cluster has cleaned it up. The relay answers with the Job in the state.
//   - It drops fields that are newer than its types, and rounds large integers. The relay sends the declared object.
//   - It stores kubectl's copy of a Secret in clear. The relay removes that annotation from answers.
//   - It begins an update by moving all that kubectl has set to its own manager. belay journals which fields others had
//     edited, so that they stay drift if the run ends there.
//   - Its Helm deletes what leaves a Release. To move an object out, belay edits the stored manifest.
//
// # The API server
//
//   - An apply cannot ask that its object be new, but the server ignores resourceVersion on a create and compares it
//     otherwise. belay sends a planned create with a version that no object has.
//   - A field that cannot change gives 422 with a cause that names it, and a policy's refusal gives 422 with none. belay
//     replaces only on the former.
//   - A dry-run create finds its name taken only after validation and admission. belay tries a replacement that way.
//   - An apply removes no field that another manager shares, and none that the server has derived. If the dry run shows that
//     any would stay, belay sends one merge patch first, or for a program moves them to its own manager.
//   - An apply refuses a list with a key twice. belay sends that list by patch.
//   - An apply cannot undo a renumbered port, or a variable given a value in place of its reference. If a person's edit makes
//     the dry run invalid, belay sends a merge patch first.
package engine
