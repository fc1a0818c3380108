# Staging and prod from one template. ../ci/github/promote.yml takes a commit through both,
# and review.yml beside it keeps a stack for each pull request.
project: promotion
vars:
  paymentsKey: {env: PAYMENTS_KEY, secret: true}
templates:
  shop:
    failFast: true
    onFailure: undo
    verify:
      helmTests: true
      soak: 2m
      command: [./smoke.sh]
    workloads:
      web:
        helm:
          chart: ./chart
          valuesFiles: [values/common.yaml]
          secretValuesFiles: []
          values: {paymentsKey: "${var.paymentsKey}"}
        restartOnChange: true
      mail-catcher:
        manifests: [mail-catcher.yaml]
stacks:
  staging:
    extends: shop
    cluster: {context: staging}
    namespace: shop-staging
    guards:
      namespaces: [shop-staging]
  prod:
    extends: shop
    after: [staging]
    cluster: {context: prod}
    namespace: shop-prod
    guards:
      namespaces: [shop-prod]
      protect: [{kind: Service}] # A new one would have another address.
    workloads:
      mail-catcher: null
      web:
        helm:
          extraValuesFiles: [values/prod.yaml]
        patches: # The chart has no value for this.
          - target: {kind: Deployment, name: web}
            patch: "spec: {minReadySeconds: 1}"
  pr-*:
    extends: shop
    cluster: {context: staging}
    namespace: shop-${stack}
    verify: {soak: 0s}
    guards:
      namespaces: ["shop-${stack}"]
