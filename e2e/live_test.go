package e2e_test

import (
	"errors"

	"github.com/stretchr/testify/require"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// liveObject is what shows whether an object has been made again, written to, or given its declared value.
type liveObject struct {
	uid, resourceVersion string
	// value is what the fixtures vary: a ConfigMap's key, a Secret's password, or the image.
	value       string
	terminating bool
}

// inventoryOf holds a namespace's ConfigMaps, Secrets, Deployments and Jobs by Kind/name. Helm's records are among them.
type inventory map[string]liveObject

func inventoryOf(p *project) inventory {
	p.t.Helper()
	ctx, client, all := p.t.Context(), world.first.Client, metav1.ListOptions{}
	configMaps, configMapsErr := client.CoreV1().ConfigMaps(p.ns).List(ctx, all)
	secrets, secretsErr := client.CoreV1().Secrets(p.ns).List(ctx, all)
	deployments, deploymentsErr := client.AppsV1().Deployments(p.ns).List(ctx, all)
	jobs, jobsErr := client.BatchV1().Jobs(p.ns).List(ctx, all)
	require.NoError(p.t, errors.Join(configMapsErr, secretsErr, deploymentsErr, jobsErr))

	live := inventory{}
	add := func(kind string, meta metav1.ObjectMeta, value string) {
		live[kind+"/"+meta.Name] = liveObject{string(meta.UID), meta.ResourceVersion, value, meta.DeletionTimestamp != nil}
	}
	for _, o := range configMaps.Items {
		add("ConfigMap", o.ObjectMeta, o.Data["key"])
	}
	for _, o := range secrets.Items {
		add("Secret", o.ObjectMeta, string(o.Data["password"]))
	}
	for _, o := range deployments.Items {
		add("Deployment", o.ObjectMeta, o.Spec.Template.Spec.Containers[0].Image)
	}
	for _, o := range jobs.Items {
		add("Job", o.ObjectMeta, o.Spec.Template.Spec.Containers[0].Image)
	}

	// The cluster adds this one in its own time.
	delete(live, "ConfigMap/kube-root-ca.crt")
	return live
}
