project: site
stacks:
  dev:
    program: .
    cluster: {context: local}
