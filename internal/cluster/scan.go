package cluster

import (
	"context"
	"errors"
	"fmt"
	"sync"

	"golang.org/x/sync/errgroup"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/dynamic"

	"github.com/belay/belay/internal/base/fault"
	"github.com/belay/belay/internal/model/object"
)

// Targets maps objects to the API version to read them at. One that is not served gives way to the preferred one.
type Targets map[object.Ref]string

// Live holds the objects that exist.
type Live map[object.Ref]*object.Object

const (
	// Up to this many GETs are cheaper than a LIST, which also brings everyone else's objects.
	listAbove = 3
	// A list is given up once it has brought this many bytes for each object that is wanted from it.
	listBudget = 32 << 10
)

func (c *Client) resource(kind Kind, version, namespace string) dynamic.ResourceInterface {
	return c.dynamic.Resource(kind.resource(version)).Namespace(kind.namespaceFor(namespace))
}

// Get returns nil only if the API server says that the object does not exist, or does not serve its kind.
func (c *Client) Get(ctx context.Context, ref object.Ref, version string) (*object.Object, error) {
	kind, ok, err := c.API().served(ref.GroupKind())
	if !ok {
		return nil, err
	}
	live, err := c.resource(kind, version, ref.Namespace).Get(ctx, ref.Name, metav1.GetOptions{})
	switch {
	case NotFound(err, kind.Resource, ref.Name):
		return nil, nil
	case err != nil:
		return nil, c.ReadFailure(ref.String(), err)
	case live.GetName() != ref.Name:
		return nil, notKubernetes(c.Config.Host, ref.String())
	default:
		return live, nil
	}
}

// ReadFailure explains a read that failed.
func (c *Client) ReadFailure(what string, err error) error {
	cause := c.Explain(err)
	return fault.New(cause.Reason, "cannot read %s: %w", what, cause)
}

// Scan reads the targets. Any read that fails is an error: an object is absent from the result only if it is gone, or is in the
// client's Unseen.
func (c *Client) Scan(ctx context.Context, targets Targets) (Live, error) {
	live, _, err := c.ScanWith(ctx, targets, ScanOptions{})
	return live, err
}

// ScanOptions singles out some targets of a scan.
type ScanOptions struct {
	// Optional holds those that the account need not be allowed to read.
	Optional map[object.Ref]bool
	// OnRecord holds those that are asked for by name if a list lacks them. A proxy that controls access may filter lists.
	OnRecord map[object.Ref]bool
}

// ScanWith is Scan with options. It also returns the targets that the account may not read.
func (c *Client) ScanWith(
	ctx context.Context, targets Targets, options ScanOptions,
) (_ Live, unread map[object.Ref]bool, _ error) {
	s, err := c.scanOnce(ctx, targets, options)
	// For a kind whose CRD has gone since discovery, the API server itself gives a bare 404.
	mayHaveGone := err != nil && c.Explain(err).Reason == fault.NotKubernetes
	if mayHaveGone && c.Discover(ctx) == nil {
		s, err = c.scanOnce(ctx, targets, options)
	}
	return s.live, s.unread, err
}

// collection is the objects of one kind in one namespace.
type collection struct {
	kind               schema.GroupKind
	version, namespace string
}

// scanning gathers what the reads of one scan find.
type scanning struct {
	ScanOptions
	client *Client

	mu     sync.Mutex
	live   Live
	unread map[object.Ref]bool
	// single holds what no list has answered for.
	single Targets
}

func (c *Client) scanOnce(ctx context.Context, targets Targets, options ScanOptions) (*scanning, error) {
	wanted := map[collection][]object.Ref{}
	for ref, version := range targets {
		key := collection{ref.GroupKind(), version, ref.Namespace}
		wanted[key] = append(wanted[key], ref)
	}

	s := &scanning{ScanOptions: options, client: c, live: make(Live, len(targets)), unread: map[object.Ref]bool{}, single: Targets{}}
	lists, listCtx := errgroup.WithContext(ctx)
	lists.SetLimit(Workers)
	for key, refs := range wanted {
		lists.Go(func() error { return s.scanCollection(listCtx, key, refs) })
	}
	if err := lists.Wait(); err != nil {
		return &scanning{}, err
	}

	gets, getCtx := errgroup.WithContext(ctx)
	gets.SetLimit(Workers)
	for ref, version := range s.single {
		gets.Go(func() error { return s.get(getCtx, ref, version) })
	}
	return s, gets.Wait()
}

