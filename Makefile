# One set of compiler flags for every target: each new set compiles the engine and the provider again.
export CGO_ENABLED := 0
export GOFLAGS := -buildvcs=false -gcflags=all=-dwarf=false

LDFLAGS := -s -w
TOOL = go run -ldflags='$(LDFLAGS)' ./e2e/tools/install
GOTEST := go test -ldflags='$(LDFLAGS)' -vet=off -count=1

.PHONY: build demo test unit e2e lint generate chaos bench release archive test-install clean

build:
	go build -ldflags='$(LDFLAGS)' -o bin/belay ./cmd/belay

bin/pulumi: go.mod
	go build -ldflags='$(LDFLAGS) -X github.com/pulumi/pulumi/sdk/v3/go/common/version.Version=3.246.0' -o $@ github.com/pulumi/pulumi/pkg/v3/cmd/pulumi

demo: build
	go run -ldflags='$(LDFLAGS)' ./e2e/demo

test: unit e2e

unit:
	$(GOTEST) $$(go list -f '{{if or .TestGoFiles .XTestGoFiles}}{{.ImportPath}}{{end}}' ./... | grep -v '/e2e$$')

# RUN=TestName selects tests.
e2e: build bin/pulumi
	$(GOTEST) -timeout 60m -parallel 3 -v -run '$(RUN)' ./e2e

lint:
	go vet ./...
	"$$($(TOOL) golangci-lint)" run
	"$$($(TOOL) actionlint)" .github/workflows/*.yml examples/ci/github/*.yml

generate: build
	BELAY_GENERATE=1 $(GOTEST) -run TestSchemaMatchesTheTypes ./internal/schema
	bin/belay reference > docs/commands.md

chaos: build bin/pulumi
	BELAY_CHAOS_RUNS=$(or $(RUNS),200) $(GOTEST) -timeout 120m -parallel 3 -v -run TestChaos ./e2e

bench: build bin/pulumi
	go run -ldflags='$(LDFLAGS)' ./e2e/bench $(BENCH)

release:
	"$$($(TOOL) goreleaser)" release --parallelism 1 --timeout 170m $(or $(RELEASE),--snapshot --clean)

# The release archive for this machine alone.
archive:
	mkdir -p bin
	sed -e "s/goos: .*/goos: [$$(go env GOOS)]/" -e "s/goarch: .*/goarch: [$$(go env GOARCH)]/" .goreleaser.yaml > bin/goreleaser.yaml
	$(MAKE) release RELEASE='--snapshot --clean --config bin/goreleaser.yaml'

# Runs the demo with the binary from the archive, and with one from `go install` of the last commit.
test-install: archive
	sh scripts/test-install.sh

clean:
	rm -rf bin dist
