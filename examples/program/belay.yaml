project: site
stacks:
  dev:
    cluster: {context: local}
    namespace: default
