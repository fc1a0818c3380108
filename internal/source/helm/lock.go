package helm

import (
	"cmp"
	"regexp"
	"slices"
	"strings"
	"sync"

	"github.com/belay/belay/internal/base/fault"
	"github.com/belay/belay/internal/model/redact"
)

// Pin is the version and the digest of a remote chart.
type Pin struct {
	Chart string `yaml:"chart"`
	Repo  string `yaml:"repo,omitempty"`
	// Wanted is the version or range that was asked for.
	Wanted  string `yaml:"wanted,omitempty"`
	Version string `yaml:"version,omitempty"`
	Digest  string `yaml:"digest"`
}

func (p Pin) isFor(other Pin) bool {
	isSameChart := p.Chart == other.Chart && p.Repo == other.Repo
	return isSameChart && p.Wanted == other.Wanted
}

// Lock holds a stack's remote charts to their pins. It is safe for concurrent use.
type Lock struct {
	// File is for messages.
	File string
	Pins []Pin
	// Others holds the pins of other stacks, at which a chart starts that is new to this one.
	Others []Pin
	// Open lets in a chart that has no pin.
	Open bool

	mu   sync.Mutex
	used []Pin
}

// Used returns the pins of the charts that have been fetched, in order.
func (l *Lock) Used() []Pin {
	l.mu.Lock()
	defer l.mu.Unlock()
	return slices.Compact(slices.SortedFunc(slices.Values(l.used), func(a, b Pin) int {
		return cmp.Or(cmp.Compare(a.Chart, b.Chart), cmp.Compare(a.Repo, b.Repo), cmp.Compare(a.Wanted, b.Wanted))
	}))
}

func (l *Lock) use(pin Pin) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.used = append(l.used, pin)
}

var credentialsInURL = regexp.MustCompile(`(://)[^/]*@|\?.*`)

// pin returns what the source's pin is found by. It has no secret, since the lock is meant for version control.
func (s Source) pin() Pin {
	pin := Pin{Chart: credentialsInURL.ReplaceAllString(s.Chart, "$1"), Wanted: s.Version,
		Repo: strings.TrimSuffix(credentialsInURL.ReplaceAllString(s.Repo, "$1"), "/")}
	for _, secret := range s.Secrets {
		if secret != "" {
			pin.Repo = strings.ReplaceAll(pin.Repo, secret, redact.Mask)
		}
	}
	return pin
}

// NeedsVersion reports whether neither the source nor its lock says which version the chart is.
func (s Source) NeedsVersion() bool {
	return s.Floats() && !slices.ContainsFunc(s.Lock.Pins, s.pin().isFor)
}

// pinned returns a remote chart's archive: the one that the lock names, if there is a lock.
func (s Source) pinned() ([]byte, error) {
	if s.Lock == nil {
		archive, _, err := s.download()
		return archive, err
	}

	pin := s.pin()
	pins := s.Lock.Pins
	if s.Deployed == "" {
		pins = slices.Concat(pins, s.Lock.Others)
	}
	if i := slices.IndexFunc(pins, pin.isFor); i >= 0 {
		s.Lock.use(pins[i])
		return s.exactly(pins[i])
	}
	if !s.Lock.Open {
		return nil, fault.New(fault.LockMismatch, "%s does not have it as the config asks for it", s.Lock.File).
			WithHint("To add it, run %s.", fault.Run("lock"))
	}

	if s.Floats() {
		s.Version = s.Deployed
	}
	archive, version, err := s.download()
	if err != nil {
		return nil, err
	}
	pin.Digest = digestOf(archive)
	if s.takesVersion() {
		pin.Version = version
	}
	s.Lock.use(pin)
	s.Cache.write(archive)
	return archive, nil
}

func (s Source) exactly(pin Pin) ([]byte, error) {
	if archive := s.Cache.read(pin.Digest); archive != nil {
		return archive, nil
	}

	s.Version = cmp.Or(pin.Version, s.Version)
	archive, _, err := s.download()
	if err != nil {
		return nil, err
	}
	if digest := digestOf(archive); digest != pin.Digest {
		return nil, fault.New(fault.LockMismatch, "it has the digest %s, and %s has %s", digest, s.Lock.File, pin.Digest).
			WithHint("Someone has published other content under the same version. If you trust that, run %s.",
				fault.Run("lock", "--update"))
	}
	s.Cache.write(archive)
	return archive, nil
}
