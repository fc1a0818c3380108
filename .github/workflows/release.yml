name: release
on:
  push:
    tags: ["v*"]
permissions:
  contents: write
jobs:
  release:
    runs-on: ubuntu-latest
    # Each of the four targets compiles the engine and the provider anew.
    timeout-minutes: 180
    steps:
      - uses: actions/checkout@v4
        with:
          fetch-depth: 0
      - uses: actions/setup-go@v5
        with:
          go-version: "1.26"
          check-latest: true # For the fixes in the standard library.
      - run: make release RELEASE=--clean
        env:
          GITHUB_TOKEN: ${{ github.token }}
