// Package https keeps requests that begin with TLS from going on in clear.
package https

import (
	"net/http"
	"net/url"
)

// ErrDowngrade is the error of a request that was not sent, since an https server has redirected it to an http address.
var ErrDowngrade error = downgrade{}

type downgrade struct{}

func (downgrade) Error() string {
	return "an https server redirects to this http address, which belay does not ask; " +
		"have the server redirect to https, or use the https address that it stands for"
}

// RetryableError keeps the AWS SDK from trying again.
func (downgrade) RetryableError() bool { return false }

// NonRetriable keeps the Azure SDK from trying again.
func (downgrade) NonRetriable() {}

// NewTransport returns a copy of the default transport that follows no redirect from https to http.
func NewTransport() *http.Transport {
	transport := &http.Transport{Proxy: http.ProxyFromEnvironment}
	if standard, ok := http.DefaultTransport.(*http.Transport); ok {
		transport = standard.Clone()
	}
	RefuseDowngrade(transport)
	return transport
}

// RefuseDowngrade has a transport follow no redirect from https to http.
//
// It hooks into the choice of a proxy, which is made for each request before it connects. Helm and the AWS SDK take only a
// transport, and keep the http.Client with its CheckRedirect to themselves.
func RefuseDowngrade(transport *http.Transport) {
	proxy := transport.Proxy
	transport.Proxy = func(request *http.Request) (*url.URL, error) {
		wasTLS := request.Response != nil && request.Response.TLS != nil
		if wasTLS && request.URL.Scheme != "https" {
			return nil, ErrDowngrade
		}
		if proxy == nil {
			return nil, nil
		}
		return proxy(request)
	}
}
