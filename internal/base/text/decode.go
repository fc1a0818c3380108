// Package text reads files as people have them, and words messages about them.
package text

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"strings"
	"unicode/utf8"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// MaxFileSize bounds every input file. The largest public install manifests are a tenth of it.
const MaxFileSize = 64 << 20

// ReadFile returns a file's text as Decode gives it. Its errors do not repeat the path.
func ReadFile(path string) ([]byte, error) {
	data, err := ReadBytes(path)
	if err != nil {
		return nil, err
	}
	return Decode(data)
}

// ReadBytes returns a file as it is, if that is within the limit.
func ReadBytes(path string) ([]byte, error) {
	if info, err := os.Stat(path); err == nil && info.Mode().Type() == fs.ModeNamedPipe {
		return nil, errors.New("it is a named pipe (FIFO), which may never end; only regular files are read")
	}
	return readAny(path)
}

// ReadFileOrPipe is ReadFile for the one file that a command line names.
func ReadFileOrPipe(path string) ([]byte, error) {
	data, err := readAny(path)
	if err != nil {
		return nil, err
	}
	return Decode(data)
}

func readAny(path string) ([]byte, error) {
	f, err := os.Open(path)
	if err != nil {
		return nil, withoutPath(err)
	}
	defer func() { _ = f.Close() }()
	data, err := io.ReadAll(io.LimitReader(f, MaxFileSize+1))
	if err != nil {
		return nil, withoutPath(err)
	}
	if len(data) > MaxFileSize {
		return nil, fmt.Errorf("the file is larger than the limit of %d MiB", MaxFileSize>>20)
	}
	return data, nil
}

func withoutPath(err error) error {
	if pathErr, ok := errors.AsType[*fs.PathError](err); ok {
		return pathErr.Err
	}
	return err
}

// Decode turns UTF-8 or UTF-16 with any byte order mark and line ending into plain UTF-8 with LF.
func Decode(data []byte) ([]byte, error) {
	if bytes.HasPrefix(data, []byte{0xFF, 0xFE}) || bytes.HasPrefix(data, []byte{0xFE, 0xFF}) {
		var err error
		if data, _, err = transform.Bytes(unicode.BOMOverride(transform.Nop), data); err != nil {
			return nil, fmt.Errorf("the file is not valid UTF-16: %w", err)
		}
	}
	if !utf8.Valid(data) || bytes.IndexByte(data, 0) >= 0 {
		for i, line := range bytes.Split(data, []byte("\n")) {
			if !utf8.Valid(line) || bytes.IndexByte(line, 0) >= 0 {
				return nil, &LineError{Line: i + 1, Cause: "the text is neither UTF-8 nor UTF-16 with a byte order mark"}
			}
		}
	}

	// Files that were joined with cat carry a mark at the start of each part.
	lineEnds := strings.NewReplacer("\r\n\uFEFF", "\n", "\n\uFEFF", "\n", "\r\n", "\n", "\r", "\n")
	return []byte(lineEnds.Replace(strings.TrimPrefix(string(data), "\uFEFF"))), nil
}
