package helm

import (
	"crypto/sha256"
	"encoding/hex"
	"os"
	"path/filepath"
	"strings"

	"github.com/belay/belay/internal/base/durable"
)

// Cache is a folder of chart archives, each under its digest. Whatever goes wrong with it only costs a download.
type Cache string

func digestOf(archive []byte) string {
	sum := sha256.Sum256(archive)
	return "sha256:" + hex.EncodeToString(sum[:])
}

func (c Cache) file(digest string) string {
	return filepath.Join(string(c), filepath.Base(strings.TrimPrefix(digest, "sha256:"))+".tgz")
}

// read returns nil unless the cache has this very archive. So a write that was cut short, or is under way, does no harm.
func (c Cache) read(digest string) []byte {
	if c == "" {
		return nil
	}
	if archive, err := os.ReadFile(c.file(digest)); err == nil && digestOf(archive) == digest {
		return archive
	}
	return nil
}

func (c Cache) write(archive []byte) {
	if digest := digestOf(archive); c != "" && c.read(digest) == nil && os.MkdirAll(string(c), 0o700) == nil {
		_ = durable.WriteFile(c.file(digest), archive, 0o600)
	}
}
