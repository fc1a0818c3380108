package cluster

import (
	"context"
	"path"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/json"

	"github.com/belay/belay/internal/model/object"
)

const pageSize = 500

// List returns every object of a kind, in one namespace or in all.
func (c *Client) List(ctx context.Context, kind Kind, version, namespace, labels string) ([]object.Object, error) {
	var all []object.Object
	err := c.eachPage(ctx, kind, version, namespace, labels, func(page []object.Object) { all = append(all, page...) })
	if err != nil {
		return nil, err
	}
	return all, nil
}

// eachPage does without the dynamic client's List, which takes three times as long to decode the same answer.
func (c *Client) eachPage(ctx context.Context, kind Kind, version, namespace, labels string, visit func([]object.Object)) error {
	options := metav1.ListOptions{Limit: pageSize, LabelSelector: labels}
	for {
		answer := c.rest.Get().AbsPath(apiPath(kind, version)).Namespace(kind.namespaceFor(namespace)).Resource(kind.Resource).
			SpecificallyVersionedParams(&options, metav1.ParameterCodec, metav1.SchemeGroupVersion).
			SetHeader("Accept", "application/json").Do(ctx)
		if err := answer.Error(); err != nil {
			return err
		}

		var listed page
		body, _ := answer.Raw() // It has no other error.
		if json.Unmarshal(body, &listed) != nil || !listed.isOf(kind) {
			return notKubernetes(c.Config.Host, kind.Resource)
		}

		visit(listed.objects())
		switch next := listed.Metadata.Continue; next {
		case "":
			return nil
		case options.Continue: // A cache that ignores the query would never let the list end.
			return notKubernetes(c.Config.Host, kind.Resource)
		default:
			options.Continue = next
		}
	}
}

func apiPath(kind Kind, version string) string {
	if kind.Group == "" {
		return path.Join("api", kind.Version(version))
	}
	return path.Join("apis", kind.Group, kind.Version(version))
}

// page is one answer to a list.
type page struct {
	metav1.TypeMeta
	Metadata metav1.ListMeta  `json:"metadata"`
	Items    []map[string]any `json:"items"`
}

// isOf tells the API server's list from whatever else parses as JSON.
func (p page) isOf(kind Kind) bool {
	if p.Kind == "" || p.Kind == "Status" {
		return false
	}
	hasContent := p.Metadata.ResourceVersion != "" || len(p.Items) > 0
	return hasContent || p.Kind == kind.Kind+"List"
}

// objects gives each its kind, which the server leaves out in a list of a built-in one.
func (p page) objects() []object.Object {
	objects := make([]object.Object, len(p.Items))
	for i, item := range p.Items {
		o := &objects[i]
		o.Object = item
		if o.GetKind() == "" {
			o.SetKind(strings.TrimSuffix(p.Kind, "List"))
			o.SetAPIVersion(p.APIVersion)
		}
	}
	return objects
}
