package contract

import (
	"slices"
	"time"

	authenticationv1 "k8s.io/api/authentication/v1"
	authorizationv1 "k8s.io/api/authorization/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/discovery"
	"k8s.io/client-go/metadata"

	"github.com/belay/belay/internal/model/object"
)

func discovers(s *session) {
	version, err := s.typed.Discovery().ServerVersion()
	s.NoError(err)
	s.Regexp(`^v1\.\d+\.\d+`, version.GitVersion)
	s.NoError(s.typed.Discovery().RESTClient().Get().AbsPath("/readyz").Do(s.ctx).Error())
	s.NotEmpty(s.get(object.Stub(object.NamespaceRef("kube-system"), "v1")).GetUID())

	deployments := servedResource(s, "apps/v1", "deployments")
	s.Equal("Deployment", deployments.Kind)
	s.True(deployments.Namespaced)
	s.Equal([]string{"deploy"}, deployments.ShortNames)
	s.Contains(deployments.Verbs, "list")
	s.False(servedResource(s, "v1", "namespaces").Namespaced)

	group, err := s.typed.Discovery().ServerResourcesForGroupVersion("batch/v1")
	s.NoError(err)
	s.True(slices.ContainsFunc(group.APIResources, func(r metav1.APIResource) bool { return r.Name == "jobs" }))
	s.refusal(errorOf(s.typed.Discovery().ServerResourcesForGroupVersion("nowhere.example.com/v1")), metav1.StatusReasonNotFound)
}

// servedResource returns the zero value for one that discovery does not list.
func servedResource(s *session, groupVersion, name string) metav1.APIResource {
	_, lists, err := s.typed.Discovery().ServerGroupsAndResources()
	if !discovery.IsGroupDiscoveryFailedError(err) { // Another test may have broken a group of its own.
		s.NoError(err)
	}
	for _, list := range lists {
		i := slices.IndexFunc(list.APIResources, func(r metav1.APIResource) bool { return r.Name == name })
		if list.GroupVersion == groupVersion && i >= 0 {
			return list.APIResources[i]
		}
	}
	return metav1.APIResource{}
}

func reviewsAccess(s *session) {
	review := &authorizationv1.SelfSubjectAccessReview{}
	review.Spec.ResourceAttributes = &authorizationv1.ResourceAttributes{Verb: "*", Group: "*", Resource: "*"}
	review, err := s.typed.AuthorizationV1().SelfSubjectAccessReviews().Create(s.ctx, review, metav1.CreateOptions{})
	s.NoError(err)
	s.True(review.Status.Allowed)

	self, err := s.typed.AuthenticationV1().SelfSubjectReviews().
		Create(s.ctx, &authenticationv1.SelfSubjectReview{}, metav1.CreateOptions{})
	s.NoError(err)
	s.NotEmpty(self.Status.UserInfo.Username)
}

// namesWhatIsAbsent checks how belay tells a missing object from a missing kind, or from a proxy's page.
func namesWhatIsAbsent(s *session) {
	_, err := s.resource(s.configMap("absent", "{}")).Get(s.ctx, "absent", metav1.GetOptions{})
	details := s.refusal(err, metav1.StatusReasonNotFound)
	s.Equal("absent", details.Name)
	s.Equal("configmaps", details.Kind)
	s.False(apierrors.IsUnexpectedServerError(err))

	unserved := schema.GroupVersionResource{Group: "nowhere.example.com", Version: "v1", Resource: "things"}
	_, err = s.dynamic.Resource(unserved).Namespace(s.namespace).Get(s.ctx, "absent", metav1.GetOptions{})
	s.refusal(err, metav1.StatusReasonNotFound)
	s.True(apierrors.IsUnexpectedServerError(err))
}

func listsBySelectorAndPage(s *session) {
	for name, tier := range map[string]string{"a": "web", "b": "db", "c": "web", "d": "web"} {
		s.create(with(s.configMap(name, "{}"), "metadata.labels.tier", tier))
	}
	list := func(options metav1.ListOptions) (names []string, next string) {
		page, err := s.typed.CoreV1().ConfigMaps(s.namespace).List(s.ctx, options)
		s.NoError(err)
		s.NotEmpty(page.ResourceVersion)
		for _, item := range page.Items {
			names = append(names, item.Name)
		}
		return names, page.Continue
	}

	names, _ := list(metav1.ListOptions{LabelSelector: "tier,tier!=web"})
	s.Equal([]string{"b"}, names)
	names, _ = list(metav1.ListOptions{FieldSelector: "metadata.name=c"})
	s.Equal([]string{"c"}, names)

	names, next := list(metav1.ListOptions{LabelSelector: "tier=web", Limit: 2})
	s.Equal([]string{"a", "c"}, names)
	names, next = list(metav1.ListOptions{LabelSelector: "tier=web", Limit: 2, Continue: next})
	s.Equal([]string{"d"}, names)
	s.Empty(next)
}

func listsMetadata(s *session) {
	created := s.create(with(s.configMap("a", "{k: v}"), "metadata.labels.of", s.namespace))

	everywhere := metadata.NewForConfigOrDie(s.config).Resource(corev1.SchemeGroupVersion.WithResource("configmaps"))
	list, err := everywhere.List(s.ctx, metav1.ListOptions{LabelSelector: "of=" + s.namespace})
	s.NoError(err)
	s.Len(list.Items, 1)
	s.Equal(created.GetUID(), list.Items[0].UID)
	s.Equal(s.namespace, list.Items[0].Namespace)
	s.NotEmpty(list.Items[0].ManagedFields)
}

func watches(s *session) {
	o := s.create(with(s.configMap("a", "{k: first}"), "metadata.labels.watched", "yes"))
	s.merge(o, `{"data": {"k": "second"}}`)

	watcher, err := s.typed.CoreV1().ConfigMaps(s.namespace).
		Watch(s.ctx, metav1.ListOptions{LabelSelector: "watched", ResourceVersion: o.GetResourceVersion()})
	s.NoError(err)
	defer watcher.Stop()
	s.create(s.configMap("unwatched", "{}"))
	s.delete(o, metav1.DeletePropagationBackground)

	for _, action := range []watch.EventType{watch.Modified, watch.Deleted} {
		event := nextEvent(s, watcher)
		s.Equal(action, event.Type)
		s.Equal("second", event.Object.(*corev1.ConfigMap).Data["k"])
	}
}

func nextEvent(s *session, watcher watch.Interface) watch.Event {
	select {
	case event, open := <-watcher.ResultChan():
		s.True(open, "the watch has ended")
		return event
	case <-time.After(patience):
		s.FailNow("no event has come")
		return watch.Event{}
	}
}
