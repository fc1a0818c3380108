package store

import (
	"bytes"
	"context"
	"crypto/rand"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"math/bits"
	"strings"

	"github.com/restic/chunker"
	"golang.org/x/sync/errgroup"

	"github.com/belay/belay/internal/base/seal"
	"github.com/belay/belay/internal/store/bucket"
)

const contentDir = "content"

func contentFormat() seal.Format { return formatOf(contentDir) }

// Content is a text in parts, which revisions share.
type Content []Part

// Part is one file of content. Its name is drawn at random, since a digest in clear would let a weak secret be guessed.
type Part struct {
	Digest string `json:"digest"`
	File   string `json:"file"`
}

func (c Content) files() []string {
	files := make([]string, len(c))
	for i, part := range c {
		files[i] = part.File
	}
	return files
}

// Content puts a text together. If a part is damaged or gone, the error matches seal.ErrDamaged.
func (r Revisions) Content(ctx context.Context, content Content) ([]byte, error) {
	pieces := make([][]byte, len(content))
	var reads errgroup.Group
	reads.SetLimit(parallelReads)
	for i, part := range content {
		reads.Go(func() (err error) {
			pieces[i], err = r.unseal(ctx, r.contentKey(part.File), contentFormat())
			if err == nil && digestOf(pieces[i]) != part.Digest {
				return fmt.Errorf("%w: %s has other content", seal.ErrDamaged, r.contentKey(part.File))
			}
			return err
		})
	}
	if err := reads.Wait(); err != nil {
		return nil, err
	}
	return bytes.Join(pieces, nil), nil
}

// WriteContent stores a text, but for the parts that earlier content has.
func (w *RevisionWriter) WriteContent(ctx context.Context, key *seal.Key, text []byte, earlier Content) (Content, error) {
	stored := map[string]string{}
	for _, part := range earlier {
		stored[part.Digest] = part.File
	}

	pieces := cut(text)
	content := make(Content, len(pieces))
	var writes errgroup.Group
	writes.SetLimit(parallelReads)
	for i, piece := range pieces {
		writes.Go(func() (err error) {
			content[i].Digest = digestOf(piece)
			content[i].File, err = w.writePart(ctx, key, piece, stored[content[i].Digest])
			return err
		})
	}
	return content, writes.Wait()
}

// writePart checks a file before it shares it, or damage would pass from one revision to all that follow.
func (w *RevisionWriter) writePart(ctx context.Context, key *seal.Key, piece []byte, shared string) (file string, _ error) {
	if shared != "" {
		sealed, err := w.bucket.Read(ctx, w.contentKey(shared))
		if err != nil && !errors.Is(err, bucket.ErrNotFound) {
			return "", err
		}
		if seal.Verify(sealed, contentFormat()) == nil {
			return shared, nil
		}
	}

	sealed, err := seal.Seal(ctx, key, contentFormat(), nil, piece)
	if err != nil {
		return "", err
	}
	file = strings.ToLower(rand.Text()[:16])
	return file, w.bucket.Write(ctx, w.contentKey(file), sealed)
}

// cut goes by the content, so that an edit leaves the other pieces as they were. They have about 32 KiB, or in a long text
// so much more that there are fewer than a hundred.
func cut(text []byte) [][]byte {
	const polynomial = chunker.Pol(0x3DA3358B4DC173) // Any that is irreducible will do.
	size := max(15, bits.Len(uint(len(text)))-6)
	splitter := chunker.NewBase(polynomial, chunker.WithBaseAverageBits(size), chunker.WithBaseBoundaries(1<<size/4, 1<<size*4))

	var pieces [][]byte
	for len(text) > 0 {
		end := splitter.NextSplitPoint(text)
		if end < 0 {
			end = len(text)
		}
		pieces = append(pieces, text[:end])
		text = text[end:]
	}
	return pieces
}

func digestOf(piece []byte) string {
	sum := sha256.Sum256(piece)
	return hex.EncodeToString(sum[:])
}
