package observe

import (
	"context"

	authorization "k8s.io/api/authorization/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/belay/belay/internal/cluster"
	"github.com/belay/belay/internal/model/object"
)

// mayPatch asks whether a service account may patch or update an object. To ask takes a permission of its own.
func mayPatch(ctx context.Context, c *cluster.Client, account, ref object.Ref) (bool, error) {
	for _, verb := range []string{"patch", "update"} {
		question := authorization.SubjectAccessReviewSpec{
			User:   "system:serviceaccount:" + account.Namespace + ":" + account.Name,
			Groups: []string{"system:authenticated", "system:serviceaccounts", "system:serviceaccounts:" + account.Namespace},
			ResourceAttributes: &authorization.ResourceAttributes{
				Verb: verb, Group: ref.Group, Resource: c.API().Kinds[ref.GroupKind()].Resource, Namespace: ref.Namespace, Name: ref.Name,
			},
		}
		if allowed, err := review(ctx, c, question); allowed || err != nil {
			return allowed, err
		}
	}
	return false, nil
}

// review asks within the namespace where it can, which that one's admins may do.
func review(ctx context.Context, c *cluster.Client, question authorization.SubjectAccessReviewSpec) (bool, error) {
	reviews := c.Typed.AuthorizationV1()
	namespace := question.ResourceAttributes.Namespace
	if namespace == "" {
		review := &authorization.SubjectAccessReview{Spec: question}
		answer, err := reviews.SubjectAccessReviews().Create(ctx, review, metav1.CreateOptions{})
		return err == nil && answer.Status.Allowed, err
	}

	local := &authorization.LocalSubjectAccessReview{ObjectMeta: metav1.ObjectMeta{Namespace: namespace}, Spec: question}
	answer, err := reviews.LocalSubjectAccessReviews(namespace).Create(ctx, local, metav1.CreateOptions{})
	return err == nil && answer.Status.Allowed, err
}