func (s *scanning) get(ctx context.Context, ref object.Ref, version string) error {
	o, err := s.client.Get(ctx, ref, version)
	s.mu.Lock()
	defer s.mu.Unlock()

	switch {
	case o != nil:
		s.live[ref] = o
	case s.Optional[ref] && Forbidden(err), s.client.Unseen().Note(ref, err):
		s.unread[ref] = true
		return nil
	}
	return err
}

// scanCollection lists a collection if that is cheaper and allowed, and leaves the rest to be read one by one.
func (s *scanning) scanCollection(ctx context.Context, key collection, refs []object.Ref) error {
	kind, ok, err := s.client.API().served(key.kind)
	if !ok {
		return err
	}

	listed, whole := map[string]*object.Object{}, false
	if len(refs) > listAbove && kind.Listable {
		if listed, whole, err = s.pick(ctx, kind, key, refs); err != nil {
			return s.client.ReadFailure(fmt.Sprintf("the %s in %q", kind.Resource, key.namespace), err)
		}
	}

	s.mu.Lock()
	defer s.mu.Unlock()
	for _, ref := range refs {
		if o := listed[ref.Name]; o != nil {
			s.live[ref] = o
		} else if !whole || s.OnRecord[ref] {
			s.single[ref] = key.version
		}
	}
	return nil
}

// pick lists a collection and keeps the wanted objects, by name. whole is set if the ones that it lacks do not exist.
func (s *scanning) pick(
	ctx context.Context, kind Kind, key collection, refs []object.Ref,
) (found map[string]*object.Object, whole bool, err error) {
	found = make(map[string]*object.Object, len(refs))
	for _, ref := range refs {
		found[ref.Name] = nil
	}

	selector := withoutHelmRecords(key.kind)
	ctx = withBudget(ctx, listBudget*int64(len(refs)))
	err = s.client.eachPage(ctx, kind, key.version, key.namespace, selector, func(page []object.Object) {
		for _, item := range page { // A pointer into the page would keep all of it alive.
			if _, wanted := found[item.GetName()]; wanted {
				found[item.GetName()] = &item
			}
		}
	})
	if Forbidden(err) || errors.Is(err, errOverBudget) {
		return found, false, nil
	}
	return found, selector == "", err
}

// withoutHelmRecords keeps Helm's release records, which are large, out of a list of Secrets.
func withoutHelmRecords(kind schema.GroupKind) string {
	if kind == (schema.GroupKind{Kind: "Secret"}) {
		return "owner!=helm"
	}
	return ""
}

// ConfirmAbsence returns nil if not finding an object of a kind means that there is none: the kind is served, or the
// cluster has no definition of it. The objects of a kind that is defined but not served are still stored.
func (c *Client) ConfirmAbsence(ctx context.Context, key schema.GroupKind) error {
	if _, served := c.API().Kinds[key]; served {
		return nil
	}

	definitions, ok := c.API().Kinds[schema.GroupKind{Group: "apiextensions.k8s.io", Kind: "CustomResourceDefinition"}]
	if !ok {
		return fmt.Errorf("%s is not served, and neither are CustomResourceDefinitions", key)
	}
	crds, err := c.List(ctx, definitions, "v1", "", "")
	if err != nil {
		return fmt.Errorf("%s is not served, and %w", key, c.ReadFailure("the CustomResourceDefinitions", err))
	}
	for i := range crds {
		if object.Defines(&crds[i]) == key {
			return fmt.Errorf("%s is not served, but its CustomResourceDefinition exists", key)
		}
	}
	return nil
}
