package render

import (
	"bytes"
	"encoding/base64"
	"errors"
	"fmt"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/getsops/sops/v3/decrypt"

	"github.com/belay/belay/internal/base/text"
	"github.com/belay/belay/internal/model/object"
	"github.com/belay/belay/internal/model/redact"
)

// content is a file's text, decrypted in memory if SOPS had encrypted it.
type content struct {
	data      []byte
	encrypted bool
	// secrets holds each value that was encrypted, as text.
	secrets []string
}

func (r renderer) read(file string) (content, error) {
	data, err := text.ReadFile(file)
	if err != nil {
		return content{}, err
	}
	return r.open(file, data)
}

// open decrypts text if that is needed, and tells the redactor of its secrets.
func (r renderer) open(file string, data []byte) (content, error) {
	format := sopsFormat(file, data)
	if format == "" {
		return content{data: data}, nil
	}
	plain, err := decrypt.Data(data, format)
	if err != nil {
		return content{}, explainSOPS(err)
	}

	var secrets []string
	for _, value := range encryptedValues(format, data, plain) {
		secrets = append(secrets, r.learn(value)...)
	}
	return content{data: plain, encrypted: true, secrets: secrets}, nil
}

// learn tells the redactor that all of some values are secret, and returns them as text.
func (r renderer) learn(values map[string]any) []string {
	secrets := redact.Scalars(values)
	r.Redactor.Add(redact.Candidates(values, false)...)
	r.Redactor.AddEchoes(secrets...)
	return secrets
}

func explainSOPS(err error) error {
	if strings.Contains(err.Error(), "does not match sops' data format") { // That message quotes the value.
		return errors.New("SOPS cannot decrypt it: it has a plain value among the encrypted ones; change it only with `sops edit`")
	}
	return fmt.Errorf("SOPS cannot decrypt it; is its age key in SOPS_AGE_KEY or SOPS_AGE_KEY_FILE? (%w)", err)
}

const ciphertextMark = "ENC[AES256_GCM,"

var (
	dotenvMAC = regexp.MustCompile(`(?m)^sops_mac=ENC\[`)
	iniMAC    = regexp.MustCompile(`(?ms)^\[sops\]$.*^mac *= *ENC\[`)
)

// sopsFormat returns the store that SOPS wrote a file with, or "" if it is not encrypted. It goes by the content, since
// such files are often named like creds.env.enc.
func sopsFormat(file string, data []byte) string {
	switch {
	case !bytes.Contains(data, []byte(ciphertextMark)):
		return ""
	case dotenvMAC.Match(data):
		return "dotenv"
	case iniMAC.Match(data):
		return "ini"
	}

	// A ConfigMap may carry an encrypted file as data, which is not for belay to open.
	documents, _ := split(data) // What does not parse is reported by whoever reads it.
	at := slices.IndexFunc(documents, func(d document) bool { return d.count("sops") > 0 })
	switch {
	case at < 0:
		return ""
	case documents[at].root != nil:
		return "yaml"
	case len(documents[at].keys()) == 2 && documents[at].keys()[0].name == "data" && !strings.EqualFold(filepath.Ext(file), ".json"):
		return "binary"
	default:
		return "json"
	}
}

var assignment = regexp.MustCompile(`(?m)^([^=\n#;]+?) *= *(.*)$`)

// encryptedValues returns what was encrypted in a file, each value under its key.
func encryptedValues(format string, sealed, plain []byte) []map[string]any {
	var values []map[string]any
	switch format {
	case "binary":
		values = append(values, map[string]any{"": string(plain)})
	case "dotenv", "ini":
		for _, match := range assignment.FindAllSubmatch(plain, -1) {
			values = append(values, map[string]any{string(match[1]): strings.Trim(string(match[2]), `"'`)})
		}
	default:
		before, _ := split(sealed) // Errors show when the caller parses the text.
		after, _ := split(plain)
		for i := range min(len(before), len(after)) {
			ciphertext, _ := before[i].decode()
			opened, _ := after[i].decode()
			values = append(values, opposite(ciphertext, withoutIdentity(opened), "")...)
		}
	}
	return values
}

// withoutIdentity leaves out what names a Kubernetes object, which every report shows.
func withoutIdentity(value any) any {
	fields, _ := value.(map[string]any)
	if fields["apiVersion"] != nil && fields["kind"] != nil {
		metadata, _ := fields["metadata"].(map[string]any)
		fields["metadata"] = map[string]any{"annotations": metadata["annotations"]}
		for _, name := range []string{"apiVersion", "kind", "type"} {
			delete(fields, name)
		}
	}
	return value
}

// opposite returns the values that stand where sealed has ciphertext.
func opposite(sealed, opened any, name string) []map[string]any {
	var values []map[string]any
	switch sealed := sealed.(type) {
	case string:
		if strings.HasPrefix(sealed, ciphertextMark) {
			values = append(values, map[string]any{name: opened})
		}
	case []any:
		// SOPS makes elements of a list's comments, so the two cannot be paired.
		if strings.Contains(fmt.Sprint(sealed), ciphertextMark) {
			values = append(values, map[string]any{name: opened})
		}
	case map[string]any:
		fields, _ := opened.(map[string]any)
		for name, value := range sealed {
			values = append(values, opposite(value, fields[name], name)...)
		}
	}
	return values
}

var (
	ciphertext = regexp.MustCompile(`ENC\[AES256_GCM,data:[^,\s]*,iv:`)
	anyMAC     = regexp.MustCompile(`mac\W{1,6}ENC\[`)
)

// isLooseCiphertext spares a whole encrypted file, which whatever mounts it may be meant to decrypt.
func isLooseCiphertext(value string) bool {
	isEncrypted := strings.Contains(value, ciphertextMark) && ciphertext.MatchString(value)
	return isEncrypted && !anyMAC.MatchString(value)
}

// checkDecrypted refuses an object that has SOPS's ciphertext for a value, as when a file has lost its sops section or
// has come by a way on which belay does not decrypt. An operator's own kind may bring that section along.
func checkDecrypted(o *object.Object) error {
	ref := object.RefOf(o)
	if o.Object["sops"] != nil && ref.Group != "" {
		return nil
	}

	values := redact.Scalars(o.Object)
	if ref.IsSecret() {
		for _, encoded := range redact.Scalars(o.Object["data"]) {
			decoded, _ := base64.StdEncoding.DecodeString(encoded) // The server reports what is not base64.
			values = append(values, string(decoded))
		}
	}
	if slices.ContainsFunc(values, isLooseCiphertext) {
		return fmt.Errorf("%s has a value that is still encrypted; SOPS needs the file whole, with its sops section, "+
			"as a manifest, a values file or a local file of a kustomization", ref)
	}
	return nil
}
