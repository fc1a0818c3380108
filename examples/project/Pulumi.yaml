# An ordinary Pulumi project. One in TypeScript, Python or Go is deployed the same way.
name: site
runtime: yaml
resources:
  settings:
    type: kubernetes:core/v1:ConfigMap
    properties:
      metadata: {name: settings}
      data: {greeting: hello}
  web:
    type: kubernetes:apps/v1:Deployment
    properties:
      metadata: {name: web}
      spec:
        selector: {matchLabels: {app: web}}
        template:
          metadata: {labels: {app: web}}
          spec:
            containers:
              - name: web
                image: nginx:1.27
                envFrom: [{configMapRef: {name: "${settings.metadata.name}"}}]
