package helm

import (
	"crypto/x509"
	"encoding/pem"
	"fmt"
	"slices"
	"strings"
	"time"

	"golang.org/x/crypto/bcrypt"
)

// fits reports whether the function could have given these parts for the draw's arguments. A hash of another password, or a
// certificate for other names, must give way to what the user now asks for. fresh is the draw's own result.
func (d draw) fits(kept, fresh []string) bool {
	switch {
	case d.function == "bcrypt":
		return isHashOf(kept[0], d.args[0].(string))
	case d.function == "htpasswd":
		hash, sameUser := strings.CutPrefix(kept[0], d.args[0].(string)+":")
		return sameUser && isHashOf(hash, d.args[1].(string))
	case d.function == "encryptAES":
		return decrypts(kept[0], d.args[0].(string), d.args[1].(string))
	case d.isCertificate():
		return kept[0] == "" || saysTheSame(parseCertificate(kept[0]), parseCertificate(fresh[0]))
	default:
		return true
	}
}

func isHashOf(hash, password string) bool {
	return bcrypt.CompareHashAndPassword([]byte(hash), []byte(password)) == nil
}

func decrypts(ciphertext, password, plaintext string) (matches bool) {
	defer func() { matches = recover() == nil && matches }() // Sprig panics on a text of the wrong length.
	found, err := sprigFunction("decryptAES").(func(string, string) (string, error))(password, ciphertext)
	return err == nil && found == plaintext
}

// parseCertificate returns nil for any other text.
func parseCertificate(text string) *x509.Certificate {
	block, _ := pem.Decode([]byte(text))
	if block == nil {
		return nil
	}
	certificate, _ := x509.ParseCertificate(block.Bytes) // It is nil with an error.
	return certificate
}

// saysTheSame compares what a chart chooses of a certificate: its names, and how long it lasts.
func saysTheSame(kept, fresh *x509.Certificate) bool {
	if kept == nil || fresh == nil {
		return false
	}
	describe := func(c *x509.Certificate) string {
		names := slices.Sorted(slices.Values(c.DNSNames))
		return fmt.Sprint(c.Subject.CommonName, names, c.IPAddresses, c.NotAfter.Sub(c.NotBefore).Round(time.Hour))
	}
	return describe(kept) == describe(fresh)
}

func hasExpired(text string) bool {
	certificate := parseCertificate(text)
	return certificate != nil && time.Now().After(certificate.NotAfter)
}

func isSignedBy(text, authority string) bool {
	certificate, signer := parseCertificate(text), parseCertificate(authority)
	if certificate == nil || signer == nil {
		return false
	}
	return certificate.CheckSignatureFrom(signer) == nil
}
