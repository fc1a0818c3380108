package checkpoint

import (
	"bytes"
	"encoding/json"
	"fmt"
	"maps"
	"slices"

	"github.com/belay/belay/internal/base/seal"
)

// JournalVersion is that of the engine's journal which belay can replay.
const JournalVersion = 1

// JournalKind says what a JournalEntry is. The values are the engine's.
type JournalKind int

// The kinds that belay can replay.
const (
	// StepBegun comes before a provider is called, and the engine waits for its answer.
	StepBegun JournalKind = iota
	StepSucceeded
	StepFailed
	StepRefreshed
	OutputsRegistered
	BaseReplaced
	KeyChosen
	BaseRebuilt
	ExtensionAdded
	SnippetsSet
)

// JournalEntry is what the engine sends before and after each step. It names a resource of the base state by its index, which
// is "old", and one that the update has recorded by the ID of that operation, which is "new".
type JournalEntry struct {
	Version     int         `json:"version"`
	Kind        JournalKind `json:"kind"`
	SequenceID  int64       `json:"sequenceID"`
	OperationID int64       `json:"operationID"`

	RemoveOld             *int64 `json:"removeOld,omitempty"`
	RemoveNew             *int64 `json:"removeNew,omitempty"`
	DeleteOld             *int64 `json:"deleteOld,omitempty"`
	DeleteNew             *int64 `json:"deleteNew,omitempty"`
	PendingReplacementOld *int64 `json:"pendingReplacementOld,omitempty"`
	PendingReplacementNew *int64 `json:"pendingReplacementNew,omitempty"`

	State     *Entry     `json:"state,omitempty"`
	Operation *Operation `json:"operation,omitempty"`
	IsRefresh bool       `json:"isRefresh,omitempty"`

	SecretsProvider    *seal.Provider  `json:"secretsProvider,omitempty"`
	NewSnapshot        json.RawMessage `json:"newSnapshot,omitempty"`
	Snippets           json.RawMessage `json:"snippets,omitempty"`
	ExtensionRef       string          `json:"extensionRef,omitempty"`
	Extension          json.RawMessage `json:"extension,omitempty"`
	RequiresByteString bool            `json:"requiresByteString,omitempty"`
}

// ParseJournalEntry refuses what a later engine has added, since to pass over that would give a wrong state. What is inside a
// resource is kept as it comes.
func ParseJournalEntry(data []byte) (JournalEntry, error) {
	var entry JournalEntry
	if decodeStrictly(data, &entry) != nil {
		if err := decodeStrictly(withoutZeros(data), &entry); err != nil {
			return entry, err
		}
	}

	switch {
	case entry.Version != JournalVersion:
		return entry, fmt.Errorf("it has the version %d", entry.Version)
	case entry.Kind < StepBegun, entry.Kind > SnippetsSet:
		return entry, fmt.Errorf("it is of the kind %d", entry.Kind)
	case entry.Operation != nil && !slices.Contains(operationTypes(), entry.Operation.Type):
		return entry, fmt.Errorf("it begins an operation of the type %q", entry.Operation.Type)
	default:
		return entry, nil
	}
}

// The types of an Operation.
const (
	OpCreating  = "creating"
	OpUpdating  = "updating"
	OpDeleting  = "deleting"
	OpReading   = "reading"
	OpImporting = "importing"
)

func operationTypes() []string {
	return []string{OpCreating, OpUpdating, OpDeleting, OpReading, OpImporting}
}

func decodeStrictly(data []byte, into any) error {
	decoder := json.NewDecoder(bytes.NewReader(data))
	decoder.DisallowUnknownFields()
	return decoder.Decode(into)
}

// withoutZeros takes out the fields that say nothing, known or not.
func withoutZeros(data []byte) []byte {
	var given fields
	if json.Unmarshal(data, &given) != nil {
		return data
	}
	maps.DeleteFunc(given, func(_ string, value json.RawMessage) bool {
		return slices.Contains([]string{"null", "false", `""`, "[]", "{}"}, string(value))
	})
	return mustJSON(given)
}
