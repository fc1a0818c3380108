name: release
on:
  push:
    tags: ["v*"]
permissions:
  contents: write
  packages: write
  # The job's own identity signs, so there is no key to keep.
  id-token: write
  attestations: write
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
      - name: Attest the archives
        uses: actions/attest-build-provenance@v2
        with:
          subject-checksums: dist/checksums.txt

      - uses: docker/setup-qemu-action@v3
      - uses: docker/setup-buildx-action@v3
      - uses: docker/login-action@v3
        with:
          registry: ghcr.io
          username: ${{ github.actor }}
          password: ${{ github.token }}
      - id: names
        uses: docker/metadata-action@v5
        with:
          images: ghcr.io/${{ github.repository }}
          tags: type=semver,pattern={{version}}
      - id: image
        uses: docker/build-push-action@v6
        with:
          context: .
          build-args: BINARY=released
          platforms: linux/amd64,linux/arm64
          tags: ${{ steps.names.outputs.tags }}
          labels: ${{ steps.names.outputs.labels }}
          sbom: true
          provenance: mode=max
          push: true

      - uses: sigstore/cosign-installer@v3
      - name: Sign the image and the checksums
        env:
          IMAGE: ghcr.io/${{ github.repository }}@${{ steps.image.outputs.digest }}
          GH_TOKEN: ${{ github.token }}
        run: |
          docker run --rm "$IMAGE" version
          cosign sign --yes "$IMAGE"
          cosign sign-blob --yes --bundle dist/checksums.txt.sigstore.json dist/checksums.txt
          gh release upload "$GITHUB_REF_NAME" dist/checksums.txt.sigstore.json
