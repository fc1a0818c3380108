package preflight

import (
	"context"
	"maps"
	"slices"
	"strings"
	"sync"

	"golang.org/x/sync/errgroup"
	authorization "k8s.io/api/authorization/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/belay/belay/internal/kube"
	"github.com/belay/belay/internal/text"
	"github.com/belay/belay/orchestrator/result"
)

// Permissions asks the cluster whether the account has each permission, and lists all that are missing.
// It passes over kinds that are not served yet.
func Permissions(ctx context.Context, client *kube.Client, needs []kube.Need) error {
	if len(needs) == 0 {
		return nil
	}
	if admin, err := allowed(ctx, client, authorization.ResourceAttributes{Verb: "*", Group: "*", Resource: "*"}); admin || err != nil {
		return err
	}
	names := map[authorization.ResourceAttributes][]string{}
	for _, need := range needs {
		if kind, ok := client.API().Kinds[need.Ref.GroupKind()]; ok {
			key := authorization.ResourceAttributes{Verb: need.Verb, Group: kind.Group, Resource: kind.Resource, Namespace: need.Ref.Namespace}
			if need.Ref.IsNamespace() && need.Verb != "list" && need.Verb != "watch" {
				key.Namespace = need.Ref.Name // That is how the API server asks about a request on a Namespace.
			}
			names[key] = append(names[key], need.Ref.Name)
		}
	}
	var mu sync.Mutex
	missing := map[string][]string{}
	var asks errgroup.Group
	asks.SetLimit(kube.Workers)
	for key, names := range names {
		asks.Go(func() error {
			ok, err := allowedOnAll(ctx, client, key, names)
			if !ok {
				what := strings.TrimSuffix(key.Resource+"."+key.Group, ".")
				if key.Namespace != "" {
					what += " in the namespace " + key.Namespace
				}
				mu.Lock()
				defer mu.Unlock()
				missing[what] = append(missing[what], key.Verb)
			}
			return err
		})
	}
	if err := asks.Wait(); err != nil || len(missing) == 0 {
		return err
	}
	var lines []string
	for _, what := range slices.Sorted(maps.Keys(missing)) {
		slices.Sort(missing[what])
		lines = append(lines, strings.Join(missing[what], ", ")+" on "+what)
	}
	return result.Errorf(result.ReasonPermissions, "the account lacks permissions that this run needs:%s", text.Bullets(lines))
}

// allowedOnAll asks name by name if it must, since a role may list resourceNames.
func allowedOnAll(ctx context.Context, client *kube.Client, key authorization.ResourceAttributes, names []string) (bool, error) {
	if ok, err := allowed(ctx, client, key); ok || err != nil || key.Verb == "list" || key.Verb == "watch" {
		return ok, err
	}
	for _, key.Name = range names {
		if ok, err := allowed(ctx, client, key); !ok {
			return false, err
		}
	}
	return true, nil
}

func allowed(ctx context.Context, client *kube.Client, attributes authorization.ResourceAttributes) (bool, error) {
	review, err := client.Typed.AuthorizationV1().SelfSubjectAccessReviews().Create(ctx,
		&authorization.SelfSubjectAccessReview{Spec: authorization.SelfSubjectAccessReviewSpec{ResourceAttributes: &attributes}}, metav1.CreateOptions{})
	if err != nil {
		return false, client.Explain(err)
	}
	return review.Status.Allowed, nil
}
