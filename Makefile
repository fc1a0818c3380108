# One set of compiler flags for every target: each new set compiles the engine and the provider again.
export CGO_ENABLED := 0
export GOFLAGS := -buildvcs=false -gcflags=all=-dwarf=false

LDFLAGS := -s -w
TOOL = go run -ldflags='$(LDFLAGS)' ./e2e/tools/install
GOTEST := go test -ldflags='$(LDFLAGS)' -vet=off -count=1

# Every release, oldest first. `make test` upgrades from each, and fails on a change that is incompatible with the last.
RELEASES := 1f1d430 cbc8de3

.PHONY: build released demo test test-long unit rules compat e2e lint vuln generate chaos faults walks bench release archive test-install clean

build:
	go build -ldflags='$(LDFLAGS)' -o bin/belay ./cmd/belay

bin/pulumi: go.mod
	go build -ldflags='$(LDFLAGS) -X github.com/pulumi/pulumi/sdk/v3/go/common/version.Version=3.246.0' -o $@ github.com/pulumi/pulumi/pkg/v3/cmd/pulumi

bin/hosts/pulumi-language-nodejs: $(wildcard e2e/pulumi-language-nodejs/*.go) go.mod
	go build -ldflags='$(LDFLAGS)' -o $@ ./e2e/pulumi-language-nodejs

# Each release's source and binary, from git history. The stamp is written last, so a build that was cut short starts again.
# It gets today's go.mod, since a patch to any basic module would otherwise have the engine and provider compiled twice.
released: $(RELEASES:%=bin/releases/%/.built)
	rm -rf bin/released
	ln -s releases/$(lastword $(RELEASES)) bin/released

bin/releases/%/.built:
	@git cat-file -e '$*^{commit}' 2>/dev/null || { \
		echo 'The tests need the released commit $*, and git does not have it here.'; \
		echo 'In a shallow clone, run `git fetch --unshallow`. With actions/checkout, set `fetch-depth: 0`.'; exit 1; } >&2
	rm -rf $(@D)
	mkdir -p $(@D)
	git archive $* | tar -x -C $(@D)
	cp go.mod go.sum $(@D)
	go build -C $(@D) -mod=mod -ldflags='$(LDFLAGS)' -o bin/belay ./cmd/belay
	touch $@

demo: build bin/pulumi
	go run -ldflags='$(LDFLAGS)' ./e2e/demo

# The end-to-end tests that run other tools and servers beside belay, or many stacks. They take half of the time.
LONG := TestIdioms|TestBackendConformance|TestUpgradeOfAProgram|TestPlainStackIsGuarded|TestProgramExample|TestFleetOfTwenty
LONG := $(LONG)|TestProjectOverTwo|TestProjectMakesItsOwn|InAProject|OnPulumiCloud
LONG := $(LONG)|TestEitherTool|TestProjectKeeps|TestCheckAndPin|OfAProject|TestAProjects|UnknownValue|DeclaredTwice|DrawnNames
LONG := $(LONG)|TestAProjectKeeps|TestAReleaseOfPlain|TestProjects|TestBrowser

test: rules unit compat
	$(MAKE) e2e SKIP='$(LONG)'

test-long:
	$(MAKE) e2e RUN='$(LONG)'

# The test binaries are kept, since linking them takes twice as long as running them. The reverse order starts the slowest first.
unit:
	$(GOTEST) -o bin/unit/ $$(go list -f '{{if or .TestGoFiles .XTestGoFiles}}{{.ImportPath}}{{end}}' ./... | grep -Ev '/e2e(/compat)?$$' | sort -r)

# The pure packages, the store and the lease: with the race detector, and each covered by its own tests. Their tests that
# link a cloud's SDK are tagged !race, and run in `unit`.
RULES := base/fault base/seal $(addprefix model/,object redact checkpoint diff inventory replay plan policy verify cloud override hold stored summary) store store/lease
MIN_COVERAGE := 85

rules:
	@mkdir -p bin
	CGO_ENABLED=1 $(GOTEST) -race -cover $(RULES:%=./internal/%) > bin/rules.log || { cat bin/rules.log; exit 1; }
	@awk '{ print } $$1 == "ok" && $$5 + 0 >= $(MIN_COVERAGE) { covered++ } END { exit covered != $(words $(RULES)) }' bin/rules.log || \
		{ echo 'Each of these packages needs $(MIN_COVERAGE)% coverage from its own tests.' >&2; exit 1; }

compat: build released
	$(GOTEST) -timeout 30m ./e2e/compat

# RUN=pattern selects tests, and SKIP=pattern leaves some out. V=1 lists each with its time, but parts a failure from its message.
e2e: build bin/pulumi bin/hosts/pulumi-language-nodejs released
	$(GOTEST) -timeout 60m -parallel 3 $(if $(V),-v) -run '$(RUN)' -skip '$(SKIP)' ./e2e

lint:
	go vet ./...
	"$$($(TOOL) golangci-lint)" run
	"$$($(TOOL) actionlint)" .github/workflows/*.yml examples/ci/github/*.yml

# VULN passes flags, such as -db for a copy of the database. docs/architecture.md explains the findings that stand.
vuln:
	go run golang.org/x/vuln/cmd/govulncheck@v1.10.0 $(VULN) ./cmd/belay

generate: build
	BELAY_GENERATE=1 $(GOTEST) -run TestSchemaMatchesTheTypes ./internal/scaffold/schema
	BELAY_GENERATE=1 $(GOTEST) -run TestGoldenFiles ./internal/report
	bin/belay reference > docs/commands.md

# RUNS=N runs the first N seeds. SEED=N replays that history of the model test, and SEED=N,M runs those walks.
chaos: faults walks

faults:
	BELAY_MODEL_RUNS=$(or $(RUNS),10000) BELAY_MODEL_SEED=$(SEED) $(GOTEST) -timeout 120m -run '^TestModel$$' ./orchestrator

walks: build bin/pulumi
	BELAY_WALK_RUNS=$(or $(RUNS),200) BELAY_WALK_SEED=$(SEED) $(GOTEST) -timeout 120m -parallel 3 -v -run TestHistoryDoesNotMatter ./e2e

# BENCH=-short leaves out the cases that take minutes. It runs a copy of belay, as users do: a file that the linker has just
# written is mapped in larger pieces, which adds some 25 MB to each process.
bench: build bin/pulumi bin/hosts/pulumi-language-nodejs
	go build -ldflags='$(LDFLAGS)' -o bin/bench/ ./e2e/bench/guarded ./e2e/bench/plain
	rm -f bin/bench/belay && cp bin/belay bin/bench/belay
	go run -ldflags='$(LDFLAGS)' ./e2e/bench $(BENCH)

release:
	"$$($(TOOL) goreleaser)" release --parallelism 1 --timeout 170m $(or $(RELEASE),--snapshot --clean)

# The release archive for this machine alone.
archive:
	mkdir -p bin
	sed -e "s/goos: .*/goos: [$$(go env GOOS)]/" -e "s/goarch: .*/goarch: [$$(go env GOARCH)]/" .goreleaser.yaml > bin/goreleaser.yaml
	$(MAKE) release RELEASE='--snapshot --clean --config bin/goreleaser.yaml'

# Runs the demo with the binary from the archive, and with one from `go install` of the last commit.
test-install: archive bin/pulumi
	sh scripts/test-install.sh

clean:
	rm -rf bin dist
