apiVersion: v1
kind: Namespace
metadata:
  name: shop
---
apiVersion: v1
kind: ServiceAccount
metadata:
  name: web
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: settings
data:
  CURRENCY: EUR
  CACHE_ADDRESS: cache:6379
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: features
data:
  WISH_LIST: "true"
