package clustertest

import (
	"fmt"
	"net/http"
	"slices"
	"strings"

	authenticationv1 "k8s.io/api/authentication/v1"
	authorizationv1 "k8s.io/api/authorization/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime/schema"
	apirequest "k8s.io/apiserver/pkg/endpoints/request"

	"github.com/belay/belay/internal/model/object"
)

// user is who every client is taken for.
const user = "admin"

// denial is a permission that the user lacks.
type denial struct{ verb, resource string }

// isDenied also serves a review that asks with "*" for everything, of which any denial is a part.
func isDenied(denials []denial, verb, resource string) bool {
	return slices.ContainsFunc(denials, func(d denial) bool { return overlap(d.verb, verb) && overlap(d.resource, resource) })
}

func overlap(a, b string) bool { return a == b || slices.Contains([]string{a, b}, "*") }

func authorize(denials []denial, info *apirequest.RequestInfo) error {
	if !isDenied(denials, info.Verb, info.Resource) {
		return nil
	}
	why := fmt.Errorf("User %q cannot %s resource %q in API group %q", //nolint:staticcheck // The authorizer's own words.
		user, info.Verb, info.Resource, info.APIGroup)
	return apierrors.NewForbidden(schema.GroupResource{Group: info.APIGroup, Resource: info.Resource}, info.Name, why)
}

func reviewAccess(denials []denial, request *http.Request, body []byte) (*http.Response, error) {
	var review authorizationv1.SelfSubjectAccessReview
	if err := decodeInto(request, body, &review); err != nil {
		return nil, err
	}
	asked := review.Spec.ResourceAttributes
	review.Status.Allowed = asked == nil || !isDenied(denials, asked.Verb, asked.Resource)
	return respond(request, http.StatusCreated, review), nil
}

func reviewSelf(request *http.Request) *http.Response {
	var review authenticationv1.SelfSubjectReview
	review.SetGroupVersionKind(authenticationv1.SchemeGroupVersion.WithKind("SelfSubjectReview"))
	review.Status.UserInfo = authenticationv1.UserInfo{Username: user, UID: user}
	return respond(request, http.StatusCreated, review)
}

// reviewAccount takes a service account to have every right if any RoleBinding names it, and else none.
func reviewAccount(s *state, request *http.Request, body []byte) (*http.Response, error) {
	var review authorizationv1.LocalSubjectAccessReview
	if err := decodeInto(request, body, &review); err != nil {
		return nil, err
	}

	account := object.Ref{Kind: "ServiceAccount", Name: review.Spec.User[strings.LastIndex(review.Spec.User, ":")+1:]}
	review.Status.Allowed = len(s.find(func(_ object.Ref, o *object.Object) bool { return object.Binds(o, account) })) > 0
	return respond(request, http.StatusCreated, review), nil
}
