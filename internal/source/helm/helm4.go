package helm

import (
	"bytes"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"path"
	"strings"
	"sync/atomic"

	"github.com/BurntSushi/toml"
	ocispec "github.com/opencontainers/image-spec/specs-go/v1"
	"github.com/santhosh-tekuri/jsonschema/v6"
	"helm.sh/helm/v3/pkg/registry"
	"sigs.k8s.io/yaml"
)

// These let Helm 3's library take the charts that Helm 4 takes.

// withHelm4Functions gives an action those that Helm 3 lacks.
func withHelm4Functions(a action) action {
	for i, word := range a {
		if word == "mustToYaml" || word == "mustToToml" {
			a[i] = ownFunction(word)
		}
	}
	return a
}

// mustToYaml fails where toYaml gives no text.
func mustToYaml(value any) (string, error) {
	encoded, err := yaml.Marshal(value)
	return strings.TrimSuffix(string(encoded), "\n"), err
}

// mustToToml fails where toToml gives the text of its error.
func mustToToml(value any) (string, error) {
	encoded, err := toml.Marshal(value)
	return string(encoded), err
}

// withoutLooseURNs returns a values schema without its references to URNs that it does not define. Nothing can resolve those, so
// they allow any value.
func withoutLooseURNs(schema []byte) []byte {
	if !bytes.Contains(schema, []byte(`"urn:`)) {
		return schema
	}
	parsed, err := jsonschema.UnmarshalJSON(bytes.NewReader(schema))
	if err != nil {
		return schema // Helm says what is wrong with it.
	}

	defined := map[string]bool{}
	eachMap(parsed, func(fields map[string]any) {
		defined[urnIn(fields["$id"])] = true
		defined[urnIn(fields["id"])] = true
	})
	eachMap(parsed, func(fields map[string]any) {
		if urn := urnIn(fields["$ref"]); urn != "" && !defined[urn] {
			delete(fields, "$ref")
		}
	})
	edited, _ := json.Marshal(parsed) // It was parsed from JSON.
	return edited
}

// urnIn returns "" for any other value.
func urnIn(value any) string {
	address, _ := value.(string)
	if !strings.HasPrefix(address, "urn:") {
		return ""
	}
	urn, _, _ := strings.Cut(address, "#")
	return urn
}

func eachMap(value any, visit func(map[string]any)) {
	switch value := value.(type) {
	case map[string]any:
		visit(value)
		for _, field := range value {
			eachMap(field, visit)
		}
	case []any:
		for _, element := range value {
			eachMap(element, visit)
		}
	}
}

// indexReader notes the manifests of an OCI index as that goes by, since Helm 3's client cannot pull from one.
type indexReader struct {
	next http.RoundTripper
	// pinned is the digest in the chart's reference, if that has one.
	pinned    string
	manifests atomic.Pointer[[]ocispec.Descriptor]
}

// maxIndex is what registries take for one manifest.
const maxIndex = 4 << 20

func (r *indexReader) RoundTrip(request *http.Request) (*http.Response, error) {
	response, err := r.next.RoundTrip(request)
	if err != nil || response.Header.Get("Content-Type") != ocispec.MediaTypeImageIndex {
		return response, err
	}

	body, err := io.ReadAll(io.LimitReader(response.Body, maxIndex))
	if err = errors.Join(err, response.Body.Close()); err != nil {
		return nil, err
	}
	response.Body = io.NopCloser(bytes.NewReader(body))

	var index ocispec.Index
	isGenuine := r.pinned == "" || r.pinned == fmt.Sprintf("sha256:%x", sha256.Sum256(body))
	if isGenuine && json.Unmarshal(body, &index) == nil {
		r.manifests.CompareAndSwap(nil, &index.Manifests)
	}
	return response, nil
}

// pull takes the first chart of an index. Its other manifests are attestations, or images of the same tag.
func (r *indexReader) pull(client *registry.Client, reference string) (*registry.PullResult, error) {
	_, r.pinned, _ = strings.Cut(reference, "@")
	pulled, err := client.Pull(reference)
	manifests := r.manifests.Load()
	if err == nil || manifests == nil {
		return pulled, err
	}

	folder, tagged := path.Split(reference)
	name := tagged[:strings.IndexAny(tagged+":", ":@")]
	errs := []error{errors.New("it is an index with no chart in it")}
	for _, manifest := range *manifests {
		if pulled, err = client.Pull(folder + name + "@" + manifest.Digest.String()); err == nil {
			pulled.Ref = reference
			return pulled, nil
		}
		errs = append(errs, err)
	}
	return nil, errors.Join(errs...)
}
