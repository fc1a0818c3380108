package service

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/belay/belay/internal/base/https"
	"github.com/belay/belay/internal/base/https/httpstest"
	"github.com/belay/belay/internal/model/checkpoint"
)

func TestTheTokenFollowsNoRedirectOutOfTLS(t *testing.T) {
	_, err := Connect(t.Context(), httpstest.Downgrading(t).URL, checkpoint.Name{Project: "p", Stack: "s"}, Login{Token: "dummy"})
	require.ErrorContains(t, err, https.ErrDowngrade.Error())
}
