version: "2"
run:
  timeout: 30m
linters:
  default: standard
  enable: [bodyclose, copyloopvar, depguard, errorlint, gochecknoglobals, gocognit, lll, misspell, nolintlint, revive, unconvert,
    unparam]
  settings:
    gocognit:
      min-complexity: 20
    lll:
      line-length: 130
    revive:
      rules:
        - name: exported
        - name: package-comments
    depguard:
      rules:
        # These take minutes to compile and seconds to link.
        engine-and-provider:
          files: ["$all", "!**/orchestrator/embedded/*"]
          deny:
            - {pkg: github.com/pulumi/pulumi-kubernetes/provider, desc: only the embedded engine links the provider}
            - {pkg: github.com/pulumi/pulumi/pkg/v3/cmd, desc: only the embedded engine links the CLI}
        embedded-is-opt-in:
          files: ["$all", "!**/cmd/belay/*", "!**/examples/program/*", "!**/e2e/bench/guarded/*"]
          deny:
            - {pkg: github.com/belay/belay/orchestrator/embedded, desc: library users choose whether to link it}
        resource-sdks:
          files: ["$all", "!**/programs/*", "!**/internal/pulumi/inline/*", "!**/e2e/bench/program/*", "!**/examples/program/*"]
          deny:
            - {pkg: github.com/pulumi/pulumi-kubernetes/sdk, desc: only programs declare resources}
            - {pkg: github.com/pulumi/pulumi-gcp, desc: only programs declare resources}
        automation-api:
          files: ["$all", "!**/internal/pulumi/engine/*", "!**/e2e/bench/plain/*"]
          deny:
            - {pkg: github.com/pulumi/pulumi/sdk/v3/go/auto, desc: go through internal/pulumi/engine}
        # The layers of docs/architecture.md.
        base:
          files: ["**/internal/base/**", "**/internal/base/*.go", "!$test"]
          deny:
            - {pkg: github.com/belay/belay/internal/model}
            - {pkg: github.com/belay/belay/internal/cluster}
            - {pkg: github.com/belay/belay/internal/store}
            - {pkg: github.com/belay/belay/internal/pulumi}
            - {pkg: github.com/belay/belay/internal/source}
            - {pkg: github.com/belay/belay/internal/run}
            - {pkg: github.com/belay/belay/internal/report}
            - {pkg: github.com/belay/belay/internal/scaffold}
            - {pkg: github.com/belay/belay/orchestrator}
            - {pkg: github.com/belay/belay/preflight}
        model:
          files: ["**/internal/model/**", "**/internal/model/*.go", "!$test"]
          deny:
            - {pkg: github.com/belay/belay/internal/cluster}
            - {pkg: github.com/belay/belay/internal/store}
            - {pkg: github.com/belay/belay/internal/pulumi}
            - {pkg: github.com/belay/belay/internal/source}
            - {pkg: github.com/belay/belay/internal/run}
            - {pkg: github.com/belay/belay/internal/report}
            - {pkg: github.com/belay/belay/internal/scaffold}
            - {pkg: github.com/belay/belay/orchestrator}
            - {pkg: github.com/belay/belay/preflight}
            - {pkg: github.com/pulumi, desc: rules do no I/O}
            - {pkg: k8s.io/client-go, desc: rules do no I/O}
            - {pkg: github.com/belay/belay/internal/base/durable, desc: rules do no I/O}
            - {pkg: os, desc: rules do no I/O}
            - {pkg: net$, desc: rules do no I/O}
            - {pkg: net/http, desc: rules do no I/O}
        cluster:
          files: ["**/internal/cluster/**", "**/internal/cluster/*.go", "!$test"]
          deny:
            - {pkg: github.com/belay/belay/internal/store}
            - {pkg: github.com/belay/belay/internal/pulumi}
            - {pkg: github.com/belay/belay/internal/source}
            - {pkg: github.com/belay/belay/internal/run}
            - {pkg: github.com/belay/belay/internal/report}
            - {pkg: github.com/belay/belay/internal/scaffold}
            - {pkg: github.com/belay/belay/orchestrator}
            - {pkg: github.com/belay/belay/preflight}
        store:
          files: ["**/internal/store/**", "**/internal/store/*.go", "!$test"]
          deny:
            - {pkg: github.com/belay/belay/internal/cluster}
            - {pkg: github.com/belay/belay/internal/pulumi}
            - {pkg: github.com/belay/belay/internal/source}
            - {pkg: github.com/belay/belay/internal/run}
            - {pkg: github.com/belay/belay/internal/report}
            - {pkg: github.com/belay/belay/internal/scaffold}
            - {pkg: github.com/belay/belay/orchestrator}
            - {pkg: github.com/belay/belay/preflight}
        pulumi:
          files: ["**/internal/pulumi/**", "**/internal/pulumi/*.go", "!$test"]
          deny:
            - {pkg: github.com/belay/belay/internal/source}
            - {pkg: github.com/belay/belay/internal/run}
            - {pkg: github.com/belay/belay/internal/report}
            - {pkg: github.com/belay/belay/internal/scaffold}
            - {pkg: github.com/belay/belay/orchestrator}
            - {pkg: github.com/belay/belay/preflight}
        source:
          files: ["**/internal/source/**", "**/internal/source/*.go", "!$test"]
          deny:
            - {pkg: github.com/belay/belay/internal/store}
            - {pkg: github.com/belay/belay/internal/run}
            - {pkg: github.com/belay/belay/internal/report}
            - {pkg: github.com/belay/belay/internal/scaffold}
            - {pkg: github.com/belay/belay/orchestrator}
            - {pkg: github.com/belay/belay/preflight}
        run:
          files: ["**/internal/run/**", "**/internal/run/*.go", "!$test"]
          deny:
            - {pkg: github.com/belay/belay/internal/pulumi}
            - {pkg: github.com/belay/belay/internal/source}
            - {pkg: github.com/belay/belay/internal/report}
            - {pkg: github.com/belay/belay/internal/scaffold}
            - {pkg: github.com/belay/belay/orchestrator}
            - {pkg: github.com/belay/belay/preflight}
            - {pkg: github.com/pulumi}
            - {pkg: helm.sh}
        cli-uses-the-api:
          files: ["**/cmd/belay/*.go", "!$test"]
          list-mode: strict
          allow:
            - $gostd
            - github.com/belay/belay/config
            - github.com/belay/belay/orchestrator
            - github.com/belay/belay/internal/report
            - github.com/belay/belay/internal/scaffold
            - github.com/belay/belay/internal/scaffold/schema
            - github.com/belay/belay/internal/base/text
            - github.com/belay/belay/internal/base/version
            - github.com/spf13/cobra
            - github.com/spf13/pflag
            - golang.org/x/term
            - k8s.io/klog/v2
  exclusions:
    rules:
      # The linker can only set a variable, and neither an init nor TestMain has another way to pass a value on.
      - {path: "internal/base/version/version.go|internal/pulumi/initgc/|e2e/main_test.go", linters: [gochecknoglobals]}
formatters:
  enable: [gofmt]
issues:
  max-issues-per-linter: 0
  max-same-issues: 0
