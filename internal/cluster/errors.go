package cluster

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"errors"
	"net"
	"net/http"
	"os"
	"regexp"
	"strings"
	"syscall"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/client-go/rest"

	"github.com/belay/belay/internal/base/fault"
)

// Explain says what kind of fault a failed request met.
func (c *Client) Explain(err error) *fault.Error {
	if known, ok := errors.AsType[*fault.Error](err); ok {
		return known
	}
	host := c.Config.Host
	if status, ok := errors.AsType[*apierrors.StatusError](err); ok {
		return c.explainStatus(status)
	}
	_, isDNS := errors.AsType[*net.DNSError](err)
	_, badCertificate := errors.AsType[*tls.CertificateVerificationError](err)
	_, notTLS := errors.AsType[tls.RecordHeaderError](err)
	netErr, isNet := errors.AsType[net.Error](err)
	switch message := err.Error(); {
	case strings.Contains(message, "getting credentials"), strings.Contains(message, "oauth2:"):
		return fault.New(fault.Credentials, "cannot get credentials for %s: %w", host, err)
	case strings.Contains(message, "remote error: tls:") && strings.Contains(message, "certificate"):
		return fault.New(fault.Credentials, "%s rejected the client certificate%s: %w", host, expiry(c.bare), err)
	case isDNS:
		return fault.New(fault.DNS, "the DNS lookup for %s failed: %w", host, err)
	case badCertificate, notTLS, errors.Is(err, http.ErrSchemeMismatch), strings.Contains(message, "tls: "):
		return fault.New(fault.TLS, "TLS to %s failed: %w", host, err)
	case errors.Is(err, context.DeadlineExceeded), isNet && netErr.Timeout(), strings.Contains(message, "context deadline"):
		return fault.Because(err, fault.Timeout, "%s timed out: no answer came", host)
	case errors.Is(err, syscall.ECONNREFUSED):
		return fault.Because(err, fault.Connection, "%s refused the connection", host)
	case isNet, strings.Contains(message, "EOF"), strings.Contains(message, "connection"),
		strings.Contains(message, "stream error"):
		return fault.New(fault.Connection, "the connection to %s was dropped: %w", host, err)
	default:
		return fault.Because(err, fault.NotKubernetes, "%s is not a Kubernetes API: its answer could not be read", host)
	}
}

func (c *Client) explainStatus(status *apierrors.StatusError) *fault.Error {
	host := c.Config.Host
	code := int(status.ErrStatus.Code)
	switch {
	case code == http.StatusUnauthorized:
		return fault.Because(status, fault.Credentials, "%s answered 401: the credentials are expired or rejected%s",
			host, expiry(c.bare))
	case code >= 500 || code == http.StatusTooManyRequests:
		return fault.Because(status, fault.Unavailable, "%s is unavailable: it answered %d %s%s",
			host, code, http.StatusText(code), ownWords(status))
	case Forbidden(status) && strings.Contains(status.Error(), `"system:anonymous"`):
		return fault.Because(status, fault.Credentials,
			"%s got no credentials that it accepts, and takes this run for system:anonymous", host)
	case Forbidden(status):
		return fault.New(fault.Permissions, "a permission is missing: %w", status)
	default:
		return fault.Because(status, fault.NotKubernetes,
			"%s is not a Kubernetes API: something answered %d %s in the API server's place", host, code, http.StatusText(code))
	}
}

// ownWords returns what the API server gave as the cause, such as a webhook's error. A proxy's page is left out.
func ownWords(status *apierrors.StatusError) string {
	if apierrors.IsUnexpectedServerError(status) || status.ErrStatus.Message == "" {
		return ""
	}
	return ": " + status.ErrStatus.Message
}

// Forbidden reports whether the API server itself, not a proxy, refused a request.
func Forbidden(err error) bool {
	return apierrors.IsForbidden(err) && !apierrors.IsUnexpectedServerError(err)
}

// Unauthorized reports whether err is the account's want of a permission, and not admission's refusal of an object.
func Unauthorized(err error) bool {
	return Forbidden(err) && byAuthorizer.MatchString(err.Error())
}

var byAuthorizer = regexp.MustCompile(`User ".*" cannot \w+ resource`)

// NotFound reports whether err is the API server's own word that this very object does not exist.
func NotFound(err error, resource, name string) bool {
	status, ok := errors.AsType[*apierrors.StatusError](err)
	if !ok || !apierrors.IsNotFound(err) {
		return false
	}
	details := status.ErrStatus.Details
	if details == nil || apierrors.IsUnexpectedServerError(err) {
		return false
	}
	return details.Name == name && details.Kind == resource
}

// expiry explains a refusal that an expired client certificate accounts for.
func expiry(config *rest.Config) string {
	data := config.CertData
	if len(data) == 0 && config.CertFile != "" {
		data, _ = os.ReadFile(config.CertFile) // Without it the message is only shorter.
	}
	if block, _ := pem.Decode(data); block != nil {
		if cert, err := x509.ParseCertificate(block.Bytes); err == nil && time.Now().After(cert.NotAfter) {
			return " (the client certificate expired on " + cert.NotAfter.UTC().Format(time.DateOnly) + ")"
		}
	}
	return ""
}
