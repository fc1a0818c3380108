package checkpoint

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"

	"github.com/belay/belay/internal/base/fault"
)

// Parse reads a checkpoint file, and checks that it holds together.
func Parse(data []byte) (*State, error) {
	s := &State{}
	err := read(data, s, reader.file)
	if s.version > featuredVersion {
		return nil, fault.New(fault.NewerState, "the state is of the format version %d, and belay knows none after %d",
			s.version, featuredVersion).WithHint("Upgrade belay.")
	}
	if err != nil {
		return nil, err
	}
	return completed(s)
}

// reader goes through a checkpoint once. A map of raw messages for each level would have the entries scanned at each.
type reader struct {
	*json.Decoder
	state *State
}

// read fills a state from a text that is all of one level.
func read(data []byte, into *State, level func(reader) error) error {
	r := reader{json.NewDecoder(bytes.NewReader(data)), into}
	err := level(r)
	if _, end := r.Token(); err == nil && errors.Is(end, io.EOF) {
		return nil
	}

	if damage := json.Unmarshal(data, &json.RawMessage{}); damage != nil {
		return fmt.Errorf("it is not whole JSON: %w", damage)
	}
	return fmt.Errorf("it is not a Pulumi checkpoint: %w", err)
}

func (r reader) file() error {
	_, err := r.object(map[string]func() error{
		"version":    r.into(&r.state.version),
		"features":   r.into(&r.state.features),
		"checkpoint": r.checkpoint,
	})
	return err
}

func (r reader) checkpoint() (err error) {
	r.state.checkpoint, err = r.object(map[string]func() error{"latest": r.deployment})
	return err
}

func (r reader) deployment() (err error) {
	r.state.latest, err = r.object(map[string]func() error{
		"resources":          r.into(&r.state.Entries),
		"pending_operations": r.into(&r.state.Pending),
		"secrets_providers":  r.into(&r.state.Secrets),
	})
	return err
}

func (r reader) into(value any) func() error {
	return func() error { return r.Decode(value) }
}

// object has each known field of the next value read by its function, and returns the others. For a null it returns nil.
func (r reader) object(known map[string]func() error) (fields, error) {
	start, err := r.Token()
	if err != nil || start == nil {
		return nil, err
	}
	if start != json.Delim('{') {
		return nil, errors.New("one of its levels is not an object")
	}

	others := fields{}
	for r.More() {
		key, err := r.Token()
		if err != nil {
			return nil, err
		}

		name, _ := key.(string)
		if readField := known[name]; readField != nil {
			err = readField()
		} else {
			var value json.RawMessage
			err = r.Decode(&value)
			others[name] = value
		}
		if err != nil {
			return nil, err
		}
	}
	_, err = r.Token()
	return others, err
}

// completed returns a state that has been read, with what follows from its fields.
func completed(s *State) (*State, error) {
	if s.version < plainVersion || s.checkpoint == nil {
		return nil, errors.New("it is not a Pulumi checkpoint of version 3 or later")
	}
	if raw := s.latest["manifest"]; raw != nil {
		var manifest struct{ Version string }
		if err := json.Unmarshal(raw, &manifest); err != nil {
			return nil, fmt.Errorf("it is not a Pulumi checkpoint: %w", err)
		}
		s.Writer = manifest.Version
	}
	takeKeptKey(s)
	return s, s.Verify()
}
