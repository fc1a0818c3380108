package tools

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"path"
	"path/filepath"
	"runtime"
	"strings"
)

// release is a program as its project publishes it: bare, or in a .tar.gz, with a file of checksums.
type release struct{ url, checksums string }

func officialRelease(program string) (release, bool) {
	platform := runtime.GOOS + "-" + runtime.GOARCH
	switch program {
	case "kube-apiserver", "kube-controller-manager", "kube-scheduler", "kubectl":
		url := fmt.Sprintf("https://dl.k8s.io/release/v%s/bin/%s/%s/%s", kubernetesVersion, runtime.GOOS, runtime.GOARCH, program)
		return release{url, url + ".sha256"}, true
	case "etcd":
		base := "https://github.com/etcd-io/etcd/releases/download/v3.6.4/"
		return release{base + "etcd-v3.6.4-" + platform + ".tar.gz", base + "SHA256SUMS"}, true
	case "helm":
		url := "https://get.helm.sh/helm-v3.18.6-" + platform + ".tar.gz"
		return release{url, url + ".sha256sum"}, true
	default:
		return release{}, false
	}
}

func (r release) download(ctx context.Context, target string) error {
	content, contentErr := get(ctx, r.url)
	checksums, checksumsErr := get(ctx, r.checksums)
	if err := errors.Join(contentErr, checksumsErr); err != nil {
		return err
	}
	sum, listed := sha256.Sum256(content), false
	for line := range strings.Lines(string(checksums)) {
		fields := strings.Fields(line)
		if len(fields) > 0 && fields[0] == hex.EncodeToString(sum[:]) {
			listed = listed || len(fields) == 1 || fields[1] == path.Base(r.url)
		}
	}
	if !listed {
		return fmt.Errorf("%s does not match its published checksum", r.url)
	}
	if strings.HasSuffix(r.url, ".tar.gz") {
		var err error
		if content, err = extract(content, filepath.Base(target)); err != nil {
			return err
		}
	}
	return errors.Join(os.MkdirAll(filepath.Dir(target), 0o755), os.WriteFile(target, content, 0o755))
}

func get(ctx context.Context, url string) ([]byte, error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, url, nil)
	if err != nil {
		return nil, err
	}
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return nil, err
	}
	defer func() { _ = response.Body.Close() }()
	if response.StatusCode != http.StatusOK {
		return nil, fmt.Errorf("%s: %s", url, response.Status)
	}
	return io.ReadAll(response.Body)
}

func extract(archive []byte, name string) ([]byte, error) {
	zip, err := gzip.NewReader(bytes.NewReader(archive))
	if err != nil {
		return nil, err
	}
	for files := tar.NewReader(zip); ; {
		header, err := files.Next()
		if err != nil {
			return nil, fmt.Errorf("no %s in the archive: %w", name, err)
		}
		if header.Typeflag == tar.TypeReg && path.Base(header.Name) == name {
			return io.ReadAll(files)
		}
	}
}
