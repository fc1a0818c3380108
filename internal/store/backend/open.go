// Package backend opens the bucket that holds a project's state, with the drivers that Pulumi uses.
package backend

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"gocloud.dev/blob"
	"gocloud.dev/blob/fileblob"
	"gocloud.dev/blob/memblob"

	"github.com/belay/belay/internal/base/durable"
	"github.com/belay/belay/internal/store/bucket"
)

const filePrefix = "file://"

// FileURL is the URL of a file backend in dir, which is absolute.
//
// Without metadata=skip the driver keeps a second file beside each, not atomically: a process killed while it
// writes that one leaves the state unreadable.
func FileURL(dir string) string {
	return filePrefix + (&url.URL{Path: filepath.ToSlash(dir)}).EscapedPath() + "?metadata=skip"
}

// Dir returns the folder that a file:// URL in belay.yaml names, as it is written.
func Dir(address string) (string, bool) {
	path, ok := strings.CutPrefix(address, filePrefix)
	path, _, _ = strings.Cut(path, "?")
	return path, ok
}

// Connection is an open backend.
type Connection interface {
	bucket.Bucket
	Close()
}

// Open connects to a backend. Unless create is set it makes nothing, and a folder or table that does not exist reads
// as empty.
func Open(ctx context.Context, address string, create bool) (Connection, error) {
	u, err := url.Parse(Normalize(address))
	if err != nil {
		// url's error quotes the URL, password and all.
		return nil, failure("open", errors.New("its URL does not parse; is a password in it not percent-encoded?"))
	}

	switch {
	case u.Scheme == "file":
		return openDir(u.Path, create)
	case u.Scheme == "postgres" && create:
		return openPostgres(ctx, *u)
	case u.Scheme == "postgres":
		return readPostgres(*u)
	default:
		return openCloud(ctx, u)
	}
}

func openDir(dir string, create bool) (Connection, error) {
	if _, err := os.Stat(dir); errors.Is(err, fs.ErrNotExist) {
		if !create {
			empty := memblob.OpenBucket(nil)
			return &blobs{blob: empty, close: empty.Close, absent: codedNotFound}, nil
		}
		if err := errors.Join(os.MkdirAll(dir, 0o700), durable.Sync(filepath.Dir(dir))); err != nil {
			return nil, failure("open", err)
		}
	}

	folder, err := fileblob.OpenBucket(dir, &fileblob.Options{NoTempDir: true, Metadata: fileblob.MetadataDontWrite})
	if err != nil {
		return nil, failure("open", err)
	}
	return &blobs{blob: folder, close: folder.Close, absent: codedNotFound, dir: dir}, nil
}

func openCloud(ctx context.Context, u *url.URL) (_ Connection, err error) {
	// The clients keep this context to renew their tokens, and must outlive an interrupt to release the lease.
	ctx = context.WithoutCancel(ctx)
	cloud := &blobs{}
	var whole *blob.Bucket
	switch u.Scheme {
	case "gs":
		cloud.absent = absentFromGCS
		cloud.pacer.interval = gcsWriteInterval
		whole, err = openGCS(ctx, u)
	case "s3":
		cloud.absent = absentFromS3
		whole, err = openS3(ctx, u)
	case "azblob":
		cloud.absent = absentFromAzure
		whole, err = openAzure(ctx, u)
	default:
		err = fmt.Errorf("%q is not one of file, gs, s3, azblob and postgres", u.Scheme)
	}
	if err != nil {
		return nil, failure("open", err)
	}

	cloud.blob = prefixed(whole, u.Path)
	cloud.close = cloud.blob.Close
	return cloud, nil
}

func prefixed(whole *blob.Bucket, path string) *blob.Bucket {
	if prefix := prefixOf(path); prefix != "" {
		return blob.PrefixedBucket(whole, prefix)
	}
	return whole
}

// prefixOf returns what the engine puts before each key. In PostgreSQL that is the database's name.
func prefixOf(path string) string {
	if path = strings.Trim(path, "/"); path != "" {
		return path + "/"
	}
	return ""
}

// RemoveEmpty removes some folders of a file backend and those below them, as far as they are empty. Other backends have none.
func RemoveEmpty(address string, folders []string) {
	u, err := url.Parse(address)
	if err != nil || u.Scheme != "file" {
		return
	}

	var found []string
	for _, folder := range folders {
		// An empty folder that stays does no harm, so neither does an error here.
		_ = filepath.WalkDir(filepath.Join(u.Path, folder), func(name string, entry fs.DirEntry, err error) error {
			if err == nil && entry.IsDir() {
				found = append(found, name)
			}
			return err
		})
	}
	for _, dir := range slices.Backward(found) {
		_ = os.Remove(dir)
	}
}
