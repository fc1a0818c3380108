package cloud

import (
	"maps"
	"slices"
	"strings"

	"github.com/belay/belay/internal/model/checkpoint"
)

// Account is what one provider has found of the resources that a stack has made with it. Nothing else shows whether its
// credentials lead to the right account.
type Account struct{ Found, Gone int }

// IsProved reports whether the provider is to be believed about what is gone.
func (a Account) IsProved() bool { return a.Found > 0 }

// IsWrong reports whether it finds none of several. One that had a single resource has proved nothing either way.
func (a Account) IsWrong() bool { return a.Found == 0 && a.Gone > 1 }

// Accounts holds them by the providers' URNs.
type Accounts map[string]Account

// AccountsOf takes a state of which each resource has been read, and the entries that were found gone.
func AccountsOf(state *checkpoint.State, gone []checkpoint.Entry) Accounts {
	isGone := map[string]bool{}
	for _, e := range gone {
		isGone[e.Key()] = true
	}

	accounts := Accounts{}
	for _, e := range checkpoint.Select(state, checkpoint.Entry.IsInCloud) {
		account := accounts[e.ProviderURN()]
		switch {
		case isGone[e.Key()]:
			account.Gone++
		case !e.PendingReplacement && e.ViewOf == "": // The engine asks nobody about those.
			account.Found++
		}
		accounts[e.ProviderURN()] = account
	}
	return accounts
}

// Wrong returns the URNs of the providers whose account is.
func (a Accounts) Wrong() []string {
	return slices.DeleteFunc(slices.Sorted(maps.Keys(a)), func(provider string) bool { return !a[provider].IsWrong() })
}

// ProviderName words a provider's URN, as in "the aws provider default_7_0_0".
func ProviderName(urn string) string {
	name := checkpoint.NameOf(urn)
	token := strings.TrimSuffix(urn, "::"+name)
	return "the " + token[strings.LastIndex(token, ":")+1:] + " provider " + name
}
