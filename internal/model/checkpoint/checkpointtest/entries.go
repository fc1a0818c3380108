// Package checkpointtest makes states and their entries for tests.
package checkpointtest

import (
	"encoding/json"

	"github.com/belay/belay/internal/base/seal/sealtest"
	"github.com/belay/belay/internal/model/checkpoint"
	"github.com/belay/belay/internal/model/object"
)

// Keyring has the key of the states that New makes.
const Keyring = sealtest.Keyring("stack")

// Name is that of the stack under test.
func Name() checkpoint.Name { return checkpoint.Name{Project: "shop", Stack: "dev"} }

// New returns the state of that stack, with the entries on the pinned provider.
func New(entries ...checkpoint.Entry) *checkpoint.State {
	return checkpoint.New(Name(), Keyring.Key().Provider).With(entries...).Pin(Name())
}

// Entry returns that of an object or release. Each option, such as "protect", is a field that is set to true.
func Entry(ref object.Ref, uid string, options ...string) checkpoint.Entry {
	token := object.TypeToken(ref, "v1")
	fields := map[string]any{"urn": Name().URN(token, ref.ID()), "type": token, "id": ref.ID(), "custom": true,
		"outputs": map[string]any{"metadata": map[string]any{"uid": uid}}}
	for _, option := range options {
		fields[option] = true
	}
	return parse(fields)
}

// Cloud returns the entry of a bucket in another cloud.
func Cloud(name, id string) checkpoint.Entry {
	const token = "aws:s3/bucket:Bucket"
	return parse(map[string]any{"urn": Name().URN(token, name), "type": token, "id": id, "custom": true})
}

// With returns e with a top-level field set to a value, which is in JSON.
func With(e checkpoint.Entry, field, value string) checkpoint.Entry {
	var fields map[string]json.RawMessage
	convert(e, &fields)
	fields[field] = json.RawMessage(value)
	return parse(fields)
}

// ByRef returns the entries as an inventory holds them.
func ByRef(entries ...checkpoint.Entry) map[object.Ref]checkpoint.Entry {
	return (&checkpoint.State{Entries: entries}).Resources()
}

func parse(fields any) checkpoint.Entry {
	var e checkpoint.Entry
	convert(fields, &e)
	return e
}

func convert(from, to any) {
	data, err := json.Marshal(from)
	if err == nil {
		err = json.Unmarshal(data, to)
	}
	if err != nil {
		panic(err)
	}
}
