package seal_test

import (
	"bytes"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/belay/belay/internal/base/fault"
	"github.com/belay/belay/internal/base/seal"
	"github.com/belay/belay/internal/base/seal/sealtest"
	"github.com/belay/belay/internal/model/object/objecttest"
)

const keyring = sealtest.Keyring("stack")

func format() seal.Format { return seal.Format{Name: "note", Version: 2} }

func sealed(t *testing.T, key *seal.Key, as seal.Format, payload []byte) []byte {
	data, err := seal.Seal(t.Context(), key, as, "in clear", payload)
	require.NoError(t, err)
	return data
}

func TestASealedFileOpensWholeOrNotAtAll(t *testing.T) {
	objecttest.ForSeeds(t, 100, func(t *testing.T, dice objecttest.Dice) {
		payload := make([]byte, dice.IntN(300))
		for i := range payload {
			payload[i] = byte(dice.Uint32())
		}
		file := sealed(t, keyring.Key(), format(), payload)

		opened, err := seal.Open(t.Context(), keyring, file, format())
		require.NoError(t, err)
		require.Equal(t, payload, opened)

		_, err = seal.Open(t.Context(), keyring, file[:dice.IntN(len(file))], format())
		require.ErrorIs(t, err, seal.ErrDamaged, "cut short")

		body := file[bytes.IndexByte(file, '\n'):]
		body[dice.IntN(len(body))] ^= 1 << dice.IntN(8)
		require.ErrorIs(t, seal.Verify(file, format()), seal.ErrDamaged, "with a bit flipped")
	})
}

func TestAResealedFileHasItsHeaderAndOnlyTheNewKey(t *testing.T) {
	next := sealtest.Keyring("next")
	file, err := seal.Reseal(t.Context(), next.Key(), sealed(t, keyring.Key(), format(), []byte("old")), []byte("new"))
	require.NoError(t, err)

	var meta string
	require.NoError(t, seal.ReadMeta(file, format(), &meta))
	opened, err := seal.Open(t.Context(), next, file, format())
	require.NoError(t, err)
	require.Equal(t, []string{"in clear", "new"}, []string{meta, string(opened)})
	_, err = seal.Open(t.Context(), keyring, file, format())
	require.Error(t, err)
}

func TestFormats(t *testing.T) {
	open := func(stored seal.Format) error {
		_, err := seal.Open(t.Context(), keyring, sealed(t, keyring.Key(), stored, nil), format())
		return err
	}

	require.NoError(t, open(seal.Format{Name: "note", Version: 1}))
	require.ErrorIs(t, open(seal.Format{Name: "note"}), seal.ErrDamaged)
	require.ErrorIs(t, open(seal.Format{Name: "plan", Version: 2}), seal.ErrDamaged)

	later := open(seal.Format{Name: "note", Version: 3})
	require.ErrorContains(t, later, "use a later belay")
	require.NotErrorIs(t, later, seal.ErrDamaged)
}

func TestTheMetaNeedsOnlyTheFirstLine(t *testing.T) {
	line, _, _ := bytes.Cut(sealed(t, keyring.Key(), format(), nil), []byte("\n"))

	var meta string
	require.NoError(t, seal.ReadMeta(line, format(), &meta))
	require.Equal(t, "in clear", meta)
	require.ErrorIs(t, seal.ReadMeta(line[:10], format(), &meta), seal.ErrDamaged)
}

func TestAWrongPassphraseIsToldFromDamage(t *testing.T) {
	const other = sealtest.Keyring("other")
	_, err := seal.Open(t.Context(), other, sealed(t, keyring.Key(), format(), nil), format())
	require.True(t, fault.Is(err, fault.Passphrase))
	require.NotErrorIs(t, err, seal.ErrDamaged)

	mislabelled := &seal.Key{Encrypter: other, Provider: keyring.Key().Provider}
	_, err = seal.Open(t.Context(), keyring, sealed(t, mislabelled, format(), nil), format())
	require.ErrorIs(t, err, seal.ErrDamaged)
}

func TestAHeaderNamesItsKeyAndItsVersion(t *testing.T) {
	file := sealed(t, keyring.Key(), seal.Format{Name: "note", Version: 1}, nil)
	require.Equal(t, 1, seal.VersionOf(file))

	provider, err := seal.ProviderOf(file, format())
	require.NoError(t, err)
	require.True(t, provider.Equal(keyring.Key().Provider))
}

func TestProvidersAreEqualWhateverTheirLayout(t *testing.T) {
	salted := seal.Provider{Type: "passphrase", State: []byte(`{"salt":"a"}`)}
	require.True(t, salted.Equal(seal.Provider{Type: "passphrase", State: []byte("{\n  \"salt\": \"a\"\n}")}))
	require.False(t, salted.Equal(seal.Provider{Type: "passphrase", State: []byte(`{"salt":"b"}`)}))
	require.False(t, salted.Equal(seal.Provider{Type: "cloud", State: salted.State}))
}
