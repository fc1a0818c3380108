package secrets_test

import (
	"errors"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/belay/belay/internal/base/fault"
	"github.com/belay/belay/internal/store/secrets"
)

// piped gives a passphrase once, as a pipe does.
func piped(passphrase string) *secrets.Keyring {
	return &secrets.Keyring{Passphrase: func(bool) (given string, _ error) {
		given, passphrase = passphrase, ""
		return given, nil
	}}
}

func TestAPreparedKeyIsANewKeyOfThePassphrase(t *testing.T) {
	keyring := piped("right")
	keyring.Prepare(t.Context())
	first, err := keyring.Create(t.Context(), "")
	require.NoError(t, err)
	second, err := keyring.Create(t.Context(), "")
	require.NoError(t, err)
	require.NotEqual(t, first.Derived, second.Derived, "a prepared key is handed out once")

	other := piped("right")
	other.Prepare(t.Context())
	opened, err := other.Open(t.Context(), first.Provider)
	require.NoError(t, err)
	require.Equal(t, first.Derived, opened.Derived)
	opened, err = other.Open(t.Context(), second.Provider)
	require.NoError(t, err)
	require.Equal(t, second.Derived, opened.Derived)

	_, err = piped("wrong").Open(t.Context(), first.Provider)
	require.True(t, fault.Is(err, fault.Passphrase), err)
}

func TestAnEmptyPassphrasePreparesNoKey(t *testing.T) {
	refusal := errors.New("none is set")
	keyring := &secrets.Keyring{Passphrase: func(create bool) (string, error) {
		if create {
			return "", refusal
		}
		return "", nil
	}}
	keyring.Prepare(t.Context())
	_, err := keyring.Create(t.Context(), "")
	require.ErrorIs(t, err, refusal)
}
