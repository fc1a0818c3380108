// Package proxy stands in front of a server on loopback, and injects faults.
package proxy

import (
	"crypto/tls"
	"fmt"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"slices"
	"strings"
	"sync"
	"time"
)

// Fault deals with a request in the server's place, or returns false to let it through.
type Fault func(http.ResponseWriter, *http.Request) bool

// Request is one that the proxy has seen.
type Request struct {
	Method, Path, Agent string
	DryRun              bool
}

// Proxy forwards to one server at a time.
type Proxy struct {
	URL string

	server  *httptest.Server
	forward *httputil.ReverseProxy

	mu       sync.Mutex
	target   *url.URL
	fault    Fault
	requests []Request
}

// Start listens on loopback, with TLS unless config is nil.
func Start(target string, config *tls.Config) *Proxy {
	p := &Proxy{}
	p.Switch(target)
	quiet := log.New(io.Discard, "", 0)
	transport := &http.Transport{ForceAttemptHTTP2: true, MaxIdleConnsPerHost: 100, DisableCompression: true}
	p.forward = &httputil.ReverseProxy{ErrorLog: quiet, Transport: transport, Rewrite: func(r *httputil.ProxyRequest) {
		p.mu.Lock()
		defer p.mu.Unlock()
		r.SetURL(p.target)
		r.Out.Host = r.In.Host
	}}
	p.server = httptest.NewUnstartedServer(p)
	if p.server.Config.ErrorLog = quiet; config == nil {
		p.server.Start()
	} else {
		// The proxy shows no certificate of its own to the server, so the client's token is what counts.
		transport.TLSClientConfig = &tls.Config{RootCAs: config.RootCAs, MinVersion: tls.VersionTLS12}
		p.server.TLS = config
		p.server.EnableHTTP2 = true
		p.server.StartTLS()
	}
	p.URL = p.server.URL
	return p
}

// Close stops the proxy.
func (p *Proxy) Close() {
	_ = p.server.Config.Close()
}

func (p *Proxy) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	p.mu.Lock()
	p.requests = append(p.requests, Request{r.Method, r.URL.Path, r.UserAgent(), r.URL.Query().Has("dryRun")})
	fault := p.fault
	p.mu.Unlock()
	if fault == nil || !fault(w, r) {
		p.Forward(w, r)
	}
}

// Forward passes a request to the server, for a Fault that wants to act afterwards.
func (p *Proxy) Forward(w http.ResponseWriter, r *http.Request) { p.forward.ServeHTTP(w, r) }

// Switch sends later requests to another server.
func (p *Proxy) Switch(target string) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.target, _ = url.Parse(target) // It comes from a test's own server.
}

// Inject sets the fault, or with nil, clears it.
func (p *Proxy) Inject(fault Fault) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.fault = fault
}

// Take returns the requests since the last call.
func (p *Proxy) Take() []Request {
	p.mu.Lock()
	defer p.mu.Unlock()
	requests := slices.Clone(p.requests)
	p.requests = nil
	return requests
}

// Drop breaks the request off with no answer.
func Drop(http.ResponseWriter, *http.Request) bool { panic(http.ErrAbortHandler) }

// Delay holds each request back.
func Delay(d time.Duration) Fault {
	return func(_ http.ResponseWriter, r *http.Request) bool {
		select {
		case <-time.After(d):
			return false
		case <-r.Context().Done():
			return true
		}
	}
}

// Page answers as a load balancer would, in HTML.
func Page(code int) Fault {
	return func(w http.ResponseWriter, _ *http.Request) bool {
		w.Header().Set("Content-Type", "text/html")
		w.WriteHeader(code)
		_, _ = fmt.Fprintf(w, "<html><body><h1>%d %s</h1></body></html>", code, http.StatusText(code))
		return true
	}
}

// NotFound answers just as the API server does for an object that does not exist.
func NotFound(w http.ResponseWriter, r *http.Request) bool {
	parts := strings.Split(r.URL.Path, "/")
	resource, name := parts[len(parts)-2], parts[len(parts)-1]
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(http.StatusNotFound)
	_, _ = fmt.Fprintf(w, `{"kind":"Status","apiVersion":"v1","status":"Failure","reason":"NotFound","code":404,`+
		`"details":{"name":%q,"kind":%q}}`, name, resource)
	return true
}

// FromBelay reports whether a request is belay's own, and not the provider's.
func FromBelay(r *http.Request) bool { return strings.HasPrefix(r.UserAgent(), "belay/") }

// ToProvider limits a fault to the provider's requests whose path has the given part.
func ToProvider(part string, fault Fault) Fault {
	return func(w http.ResponseWriter, r *http.Request) bool {
		return !FromBelay(r) && strings.Contains(r.URL.Path, part) && fault(w, r)
	}
}

// On limits a fault to the requests whose path has the given part.
func On(part string, fault Fault) Fault {
	return func(w http.ResponseWriter, r *http.Request) bool {
		return strings.Contains(r.URL.Path, part) && fault(w, r)
	}
}
