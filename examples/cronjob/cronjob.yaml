# A nightly drift scan from inside the cluster. The account can read the stack's kinds in one namespace, and no more.
# Build the image from the Dockerfile, and add a rule for each further kind that the stack has.
apiVersion: v1
kind: ServiceAccount
metadata:
  name: belay-drift
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: belay-drift
rules:
  - apiGroups: [""]
    resources: [configmaps, namespaces, services, serviceaccounts]
    verbs: [get, list]
  - apiGroups: [apps]
    resources: [deployments]
    verbs: [get, list]
  # Helm's records are Secrets. Without this, the scan shows all else, and never exits 0.
  - apiGroups: [""]
    resources: [secrets]
    verbs: [get, list]
  # To tell autoscaled replicas from drift.
  - apiGroups: [autoscaling]
    resources: [horizontalpodautoscalers]
    verbs: [list]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: belay-drift
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: belay-drift}
subjects:
  - {kind: ServiceAccount, name: belay-drift}
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: belay-drift
data:
  # Drift is measured from the baseline in the backend, so this config needs no workloads.
  # Repeat the stack's ignore rules here, if it has any.
  belay.yaml: |
    project: shop
    backend: ${BELAY_BACKEND}
    notify:
      - slackEnv: SLACK_URL
    stacks:
      demo:
        cluster: {inCluster: true}
---
apiVersion: batch/v1
kind: CronJob
metadata:
  name: belay-drift
spec:
  schedule: "17 3 * * *"
  concurrencyPolicy: Forbid
  jobTemplate:
    spec:
      backoffLimit: 2
      # Drift is a finding, and would be the same on a retry.
      podFailurePolicy:
        rules:
          - action: FailJob
            onExitCodes: {operator: In, values: [2]}
      template:
        spec:
          serviceAccountName: belay-drift
          restartPolicy: Never
          containers:
            - name: belay
              image: ghcr.io/belay/belay:0.3.0
              args: [-f, config/belay.yaml, drift, demo]
              workingDir: /work
              # BELAY_BACKEND, PULUMI_CONFIG_PASSPHRASE, SLACK_URL, and read-only credentials for the backend.
              envFrom:
                - secretRef: {name: belay}
              securityContext:
                runAsNonRoot: true
                readOnlyRootFilesystem: true
                allowPrivilegeEscalation: false
                capabilities: {drop: [ALL]}
                seccompProfile: {type: RuntimeDefault}
              volumeMounts:
                - {name: config, mountPath: /work/config}
          volumes:
            - name: config
              configMap: {name: belay-drift}
