// Package cluster runs a real Kubernetes control plane on loopback, with a stand-in for the kubelet.
package cluster

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"

	"github.com/belay/belay/e2e/tools"
)

// Context is the name of the one context in the kubeconfigs that this package writes.
const Context = "local"

// Cluster is a running control plane.
type Cluster struct {
	*Authority
	URL string
	// Kubeconfig is the path of an administrator's kubeconfig.
	Kubeconfig string
	Client     kubernetes.Interface
	Dynamic    dynamic.Interface

	dir         string
	servers     []*tools.Server
	stopKubelet context.CancelFunc
}

// Start returns once the cluster runs pods.
func Start(ctx context.Context, authority *Authority) (*Cluster, error) {
	c, err := startOnce(ctx, authority)
	// Another process can take a free port before the server binds it.
	if err != nil && strings.Contains(err.Error(), "address already in use") {
		return startOnce(ctx, authority)
	}
	return c, err
}

func startOnce(ctx context.Context, authority *Authority) (*Cluster, error) {
	dir, err := os.MkdirTemp("", "belay-cluster-")
	if err != nil {
		return nil, err
	}
	port := tools.FreePort()
	c := &Cluster{
		Authority: authority, URL: fmt.Sprint("https://127.0.0.1:", port),
		Kubeconfig: filepath.Join(dir, "kubeconfig"), dir: dir, stopKubelet: func() {},
	}
	if err := c.start(ctx, port); err != nil {
		c.Stop()
		return nil, err
	}
	return c, nil
}

func (c *Cluster) start(ctx context.Context, port int) error {
	certificate, key := c.Issue(time.Now().AddDate(0, 1, 0))
	var errs []error
	for name, content := range map[string][]byte{"ca.crt": c.CA, "tls.crt": certificate, "tls.key": key,
		"tokens.csv": []byte(c.Token + ",admin,admin,system:masters\n")} {
		errs = append(errs, os.WriteFile(filepath.Join(c.dir, name), content, 0o600))
	}
	if err := errors.Join(append(errs, c.WriteKubeconfig(c.Kubeconfig, c.URL, c.Token))...); err != nil {
		return err
	}
	config := &rest.Config{
		Host: c.URL, BearerToken: c.Token, TLSClientConfig: rest.TLSClientConfig{CAData: c.CA},
		QPS: -1, WarningHandler: rest.NoWarnings{}, UserAgent: "tester",
	}
	c.Client = kubernetes.NewForConfigOrDie(config)
	c.Dynamic = dynamic.NewForConfigOrDie(config)

	etcdPort := tools.FreePort()
	etcd, peer := fmt.Sprint("http://127.0.0.1:", etcdPort), fmt.Sprint("http://127.0.0.1:", tools.FreePort())
	client := []string{
		"--kubeconfig=kubeconfig", "--leader-elect=false", "--secure-port=0", "--kube-api-qps=500", "--kube-api-burst=1000",
	}
	for _, part := range []struct {
		program string
		args    []string
		ready   func() error
	}{
		{"etcd", []string{"--data-dir=etcd", "--unsafe-no-fsync", "--log-level=error", "--quota-backend-bytes=8000000000",
			"--listen-client-urls=" + etcd, "--advertise-client-urls=" + etcd,
			"--listen-peer-urls=" + peer, "--initial-advertise-peer-urls=" + peer, "--initial-cluster=default=" + peer},
			tools.Listening(etcdPort)},
		{"kube-apiserver", []string{"--etcd-servers=" + etcd, "--bind-address=127.0.0.1", fmt.Sprint("--secure-port=", port),
			"--advertise-address=127.0.0.1", "--endpoint-reconciler-type=none",
			"--tls-cert-file=tls.crt", "--tls-private-key-file=tls.key",
			"--client-ca-file=ca.crt", "--token-auth-file=tokens.csv", "--authorization-mode=RBAC", "--allow-privileged",
			"--service-account-key-file=tls.key", "--service-account-signing-key-file=tls.key", "--service-account-issuer=" + c.URL,
			// A call to a webhook then goes to an endpoint, of which there is none, and not out to a cluster IP.
			"--enable-aggregator-routing", "--service-cluster-ip-range=10.96.0.0/16"},
			func() error {
				return c.Client.Discovery().RESTClient().Get().AbsPath("/readyz").MaxRetries(0).Do(ctx).Error()
			}},
		{"kube-scheduler", client, func() error { return nil }},
		{"kube-controller-manager", append(slices.Clone(client), "--service-account-private-key-file=tls.key", "--root-ca-file=ca.crt",
			"--controllers=*,-node-lifecycle-controller,-horizontal-pod-autoscaler-controller"), func() error {
			_, err := c.Client.CoreV1().ServiceAccounts("default").Get(ctx, "default", metav1.GetOptions{})
			return err
		}},
	} {
		server, err := tools.Start(ctx, c.dir, part.ready, part.program, part.args...)
		if err != nil {
			return err
		}
		c.servers = append(c.servers, server)
	}
	running, stop := context.WithCancel(context.WithoutCancel(ctx))
	c.stopKubelet = stop
	return startKubelet(running, c.Client)
}

// Stop kills the cluster, and removes its files.
func (c *Cluster) Stop() {
	c.stopKubelet()
	for _, server := range slices.Backward(c.servers) {
		server.Stop()
	}
	_ = os.RemoveAll(c.dir)
}

// WriteKubeconfig writes a kubeconfig for a server that this authority has certified.
func (a *Authority) WriteKubeconfig(path, server, token string) error {
	return clientcmd.WriteToFile(clientcmdapi.Config{
		Clusters:       map[string]*clientcmdapi.Cluster{Context: {Server: server, CertificateAuthorityData: a.CA}},
		AuthInfos:      map[string]*clientcmdapi.AuthInfo{Context: {Token: token}},
		Contexts:       map[string]*clientcmdapi.Context{Context: {Cluster: Context, AuthInfo: Context}},
		CurrentContext: Context,
	}, path)
}
