FROM golang:1.26 AS build
WORKDIR /src
COPY go.mod go.sum ./
RUN go mod download
COPY . .
RUN make build && sh scripts/licenses.sh bin/THIRD_PARTY_LICENSES.txt

# belay needs only certificates. The shell is for CI systems that run their scripts inside the image.
FROM alpine:3.22
COPY --from=build /src/bin/belay /usr/local/bin/
COPY --from=build /src/LICENSE /src/bin/THIRD_PARTY_LICENSES.txt /usr/share/doc/belay/
USER 65532:65532
# With a read-only root, mount a writable /tmp for the commands that start the engine.
WORKDIR /tmp
ENTRYPOINT ["belay"]
