#!/bin/sh
# belay runs this after each deploy, with the stack's context as kubectl's current one.
set -eu
kubectl --namespace "$BELAY_NAMESPACE" rollout status deployment/web --timeout 1m
