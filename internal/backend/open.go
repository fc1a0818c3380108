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
	"strings"

	"github.com/pulumi/pulumi/pkg/v3/authhelpers"
	"github.com/pulumi/pulumi/pkg/v3/backend/diy/postgres"
	"gocloud.dev/blob"
	_ "gocloud.dev/blob/azureblob" // Registers azblob://.
	"gocloud.dev/blob/fileblob"
	"gocloud.dev/blob/memblob"
	_ "gocloud.dev/blob/s3blob" // Registers s3://.

	"github.com/belay/belay/internal/durable"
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

// Open connects to a backend. Unless create is set, a file backend that does not exist reads as empty.
func Open(ctx context.Context, address string, create bool) (*Bucket, error) {
	u, err := url.Parse(address)
	if err != nil {
		// url's error quotes the URL, password and all.
		return nil, failure("open", errors.New("its URL does not parse; is a password in it not percent-encoded?"))
	}
	switch u.Scheme {
	case "file":
		return openDir(u.Path, create)
	case "postgres":
		return openPostgres(ctx, *u)
	}

	cloud, err := openCloud(ctx, u)
	if err != nil {
		return nil, failure("open", err)
	}
	return &Bucket{blob: cloud, close: cloud.Close}, nil
}

func openDir(dir string, create bool) (*Bucket, error) {
	if _, err := os.Stat(dir); errors.Is(err, fs.ErrNotExist) {
		if !create {
			empty := memblob.OpenBucket(nil)
			return &Bucket{blob: empty, close: empty.Close}, nil
		}
		if err := errors.Join(os.MkdirAll(dir, 0o700), durable.Sync(filepath.Dir(dir))); err != nil {
			return nil, failure("open", err)
		}
	}

	folder, err := fileblob.OpenBucket(dir, &fileblob.Options{NoTempDir: true, Metadata: fileblob.MetadataDontWrite})
	if err != nil {
		return nil, failure("open", err)
	}
	return &Bucket{blob: folder, close: folder.Close, dir: dir}, nil
}

func openPostgres(ctx context.Context, u url.URL) (*Bucket, error) {
	var pg *postgres.Bucket
	// Runs that start together race to create the table, and the losers get an error.
	err := retry(ctx, func(ctx context.Context) (err error) {
		address := u // The driver edits it.
		pg, err = postgres.NewPostgresBucket(ctx, &address)
		return err
	})
	if err != nil {
		return nil, failure("open", err)
	}
	// To the engine, the database's name is a prefix of each key as well.
	return &Bucket{blob: prefixed(pg.Bucket(), u.Path), close: pg.Close}, nil
}

func openCloud(ctx context.Context, u *url.URL) (*blob.Bucket, error) {
	// The clients keep this context to renew their tokens, and must outlive an interrupt to release the lease.
	ctx = context.WithoutCancel(ctx)
	mux := blob.DefaultURLMux()
	switch u.Scheme {
	case "gs":
		var err error
		if mux, err = authhelpers.GoogleCredentialsMux(ctx); err != nil {
			return nil, err
		}
	case "s3":
		translateS3(u)
	case "azblob":
	default:
		return nil, fmt.Errorf("%q is not one of file, gs, s3, azblob and postgres", u.Scheme)
	}
	bucket, err := mux.OpenBucketURL(ctx, u)
	if err != nil {
		return nil, err
	}
	return prefixed(bucket, u.Path), nil
}

func prefixed(bucket *blob.Bucket, path string) *blob.Bucket {
	if prefix := strings.Trim(path, "/"); prefix != "" {
		return blob.PrefixedBucket(bucket, prefix+"/")
	}
	return bucket
}

// translateS3 accepts the older parameters that Pulumi accepts.
func translateS3(u *url.URL) {
	query, scheme := u.Query(), "https://"
	if query.Has("disableSSL") {
		query.Set("disable_https", query.Get("disableSSL"))
		query.Del("disableSSL")
	}
	if query.Get("disable_https") == "true" {
		scheme = "http://"
	}
	if endpoint := query.Get("endpoint"); endpoint != "" && !strings.Contains(endpoint, "://") {
		query.Set("endpoint", scheme+endpoint)
	}
	u.RawQuery = query.Encode()
}
