version: "2"
run:
  timeout: 30m
linters:
  default: standard
  enable: [bodyclose, copyloopvar, depguard, errorlint, gochecknoglobals, gocognit, misspell, nolintlint, revive, unconvert, unparam]
  settings:
    gocognit:
      min-complexity: 45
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
          files: ["$all", "!**/cmd/belay/*"]
          deny:
            - {pkg: github.com/belay/belay/orchestrator/embedded, desc: library users choose whether to link it}
        resource-sdks:
          files: ["$all", "!**/programs/*", "!**/e2e/bench/*"]
          deny:
            - {pkg: github.com/pulumi/pulumi-kubernetes/sdk, desc: only programs declare resources}
            - {pkg: github.com/pulumi/pulumi-gcp, desc: only programs declare resources}
        automation-api:
          files: ["$all", "!**/internal/engine/*", "!**/e2e/bench/*"]
          deny:
            - {pkg: github.com/pulumi/pulumi/sdk/v3/go/auto, desc: go through internal/engine}
        pure-rules:
          files: ["**/internal/guard/*.go", "**/internal/drift/*.go", "!$test"]
          deny:
            - {pkg: github.com/pulumi, desc: rules know nothing of the engine}
            - {pkg: k8s.io/client-go, desc: rules do no I/O}
            - {pkg: github.com/belay/belay/internal/kube, desc: rules do no I/O}
            - {pkg: os, desc: rules do no I/O}
            - {pkg: net, desc: rules do no I/O}
        cli-uses-the-api:
          files: ["**/cmd/belay/*.go"]
          list-mode: strict
          allow:
            - $gostd
            - github.com/belay/belay/config
            - github.com/belay/belay/orchestrator
            - github.com/belay/belay/internal/report
            - github.com/belay/belay/internal/scaffold
            - github.com/belay/belay/internal/schema
            - github.com/belay/belay/internal/version
            - github.com/spf13/cobra
            - golang.org/x/term
            - k8s.io/klog/v2
  exclusions:
    rules:
      # The linker can only set a variable, and TestMain has no other way to reach the tests.
      - {path: "internal/version/version.go|e2e/main_test.go", linters: [gochecknoglobals]}
formatters:
  enable: [gofmt]
issues:
  max-issues-per-linter: 0
  max-same-issues: 0
