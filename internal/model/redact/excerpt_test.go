package redact

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestAnExcerptCutsNoSecretInHalf(t *testing.T) {
	const key = "-----BEGIN KEY-----\nfirst-half\nsecond-half\n-----END KEY-----"
	for padding := excerptWidth - 20; padding < excerptWidth+5; padding++ {
		log := strings.Repeat("old\n", 40) + "second-half\r\n" + strings.Repeat("x", padding) + " unknown-secret known-secret\n"
		lines := Excerpt(log, []string{key, "known-secret"})

		require.Len(t, lines, ExcerptLines)
		require.NotRegexp(t, `half|known|\r`, strings.Join(lines, "\n"))
	}
}
