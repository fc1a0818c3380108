apiVersion: v1
kind: Secret
metadata:
  name: web
stringData:
  PAYMENTS_KEY: {{ .Values.paymentsKey | quote }}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: web
spec:
  replicas: {{ .Values.replicas }}
  selector:
    matchLabels: {app: web}
  template:
    metadata:
      labels: {app: web}
    spec:
      containers:
        - name: web
          image: example.com/shop/web
          env:
            - {name: CURRENCY, value: {{ .Values.currency | quote }}}
          envFrom:
            - secretRef: {name: web}
---
apiVersion: v1
kind: Service
metadata:
  name: web
spec:
  selector: {app: web}
  ports: [{port: 80}]
