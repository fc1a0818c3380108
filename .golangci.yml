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
          files: ["$all", "!**/programs/*", "!**/e2e/bench/program/*", "!**/examples/program/*"]
          deny:
            - {pkg: github.com/pulumi/pulumi-kubernetes/sdk, desc: only programs declare resources}
            - {pkg: github.com/pulumi/pulumi-gcp, desc: only programs declare resources}
        automation-api:
          files: ["$all", "!**/internal/engine/*", "!**/e2e/bench/plain/*"]
          deny:
            - {pkg: github.com/pulumi/pulumi/sdk/v3/go/auto, desc: go through internal/engine}
        # The import order of docs/architecture.md. Each rule keeps a layer from all the layers below it.
        below-the-orchestrator:
          files: ["**/internal/*/*.go", "!**/internal/{report,notify}/*.go", "!$test"]
          deny:
            - {pkg: github.com/belay/belay/orchestrator, desc: only the report writers know the public results}
            - {pkg: github.com/belay/belay/preflight, desc: use internal/proof}
            - {pkg: github.com/belay/belay/internal/report, desc: a step prints nothing}
            - {pkg: github.com/belay/belay/internal/notify, desc: a step prints nothing}
        below-pipeline:
          files:
            - "**/{workload,program,source,target,programs,preflight,engine,observe,plan,render,helm,gke}/*.go"
            - "**/{proof,relay,kube,ledger,lease,backend,service,shim,secrets,guard,change,inventory,state,drift}/*.go"
            - "**/{object,redact,fault,seal,text,bucket,durable,runlog,grace,version,noquery,initgc,schema}/*.go"
            - "!$test"
          deny:
            - {pkg: github.com/belay/belay/internal/pipeline$, desc: it is a layer above}
            - {pkg: github.com/belay/belay/internal/scaffold$, desc: it is a layer above}
        below-sources:
          files:
            - "**/{source,target,programs,preflight,engine,observe,plan,render,helm,gke,proof,relay}/*.go"
            - "**/{kube,ledger,lease,backend,service,shim,secrets,guard,change,inventory,state,drift,object,redact}/*.go"
            - "**/{fault,seal,text,bucket,durable,runlog,grace,version,noquery,initgc,schema}/*.go"
            - "!$test"
          deny:
            - {pkg: github.com/belay/belay/internal/workload$, desc: it is a layer above}
            - {pkg: github.com/belay/belay/internal/program$, desc: it is a layer above}
        below-source:
          files:
            - "**/{programs,preflight,engine,observe,plan,render,helm,gke,proof,relay,kube,ledger}/*.go"
            - "**/{lease,backend,service,shim,secrets,guard,change,inventory,state,drift,object,redact,fault,seal}/*.go"
            - "**/{text,bucket,durable,runlog,grace,version,noquery,initgc,schema}/*.go"
            - "!$test"
          deny:
            - {pkg: github.com/belay/belay/internal/source$, desc: it is a layer above}
            - {pkg: github.com/belay/belay/internal/target$, desc: it is a layer above}
        below-programs:
          files:
            - "**/{engine,observe,plan,render,helm,gke,proof,relay,kube,ledger,lease,backend,service,shim}/*.go"
            - "**/{secrets,guard,change,inventory,state,drift,object,redact,fault,seal,text,bucket}/*.go"
            - "**/{durable,runlog,grace,version,noquery,initgc,schema}/*.go"
            - "!$test"
          deny:
            - {pkg: github.com/belay/belay/programs$, desc: it is a layer above}
        below-engine:
          files:
            - "**/{render,helm,gke,proof,relay,kube,ledger,lease,backend,service,shim,secrets,guard,change}/*.go"
            - "**/{inventory,state,drift,object,redact,fault,seal,text,bucket,durable,runlog,grace}/*.go"
            - "**/{version,noquery,initgc,schema}/*.go"
            - "!$test"
          deny:
            - {pkg: github.com/belay/belay/internal/engine$, desc: it is a layer above}
            - {pkg: github.com/belay/belay/internal/observe$, desc: it is a layer above}
            - {pkg: github.com/belay/belay/internal/plan$, desc: it is a layer above}
        below-clients:
          files:
            - "**/{kube,ledger,lease,backend,service,shim,secrets,guard,change,inventory,state,drift,object,redact}/*.go"
            - "**/{fault,seal,text,bucket,durable,runlog,grace,version,noquery,initgc,schema}/*.go"
            - "!$test"
          deny:
            - {pkg: github.com/belay/belay/internal/render$, desc: it is a layer above}
            - {pkg: github.com/belay/belay/internal/helm$, desc: it is a layer above}
            - {pkg: github.com/belay/belay/internal/gke$, desc: it is a layer above}
            - {pkg: github.com/belay/belay/internal/proof$, desc: it is a layer above}
            - {pkg: github.com/belay/belay/internal/relay$, desc: it is a layer above}
        below-cluster:
          files:
            - "**/{ledger,lease,backend,service,shim,secrets,guard,change,inventory,state,drift,object,redact,fault}/*.go"
            - "**/{seal,text,bucket,durable,runlog,grace,version,noquery,initgc,schema}/*.go"
            - "!$test"
          deny:
            - {pkg: github.com/belay/belay/internal/kube$, desc: it is a layer above}
        below-ledger:
          files:
            - "**/{guard,change,inventory,state,drift,object,redact,fault,seal,text,bucket,durable}/*.go"
            - "**/{runlog,grace,version,noquery,initgc,schema}/*.go"
            - "!$test"
          deny:
            - {pkg: github.com/belay/belay/internal/ledger$, desc: it is a layer above}
            - {pkg: github.com/belay/belay/internal/lease$, desc: it is a layer above}
            - {pkg: github.com/belay/belay/internal/backend$, desc: it is a layer above}
            - {pkg: github.com/belay/belay/internal/service$, desc: it is a layer above}
            - {pkg: github.com/belay/belay/internal/shim$, desc: it is a layer above}
            - {pkg: github.com/belay/belay/internal/secrets$, desc: it is a layer above}
        below-guard:
          files:
            - "**/{change,inventory,state,drift,object,redact,fault,seal,text,bucket,durable,runlog}/*.go"
            - "**/{grace,version,noquery,initgc,schema}/*.go"
            - "!$test"
          deny:
            - {pkg: github.com/belay/belay/internal/guard$, desc: it is a layer above}
        below-change:
          files:
            - "**/{inventory,state,drift,object,redact,fault,seal,text,bucket,durable,runlog,grace}/*.go"
            - "**/{version,noquery,initgc,schema}/*.go"
            - "!$test"
          deny:
            - {pkg: github.com/belay/belay/internal/change$, desc: it is a layer above}
        below-inventory:
          files:
            - "**/{state,drift,object,redact,fault,seal,text,bucket,durable,runlog,grace,version}/*.go"
            - "**/{noquery,initgc,schema}/*.go"
            - "!$test"
          deny:
            - {pkg: github.com/belay/belay/internal/inventory$, desc: it is a layer above}
        below-state:
          files:
            - "**/{object,redact,fault,seal,text,bucket,durable,runlog,grace,version,noquery,initgc,schema}/*.go"
            - "!$test"
          deny:
            - {pkg: github.com/belay/belay/internal/state$, desc: it is a layer above}
            - {pkg: github.com/belay/belay/internal/drift$, desc: it is a layer above}
        pure-rules:
          files: ["**/internal/{guard,change,inventory,state,drift,object,redact,fault,seal}/*.go", "!$test"]
          deny:
            - {pkg: github.com/pulumi, desc: rules know nothing of the engine}
            - {pkg: k8s.io/client-go, desc: rules do no I/O}
            - {pkg: github.com/belay/belay/internal/bucket, desc: rules do no I/O}
            - {pkg: github.com/belay/belay/internal/durable, desc: rules do no I/O}
            - {pkg: os, desc: rules do no I/O}
            - {pkg: net$, desc: rules do no I/O}
            - {pkg: net/http, desc: rules do no I/O}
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
            - github.com/belay/belay/internal/text
            - github.com/belay/belay/internal/version
            - github.com/spf13/cobra
            - golang.org/x/term
            - k8s.io/klog/v2
  exclusions:
    rules:
      # The linker can only set a variable, and neither an init nor TestMain has another way to pass a value on.
      - {path: "internal/version/version.go|internal/initgc/|e2e/main_test.go", linters: [gochecknoglobals]}
formatters:
  enable: [gofmt]
issues:
  max-issues-per-linter: 0
  max-same-issues: 0
