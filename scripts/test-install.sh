#!/bin/sh
# Installs belay outside the checkout in both ways, and runs the demo with each. `make test-install` runs it.
set -eu
module=github.com/belay/belay
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT

mkdir "$work/archive"
tar -xzf dist/belay_*.tar.gz -C "$work/archive"
grep -q '^======== helm.sh/helm' "$work/archive/THIRD_PARTY_LICENSES.txt"

# git fetches the module's URL from a local clone. The dependencies come as they do for any build.
git clone --quiet --bare . "$work/origin.git"
GIT_CONFIG_COUNT=1 GIT_CONFIG_KEY_0="url.file://$work/origin.git.insteadOf" GIT_CONFIG_VALUE_0="https://$module" \
	GOPRIVATE=$module GOBIN="$work/installed" go install -ldflags='-s -w' "$module/cmd/belay@$(git rev-parse HEAD)"

for binary in "$work/archive/belay" "$work/installed/belay"; do
	"$binary" version
	go run -ldflags='-s -w' ./e2e/demo -belay "$binary" > "$work/demo.log"
	grep '^\[exit' "$work/demo.log"
done
