package proof

import (
	"context"
	"maps"
	"slices"
	"strings"
	"sync"

	"golang.org/x/sync/errgroup"
	authorization "k8s.io/api/authorization/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/belay/belay/internal/base/fault"
	"github.com/belay/belay/internal/base/text"
	"github.com/belay/belay/internal/cluster"
)

// Permissions asks the cluster whether the account has each permission, and lists all that are missing.
// It passes over kinds that are not served yet.
func Permissions(ctx context.Context, client *cluster.Client, needs []cluster.Need) error {
	missing, err := lacking(ctx, client, needs)
	if err != nil || len(missing) == 0 {
		return err
	}
	return fault.New(fault.Permissions, "the account lacks permissions that this run needs:%s", text.Bullets(missing))
}

// lacking words the permissions that the account does not have, with one line for each resource.
func lacking(ctx context.Context, client *cluster.Client, needs []cluster.Need) ([]string, error) {
	if len(needs) == 0 {
		return nil, nil
	}
	everything := authorization.ResourceAttributes{Verb: "*", Group: "*", Resource: "*"}
	if admin, err := allowed(ctx, client, everything); admin || err != nil {
		return nil, err
	}

	var mu sync.Mutex
	missing := map[string][]string{}
	var asks errgroup.Group
	asks.SetLimit(cluster.Workers)
	for question, names := range questions(client.API(), needs) {
		asks.Go(func() error {
			ok, err := allowedOnAll(ctx, client, question, names)
			if !ok {
				mu.Lock()
				defer mu.Unlock()
				missing[subject(question)] = append(missing[subject(question)], question.Verb)
			}
			return err
		})
	}
	if err := asks.Wait(); err != nil {
		return nil, err
	}

	var lines []string
	for _, what := range slices.Sorted(maps.Keys(missing)) {
		slices.Sort(missing[what])
		lines = append(lines, strings.Join(missing[what], ", ")+" on "+what)
	}
	return lines, nil
}

// questions gathers the names of the objects that each permission is needed on.
func questions(api *cluster.API, needs []cluster.Need) map[authorization.ResourceAttributes][]string {
	names := map[authorization.ResourceAttributes][]string{}
	for _, need := range needs {
		kind, served := api.Kinds[need.Ref.GroupKind()]
		if !served {
			continue
		}

		question := authorization.ResourceAttributes{Verb: need.Verb, Group: kind.Group, Resource: kind.Resource}
		if kind.Namespaced {
			question.Namespace = need.Ref.Namespace
		}
		if need.Ref.IsNamespace() && !isOfCollection(need.Verb) {
			question.Namespace = need.Ref.Name // That is how the API server asks about a request on a Namespace.
		}
		names[question] = append(names[question], need.Ref.Name)
	}
	return names
}

func isOfCollection(verb string) bool { return verb == "list" || verb == "watch" }

func subject(question authorization.ResourceAttributes) string {
	what := strings.TrimSuffix(question.Resource+"."+question.Group, ".")
	if question.Namespace != "" {
		what += " in the namespace " + question.Namespace
	}
	return what
}

// allowedOnAll asks name by name if it must, since a role may list resourceNames.
func allowedOnAll(
	ctx context.Context, client *cluster.Client, key authorization.ResourceAttributes, names []string,
) (bool, error) {
	onAny, err := allowed(ctx, client, key)
	if err != nil {
		return false, err
	}
	if onAny || isOfCollection(key.Verb) {
		return onAny, nil
	}
	for _, key.Name = range names {
		if ok, err := allowed(ctx, client, key); !ok {
			return false, err
		}
	}
	return true, nil
}

func allowed(ctx context.Context, client *cluster.Client, attributes authorization.ResourceAttributes) (bool, error) {
	review := &authorization.SelfSubjectAccessReview{}
	review.Spec.ResourceAttributes = &attributes
	review, err := client.Typed.AuthorizationV1().SelfSubjectAccessReviews().Create(ctx, review, metav1.CreateOptions{})
	if err != nil {
		return false, client.Explain(err)
	}
	return review.Status.Allowed, nil
}
