package plan

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/belay/belay/internal/model/object"
)

var (
	immutable = regexp.MustCompile(
		`immutable|cannot change|may not change|may not be changed|updates to .* forbidden|must not be changed|self == oldSelf`)
)

func statusOf(err error) metav1.Status {
	status := metav1.Status{}
	if answer, ok := errors.AsType[*apierrors.StatusError](err); ok {
		status = answer.ErrStatus
	}
	if status.Details == nil {
		status.Details = &metav1.StatusDetails{}
	}
	return status
}

// ImmutableFields returns the fields that the server's refusal of an update shows cannot change. Words alone are no
// evidence, since a policy or a webhook may use any: the server's own validation must blame a field with each cause.
// An object that is wrong in any other way too gives nothing, since its replacement would fail.
func ImmutableFields(refusal error) []string {
	status := statusOf(refusal)
	if !apierrors.IsInvalid(refusal) || strings.HasPrefix(status.Message, "admission webhook ") {
		return nil
	}

	var fields []string
	for _, cause := range status.Details.Causes {
		if cause.Field == "" || !immutable.MatchString(verdictIn(cause.Message)) {
			return nil
		}
		fields = append(fields, strings.TrimSuffix(cause.Field, "s[0]"))
	}
	return fields
}

var quoted = regexp.MustCompile(`"(?:[^"\\]|\\.)*"`)

// verdictIn leaves out the values that a cause quotes, which are the user's words and not the server's.
func verdictIn(message string) string { return quoted.ReplaceAllString(message, `""`) }

// CreateWouldPass reads the answer to a dry run of a replacement's create, sent while the old object is still there.
// The server finds the name taken only after validation and admission, and a Service finds its own address and ports taken.
func CreateWouldPass(answer error, old *object.Object) bool {
	if answer == nil || apierrors.IsAlreadyExists(answer) {
		return true
	}

	causes := statusOf(answer).Details.Causes
	return apierrors.IsInvalid(answer) && len(causes) > 0 && !slices.ContainsFunc(causes, func(cause metav1.StatusCause) bool {
		return !takenBy(old, cause)
	})
}

var allocated = regexp.MustCompile(
	`(?:Invalid value: (\d+): provided port|failed to allocate IP (\S+): provided IP) is already allocated`)

func takenBy(old *object.Object, cause metav1.StatusCause) bool {
	match := allocated.FindStringSubmatch(cause.Message)
	if match == nil || old == nil {
		return false
	}

	port, address := match[1], match[2]
	if address != "" {
		addresses, _, _ := unstructured.NestedStringSlice(old.Object, "spec", "clusterIPs")
		return slices.Contains(addresses, address)
	}

	ports, _, _ := unstructured.NestedSlice(old.Object, "spec", "ports")
	return slices.ContainsFunc(ports, func(element any) bool {
		fields, _ := element.(map[string]any)
		return fmt.Sprint(fields["nodePort"]) == port
	})
}
