//go:build !race

package ledger_test

import (
	"bytes"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestABaselineWithADamagedHeaderMendsItself(t *testing.T) {
	const key = "belay/sample/dev/baseline"
	s, ctx := openSample(t), t.Context()
	saved, _, err := s.Snapshot(ctx, "3")
	require.NoError(t, err)
	require.NoError(t, s.state.Write(ctx, saved))

	sealed, err := s.state.Bucket.Read(ctx, key)
	require.NoError(t, err)
	require.NoError(t, s.state.Bucket.Write(ctx, key, bytes.Replace(sealed, []byte(`"salt":"v1`), []byte(`"salt":"w1`), 1)))

	records, err := s.Load(ctx)
	require.NoError(t, err)
	require.True(t, records.BaselineLost)
}
