package backend

import (
	"context"
	"errors"
	"slices"
	"sync"
	"time"

	"cloud.google.com/go/storage"
	"github.com/Azure/azure-sdk-for-go/sdk/storage/azblob/bloberror"
	"github.com/aws/smithy-go"
	"gocloud.dev/gcerrors"
	"golang.org/x/time/rate"
)

// An absence reports whether an error is the backend's own word that one key does not exist.
//
// gocloud's NotFound is not that in any cloud. GCS gives it for a 403, S3 for a missing bucket and for any error with
// "301" in its text, and Azure for a missing container and for an account whose name does not resolve.
type absence func(error) bool

func absentFromGCS(err error) bool { return errors.Is(err, storage.ErrObjectNotExist) }

func absentFromS3(err error) bool {
	answer, ok := errors.AsType[smithy.APIError](err)
	return ok && slices.Contains([]string{"NoSuchKey", "NotFound"}, answer.ErrorCode())
}

func absentFromAzure(err error) bool { return bloberror.HasCode(err, bloberror.BlobNotFound) }

// codedNotFound is for folders and PostgreSQL, whose drivers give the code for nothing else.
func codedNotFound(err error) bool { return gcerrors.Code(err) == gcerrors.NotFound }

func never(error) bool { return false }

// gcsWriteInterval is how often GCS lets one object be changed.
const gcsWriteInterval = time.Second

// pacer spaces the changes of each key. Its zero value lets all through at once.
type pacer struct {
	interval time.Duration
	limiters sync.Map
}

func (p *pacer) wait(ctx context.Context, key string) error {
	if p.interval == 0 {
		return nil
	}
	limiter, _ := p.limiters.LoadOrStore(key, rate.NewLimiter(rate.Every(p.interval), 1))
	return limiter.(*rate.Limiter).Wait(ctx)
}
