package relay

import (
	"encoding/json"
	"net/http"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/client-go/util/csaupgrade"

	"github.com/belay/belay/internal/cluster"
)

// limitTakeover is for the JSON patch with which the provider begins an update. That moves all that kubectl has set to the
// provider's manager, whose apply then removes it, though no preview has said so. It is left to take only what the provider
// itself has written by a client-side apply.
func (s *interceptor) limitTakeover(request *http.Request, target cluster.Target) error {
	proposed, err := proposedManagers(request)
	if len(proposed) == 0 {
		return err
	}
	live, err := s.client.Get(request.Context(), target.Ref, target.Version)
	if live == nil {
		return err
	}

	clientSide := sets.New[string]()
	for _, entry := range live.GetManagedFields() {
		if strings.HasPrefix(entry.Manager, "pulumi-kubernetes") || strings.HasPrefix(entry.Manager, "pulumi-resource-kubernetes") {
			clientSide.Insert(entry.Manager)
		}
	}

	own := proposed[len(proposed)-1] // The provider puts its entry last.
	patch, err := csaupgrade.UpgradeManagedFieldsPatch(live, clientSide, own.Manager)
	if err != nil {
		return err
	}
	if patch == nil {
		patch = []byte("[]")
	}
	return cluster.SetBody(request, json.RawMessage(patch))
}

// proposedManagers returns nil for any other request.
func proposedManagers(request *http.Request) ([]metav1.ManagedFieldsEntry, error) {
	if types.PatchType(request.Header.Get("Content-Type")) != types.JSONPatchType {
		return nil, nil
	}
	body, err := cluster.ReadBody(request)
	managers, _ := cluster.ManagersIn(body)
	return managers, err
}
