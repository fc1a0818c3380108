# `docker build .` compiles belay. The release workflow passes BINARY=released, so that the image has the archives' binaries.
ARG BINARY=compiled

FROM golang:1.26 AS build
WORKDIR /src
COPY go.mod go.sum ./
RUN go mod download
COPY . .
RUN make build && sh scripts/licenses.sh bin/THIRD_PARTY_LICENSES.txt

FROM scratch AS compiled
COPY --from=build /src/bin/belay /src/bin/THIRD_PARTY_LICENSES.txt /src/LICENSE /

FROM scratch AS released
ARG TARGETARCH
ADD dist/belay_linux_${TARGETARCH}.tar.gz /

FROM ${BINARY} AS files

# belay needs certificates, and kustomize runs git for a remote base, which runs ssh only for a user with a name.
# The shell is for CI systems that run their scripts inside the image.
FROM alpine:3.22
RUN apk add --no-cache git openssh-client-default && adduser -D -H -h /tmp -u 65532 belay
COPY --from=files /belay /usr/local/bin/
COPY --from=files /LICENSE /THIRD_PARTY_LICENSES.txt /usr/share/doc/belay/
USER 65532:65532
# With a read-only root, mount a writable /tmp for the commands that start the engine.
WORKDIR /tmp
ENTRYPOINT ["belay"]
