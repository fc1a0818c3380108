package cluster

import (
	"context"
	"slices"

	authentication "k8s.io/api/authentication/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/belay/belay/internal/model/object"
)

// EachMetadata calls visit for every object of a kind, in one namespace or in all. It reads only their metadata, and
// holds one page at a time.
func (c *Client) EachMetadata(
	ctx context.Context, kind Kind, namespace, labels string, visit func(object.Ref, metav1.Object),
) error {
	options := metav1.ListOptions{Limit: pageSize, LabelSelector: labels}
	for {
		page, err := c.metadata.Resource(kind.resource("")).Namespace(namespace).List(ctx, options)
		if err != nil {
			return err
		}
		for i := range page.Items {
			item := &page.Items[i]
			visit(object.Ref{Group: kind.Group, Kind: kind.Kind, Namespace: item.Namespace, Name: item.Name}, item)
		}

		options.Continue = page.Continue
		if options.Continue == "" {
			return nil
		}
	}
}

// Browsable reports whether a kind has objects that anyone declares, and can be listed.
func (k Kind) Browsable() bool {
	isRecord := slices.Contains([]string{"Event", "ComponentStatus"}, k.Kind) || k.Group == "metrics.k8s.io"
	return k.Listable && !isRecord
}

// Self returns the account's name and UID, as the cluster knows them.
func (c *Client) Self(ctx context.Context) (name, uid string, err error) {
	reviews := c.Typed.AuthenticationV1().SelfSubjectReviews()
	review, err := reviews.Create(ctx, &authentication.SelfSubjectReview{}, metav1.CreateOptions{})
	if err != nil {
		return "", "", err
	}
	return review.Status.UserInfo.Username, review.Status.UserInfo.UID, nil
}
