package cluster

import (
	"encoding/json"
	"net/http"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/yaml"

	"github.com/belay/belay/internal/base/text"
	"github.com/belay/belay/internal/model/object"
	"github.com/belay/belay/internal/model/redact"
)

// withoutEcho masks a Secret's values in the server's rejection of it, since admission may quote whatever it was sent.
// Here they can be masked however short they are, which elsewhere would garble unrelated messages.
func withoutEcho(request *http.Request, sent []byte, response *http.Response) *http.Response {
	rejected := response.StatusCode >= 400 && response.StatusCode != http.StatusConflict
	sendsSecret := len(sent) > 0 && strings.Contains(request.URL.Path, "/secrets")
	if !rejected || !sendsSecret {
		return response
	}

	var status metav1.Status
	secret := &object.Object{}
	answer, _ := ReadAnswer(response) // It is in memory.
	isStatus := json.Unmarshal(answer, &status) == nil && status.Kind == "Status"
	if !isStatus || yaml.Unmarshal(text.EscapeForYAML(sent), &secret.Object) != nil {
		return response
	}

	var mask redact.Redactor
	mask.AddWords(redact.AllInSecret(secret)...)
	status.Message = mask.Redact(status.Message)
	if status.Details != nil {
		for i, cause := range status.Details.Causes {
			status.Details.Causes[i].Message = mask.Redact(cause.Message)
		}
	}

	masked := Answer(request, status)
	masked.StatusCode = response.StatusCode
	masked.Header["Retry-After"] = response.Header["Retry-After"]
	return masked
}
