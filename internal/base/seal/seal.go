package seal

import (
	"bytes"
	"compress/gzip"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"io"

	"github.com/belay/belay/internal/base/fault"
)

// Format names a stored format and its version.
type Format struct {
	Name    string `json:"format"`
	Version int    `json:"version"`
}

// ErrDamaged matches the error of a file that is cut short, altered, or of another format.
var ErrDamaged = errors.New("it is damaged")

// Check refuses what was stored in another format, or by a later release. The latter is no damage.
func (f Format) Check(stored Format) error {
	switch {
	case stored.Name != f.Name || stored.Version < 1:
		return fmt.Errorf("%w, or not a %s", ErrDamaged, f.Name)
	case stored.Version > f.Version:
		return fmt.Errorf("it is a %s of version %d, and this belay reads up to version %d; use a later belay",
			f.Name, stored.Version, f.Version)
	default:
		return nil
	}
}

// header is the first line of a sealed file. The second is the payload: gzipped, then encrypted.
// The header carries the key's provider, so that the file opens when the state is lost.
type header struct {
	Format
	Secrets Provider        `json:"secrets"`
	SHA256  string          `json:"sha256"`
	Meta    json.RawMessage `json:"meta,omitempty"`
}

// Seal compresses, encrypts and checksums payload. meta stays readable without the key.
func Seal(ctx context.Context, key *Key, format Format, meta any, payload []byte) ([]byte, error) {
	var packed bytes.Buffer
	zip, _ := gzip.NewWriterLevel(&packed, gzip.BestSpeed) // Only a bad level is an error.
	_, writeErr := zip.Write(payload)
	closeErr := zip.Close()
	body, encryptErr := key.EncryptValue(ctx, packed.String())
	h := header{Format: format, Secrets: key.Provider, SHA256: checksum([]byte(body))}
	var metaErr error
	if meta != nil {
		h.Meta, metaErr = json.Marshal(meta)
	}
	line, headerErr := json.Marshal(h)
	return append(append(line, '\n'), body...), errors.Join(writeErr, closeErr, encryptErr, metaErr, headerErr)
}

// Reseal returns a sealed file with the same header under another key, and with a new payload.
func Reseal(ctx context.Context, key *Key, sealed, payload []byte) ([]byte, error) {
	h, _, _ := split(sealed, Format{}) // It has opened.
	if h.Meta == nil {
		return Seal(ctx, key, h.Format, nil, payload)
	}
	return Seal(ctx, key, h.Format, h.Meta, payload)
}

// ReadMeta reads the meta of a sealed file, of which it needs only the first line.
func ReadMeta(sealed []byte, format Format, meta any) error {
	h, _, err := split(sealed, format)
	if err != nil {
		return err
	}
	if err := json.Unmarshal(h.Meta, meta); err != nil {
		return fmt.Errorf("%w: %w", ErrDamaged, err)
	}
	return nil
}

// VersionOf returns the version of the format of a sealed file that has opened.
func VersionOf(sealed []byte) int {
	h, _, _ := split(sealed, Format{}) // The header comes back whatever its format.
	return h.Version
}

// ProviderOf returns the key that a sealed file names.
func ProviderOf(sealed []byte, format Format) (Provider, error) {
	h, _, err := split(sealed, format)
	return h.Secrets, err
}

// Verify checks that a sealed file is whole. It needs no key.
func Verify(sealed []byte, format Format) error {
	h, body, err := split(sealed, format)
	if err != nil {
		return err
	}
	if checksum(body) != h.SHA256 {
		return fmt.Errorf("%w: the checksum does not match", ErrDamaged)
	}
	return nil
}

// Open checks and decrypts what Seal made.
func Open(ctx context.Context, keyring Keyring, sealed []byte, format Format) ([]byte, error) {
	if err := Verify(sealed, format); err != nil {
		return nil, err
	}

	h, body, _ := split(sealed, format) // It has been verified.
	key, err := keyring.Open(ctx, h.Secrets)
	if err != nil {
		return nil, err
	}
	packed, err := key.DecryptValue(ctx, string(body))
	if fault.Is(err, fault.Backend) {
		return nil, err // A service that does not answer says nothing of the file.
	}
	if err != nil {
		return nil, fmt.Errorf("%w: it does not decrypt: %w", ErrDamaged, err)
	}

	zip, err := gzip.NewReader(bytes.NewReader([]byte(packed)))
	if err != nil {
		return nil, err
	}
	return io.ReadAll(zip)
}

func split(sealed []byte, format Format) (header, []byte, error) {
	line, body, _ := bytes.Cut(sealed, []byte("\n"))
	var h header
	if json.Unmarshal(line, &h) != nil {
		return h, nil, fmt.Errorf("%w, or not a %s", ErrDamaged, format.Name)
	}
	return h, bytes.TrimSpace(body), format.Check(h.Format)
}

func checksum(data []byte) string {
	sum := sha256.Sum256(data)
	return hex.EncodeToString(sum[:])
}
