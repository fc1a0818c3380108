package override_test

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/belay/belay/internal/model/object"
	ot "github.com/belay/belay/internal/model/object/objecttest"
	"github.com/belay/belay/internal/model/override"
)

func TestAPromotionSetsWhatItCanAndChecksTheRest(t *testing.T) {
	promotion := override.Promotion{From: "staging", Withheld: []string{"private"}, Images: override.Seen{
		"shop": {"shop:2"}, "redis": {"redis:6", "redis:7"}, "private": {"private:2"},
	}}
	require.Equal(t, map[string]string{"shop": "shop:2"}, promotion.Settable())

	for images, refusal := range map[string]string{
		"shop:2 redis:7 own:1": "",
		"shop:2 redis:5":       "redis:5",
		"shop:2 private:1":     "private:1",
		"own:1":                "nothing that is to be deployed",
	} {
		var pods []*object.Object
		for image := range strings.FieldsSeq(images) {
			pods = append(pods, ot.Parse(t, `{apiVersion: v1, kind: Pod, spec: {containers: [{name: a, image: "`+image+`"}]}}`))
		}
		require.NoError(t, override.Promotion{}.Check(pods, nil))
		if refusal == "" {
			require.NoError(t, promotion.Check(pods, nil))
		} else {
			require.ErrorContains(t, promotion.Check(pods, nil), refusal)
		}
		if refusal == "redis:5" {
			require.NoError(t, promotion.Check(pods, []string{"docker.io/library/redis"}), "--image has the last word")
		}
	}
}

func TestAnImageThatIsNotThereGetsASuggestion(t *testing.T) {
	seen := override.Seen{"shop": {"shop:2"}}
	require.Contains(t, seen.Instead("shpo"), `did you mean "shop"`)
	require.Contains(t, seen.Instead("postgres"), "- shop")
	require.Equal(t, ", nor any other", override.Seen{}.Instead("shop"))
}

func TestAnImageUnderAnotherNameIsPromotedByThatOfTheFiles(t *testing.T) {
	promotion := override.Promotion{From: "staging"}
	promotion.Add(override.Seen{"example.com/shop": {"example.com/shop:2"}}, nil, map[string]string{"shop": "example.com/shop:2"})
	promotion.Add(override.Seen{"worker": {"worker:1"}}, nil, map[string]string{"shop": "elsewhere/shop:1"})
	require.Equal(t, "example.com/shop:2", promotion.Settable()["shop"])

	unset := ot.Parse(t, "{apiVersion: v1, kind: Pod, spec: {containers: [{name: a, image: shop}]}}")
	require.ErrorContains(t, promotion.Check([]*object.Object{unset}, nil), "does not run these")
}
