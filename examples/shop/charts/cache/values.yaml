replicas: 1
image: redis:7
