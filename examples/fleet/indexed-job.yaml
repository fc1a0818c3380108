# Scans a fleet for drift in four pods. Each takes every fourth stack, and all share one backend.
# The ConfigMap belay-fleet holds belay.yaml, and the Secret belay-clusters a kubeconfig with every context.
apiVersion: batch/v1
kind: Job
metadata:
  name: belay-fleet-drift
spec:
  completionMode: Indexed
  completions: 4
  parallelism: 4
  backoffLimitPerIndex: 0
  template:
    spec:
      restartPolicy: Never
      automountServiceAccountToken: false
      containers:
        - name: belay
          image: ghcr.io/belay/belay:0.3.0
          args: [-f, /config/belay.yaml, drift, --all, --parallel, "4", --shard, $(SHARD)/4]
          env:
            - name: SHARD
              valueFrom:
                fieldRef: {fieldPath: "metadata.annotations['batch.kubernetes.io/job-completion-index']"}
            - {name: KUBECONFIG, value: /clusters/kubeconfig}
          envFrom:
            - secretRef: {name: belay}
          securityContext:
            runAsNonRoot: true
            readOnlyRootFilesystem: true
            allowPrivilegeEscalation: false
          volumeMounts:
            - {name: config, mountPath: /config}
            - {name: clusters, mountPath: /clusters}
            # Only refresh needs it, for the engine.
            - {name: tmp, mountPath: /tmp}
      volumes:
        - name: config
          configMap: {name: belay-fleet}
        - name: clusters
          secret: {secretName: belay-clusters}
        - name: tmp
          emptyDir: {}
