// Package shim puts belay between the engine and some of its plugins, with no change to either.
//
// In a plugin's place the engine finds a link to the running executable. Started under that name, it starts the real plugin,
// and gives the engine the port of a proxy inside belay in place of the plugin's own. The engine would start a plugin that it
// has downloaded before a shim could take its place, so belay downloads them instead.
//
// The proxy passes on every call and field that it does not know. A later version of a call below, such as CheckConfig2, is
// answered as unimplemented, so that the engine makes the one that belay knows. Package engine handles these:
//
//   - CheckConfig proves the provider's cluster, by its settings and its plugin's environment.
//   - DiffConfig lets only a change of cluster replace the provider.
//   - Configure swaps the kubeconfig for a relay's. The state keeps the program's.
//   - Diff and Delete update an entry that needs no replacement, and retain the object of one that only leaves the state.
//   - Check, Create, Update and Read keep the secrets in a Secret's metadata secret.
//   - Another cloud's calls ask the same guard as the journal does.
//   - The language host's GetRequiredPackages installs missing plugins, and its Run registers a transform that adds aliases.
package shim
