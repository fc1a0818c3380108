package service

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/belay/belay/internal/https"
	"github.com/belay/belay/internal/https/httpstest"
	"github.com/belay/belay/internal/state"
)

func TestTheTokenFollowsNoRedirectOutOfTLS(t *testing.T) {
	_, err := Connect(t.Context(), httpstest.Downgrading(t).URL, state.Name{Project: "p", Stack: "s"}, Login{Token: "dummy"})
	require.ErrorContains(t, err, https.ErrDowngrade.Error())
}
