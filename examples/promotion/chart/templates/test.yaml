apiVersion: batch/v1
kind: Job
metadata:
  name: web-test
  annotations:
    helm.sh/hook: test
spec:
  backoffLimit: 0
  template:
    spec:
      restartPolicy: Never
      containers:
        - name: get
          image: example.com/tools/curl:8
          args: [--fail, "http://web"]
