// Package relay is the engine's only way to a cluster: a loopback server inside belay that adds the real credentials.
//
// So the engine's kubeconfig holds nothing that outlives the run, credentials are renewed in one place, the engine
// is cut off the moment belay dies, and every write passes the permit in the transport of belay's client.
package relay

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/subtle"
	"crypto/tls"
	"encoding/json"
	"io"
	"log"
	"net"
	"net/http"
	"net/http/httputil"
	"net/url"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"
	"k8s.io/client-go/util/cert"

	"github.com/belay/belay/internal/cluster"
)

// Relay forwards to one cluster.
type Relay struct {
	proxy   *httputil.ReverseProxy
	server  *http.Server
	address string
	token   string
	caPEM   []byte
}

// Start listens on a loopback port. The engine may do through it what the client may.
func Start(client *cluster.Client, policy Policy) (*Relay, error) {
	target, _, err := rest.DefaultServerUrlFor(client.Config)
	if err != nil {
		return nil, err
	}
	transport, err := Transport(client, policy)
	if err != nil {
		return nil, err
	}
	// client-go sends a token only over TLS.
	certificate, caPEM, err := selfSigned()
	if err != nil {
		return nil, err
	}
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return nil, err
	}

	quiet := log.New(io.Discard, "", 0)
	r := &Relay{address: "https://" + listener.Addr().String(), token: rand.Text(), caPEM: caPEM}
	r.proxy = &httputil.ReverseProxy{
		Rewrite:   func(p *httputil.ProxyRequest) { forward(p, target) },
		Transport: transport,
		ErrorLog:  quiet,
		ErrorHandler: func(w http.ResponseWriter, _ *http.Request, err error) {
			answer(w, http.StatusServiceUnavailable, metav1.StatusReasonServiceUnavailable, client.Explain(err).Error())
		},
	}
	r.server = &http.Server{Handler: r, ErrorLog: quiet, ReadHeaderTimeout: time.Minute,
		TLSConfig: &tls.Config{Certificates: []tls.Certificate{certificate}, MinVersion: tls.VersionTLS12}}
	go func() { _ = r.server.ServeTLS(listener, "", "") }() // It ends with Close.
	return r, nil
}

// serverName is the name in the relay's certificate.
const serverName = "belay"

// selfSigned makes a certificate whose key never leaves memory. client-go's own for servers takes two RSA keys, which would
// slow every run down.
func selfSigned() (_ tls.Certificate, caPEM []byte, _ error) {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err != nil {
		return tls.Certificate{}, nil, err
	}
	signed, err := cert.NewSelfSignedCACert(cert.Config{CommonName: serverName, NotBefore: time.Now().Add(-time.Hour)}, key)
	if err != nil {
		return tls.Certificate{}, nil, err
	}
	caPEM, err = cert.EncodeCertificates(signed)
	return tls.Certificate{Certificate: [][]byte{signed.Raw}, PrivateKey: key}, caPEM, err
}

// Transport applies a policy to the engine's requests, and sends them as the client.
func Transport(client *cluster.Client, policy Policy) (http.RoundTripper, error) {
	next, err := rest.TransportFor(client.Config)
	if err != nil {
		return nil, err
	}
	return &interceptor{Policy: policy, client: client, next: next}, nil
}

func forward(p *httputil.ProxyRequest, target *url.URL) {
	p.SetURL(target)
	p.Out.Header.Del("Authorization")
}

// ServeHTTP forwards a request that has the run's token.
func (r *Relay) ServeHTTP(w http.ResponseWriter, request *http.Request) {
	if subtle.ConstantTimeCompare([]byte(request.Header.Get("Authorization")), []byte("Bearer "+r.token)) != 1 {
		answer(w, http.StatusUnauthorized, metav1.StatusReasonUnauthorized, "Unauthorized")
		return
	}
	r.proxy.ServeHTTP(w, request)
}

func answer(w http.ResponseWriter, code int32, reason metav1.StatusReason, message string) {
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(int(code))
	_ = json.NewEncoder(w).Encode(cluster.FailureStatus(code, reason, message)) // The engine may have hung up.
}

// AddContext adds a context that leads through the relay to a kubeconfig.
func (r *Relay) AddContext(kubeconfig *clientcmdapi.Config, name, namespace string) {
	kubeconfig.Clusters[name] = &clientcmdapi.Cluster{
		Server: r.address, TLSServerName: serverName, CertificateAuthorityData: r.caPEM,
	}
	kubeconfig.AuthInfos[name] = &clientcmdapi.AuthInfo{Token: r.token}
	kubeconfig.Contexts[name] = &clientcmdapi.Context{Cluster: name, AuthInfo: name, Namespace: namespace}
}

// Close cuts the engine off at once.
func (r *Relay) Close() { _ = r.server.Close() }
