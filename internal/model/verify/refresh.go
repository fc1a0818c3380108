package verify

import (
	"fmt"
	"slices"
	"strings"

	"github.com/belay/belay/internal/base/fault"
	"github.com/belay/belay/internal/base/text"
	"github.com/belay/belay/internal/model/inventory"
	"github.com/belay/belay/internal/model/object"
	"github.com/belay/belay/internal/model/policy"
)

// Drop is an entry that a refresh removed.
type Drop struct {
	Ref object.Ref
	// Presence is what belay itself has found of anything with the name. Detail says why that is unknown.
	Presence inventory.Presence
	Detail   string
	// Unwitnessed is set if belay has no way to ask about such a resource, and its provider has not proved its account.
	Unwitnessed bool
	// Expected marks an object that goes without anyone's fault, such as a Job that deletes itself.
	Expected bool
}

// Refresh is everything that the judgement of a refresh rests on.
type Refresh struct {
	Drops []Drop
	// Rebound is the number of entries that now record another UID.
	Rebound int
	// WrongAccounts names the other clouds' providers that have found none of their resources.
	WrongAccounts []string
	// Doubt is why the cluster, asked again, did not prove to be the same one. It is empty if it did.
	Doubt     string
	MaxShrink int
	// Explicit is set when MaxShrink was given for this run, which is what lets Unwitnessed drops through.
	Explicit bool
}

// JudgeRefresh returns nil if the refreshed state may be kept.
func JudgeRefresh(r Refresh) *policy.Violation {
	if len(r.Drops) == 0 && r.Rebound == 0 {
		return nil
	}
	if r.Doubt != "" {
		return &policy.Violation{Reason: fault.Unconfirmed, Message: fmt.Sprintf(
			"the refresh dropped or rebound %s, and the cluster then failed to prove itself: %s",
			text.Count(len(r.Drops)+r.Rebound, "entry"), r.Doubt)}
	}

	var doubts []string
	var counted, unwitnessed []object.Ref
	for _, d := range r.Drops {
		switch {
		case d.Unwitnessed:
			unwitnessed = append(unwitnessed, d.Ref)
			counted = append(counted, d.Ref)
		case d.Presence == inventory.Unknown:
			doubts = append(doubts, d.Ref.String()+" could not be checked: "+d.Detail)
		case !d.Presence.IsGone():
			doubts = append(doubts, d.Ref.String()+" exists")
		case !d.Expected:
			counted = append(counted, d.Ref)
		}
	}

	switch {
	case len(doubts) > 0:
		return &policy.Violation{Reason: fault.Unconfirmed, Message: fmt.Sprintf(
			"the refresh dropped %s that belay could not confirm as gone:%s", text.Count(len(doubts), "entry"), text.Bullets(doubts))}
	case len(r.WrongAccounts) > 0 && !r.Explicit:
		return &policy.Violation{Reason: fault.Unconfirmed, Needed: len(counted), Message: fmt.Sprintf(
			"%s finds none of its resources, so its credentials or settings may lead to another account:%s",
			strings.Join(r.WrongAccounts, " and "), text.Bullets(unwitnessed))}
	case len(unwitnessed) > 0 && !r.Explicit:
		return &policy.Violation{Reason: fault.Unconfirmed, Needed: len(counted), Message: fmt.Sprintf(
			"the refresh dropped %s that belay has no way to check:%s",
			text.Count(len(unwitnessed), "resource"), text.Bullets(unwitnessed))}
	case len(counted) > r.MaxShrink:
		return &policy.Violation{Reason: fault.MaxShrink, Needed: len(counted), Message: fmt.Sprintf(
			"%s lost %s, and maxShrink allows %d:%s",
			placeOf(counted), text.Count(len(counted), "object"), r.MaxShrink, text.Bullets(counted))}
	default:
		return nil
	}
}

func placeOf(lost []object.Ref) string {
	if slices.ContainsFunc(lost, object.Ref.IsCloud) {
		return "the stack has"
	}
	return "the cluster has"
}
