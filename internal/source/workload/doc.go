// Package workload is the source for manifests, kustomizations and Helm charts, and for an earlier revision of them.
//
// It plans without the engine, from a scan and dry runs. The engine then runs on a scratch state that has entries only for
// what is deleted or replaced. The provider's create is an upsert, so it serves for updates too. The state holds no
// dependencies: belay keeps the order itself.
//
// A chart's objects go the same way as any other, but the provider is given only their identity and the relay puts in the
// rest, so no value reaches the engine's files. Hooks, crds folders and Helm's record are operations of the plan, which belay
// sends itself.
//
// To keep what a chart generates, each call that draws is rewritten into a lookup that belay answers. One rendering at random
// shows which fields each draw lands in, and so what it gave when those were deployed. A second replays that. More
// renderings, with stand-ins for the draws and the secrets, show what derives from them.
//
// What an undo or --only leaves alone is untouched: it gets no change, keeps its place in the baseline, and counts as
// declared, so that nothing else takes it along.
package workload
