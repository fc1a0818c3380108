apiVersion: apps/v1
kind: Deployment
metadata:
  name: mail-catcher
spec:
  selector:
    matchLabels: {app: mail-catcher}
  template:
    metadata:
      labels: {app: mail-catcher}
    spec:
      containers:
        - name: mail-catcher
          image: example.com/tools/mail-catcher:1
