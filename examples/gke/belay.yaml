# A GKE cluster, and an application on it.
project: shop
backend: gs://my-state/shop
stacks:
  cluster:
    gke:
      project: my-project
      location: europe-west4
      name: shop
      releaseChannel: REGULAR
      authorizedNetworks: [203.0.113.0/24]
      nodePools:
        general:
          machineType: e2-standard-4
          autoscaling: {min: 1, max: 5}
  app:
    after: [cluster]
    cluster:
      gke: {project: my-project, location: europe-west4, name: shop}
    namespace: shop
    workloads:
      base:
        manifests: [../shop/k8s/]
