# One set of workloads on several clusters, with a canary first.
project: shop
backend: ${BELAY_BACKEND}
templates:
  shop:
    namespace: shop
    workloads:
      base:
        manifests: [../shop/k8s/]
      cache:
        helm:
          chart: ../shop/charts/cache
          values: {replicas: 2}
        dependsOn: [base]
stacks:
  canary:
    extends: shop
    cluster: {context: canary}
  europe:
    extends: shop
    after: [canary]
    cluster: {context: europe}
  america:
    extends: shop
    after: [canary]
    cluster: {context: america}
    workloads:
      cache:
        helm:
          values: {replicas: 5}
