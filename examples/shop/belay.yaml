project: shop
stacks:
  demo:
    cluster:
      context: local
    namespace: shop
    workloads:
      base:
        manifests: [k8s/]
      cache:
        helm:
          chart: ./charts/cache
          values: {replicas: 2}
        dependsOn: [base]
      web:
        kustomize: overlays/prod
        dependsOn: [cache]
