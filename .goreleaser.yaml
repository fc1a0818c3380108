version: 2
project_name: belay
before:
  hooks:
    - sh scripts/licenses.sh bin/THIRD_PARTY_LICENSES.txt
builds:
  - main: ./cmd/belay
    env: [CGO_ENABLED=0]
    goos: [linux, darwin]
    goarch: [amd64, arm64]
    ldflags: -s -w -X github.com/belay/belay/internal/base/version.release={{ .Version }}
archives:
  # action.yml downloads by this name.
  - name_template: belay_{{ .Os }}_{{ .Arch }}
    files:
      - LICENSE
      - README.md
      - CHANGELOG.md
      - {src: bin/THIRD_PARTY_LICENSES.txt, strip_parent: true}
checksum:
  name_template: checksums.txt
