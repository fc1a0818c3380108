// A provider that finds its cluster by a variable of its own. With HOOK, a transform on the stack sets an option.
import * as k8s from "@pulumi/kubernetes";
import * as pulumi from "@pulumi/pulumi";

if (process.env.HOOK) {
    const hook = new pulumi.ResourceHook("late", async () => {});
    pulumi.runtime.registerResourceTransform(({props, opts}) => ({props, opts: {...opts, hooks: {beforeDelete: [hook]}}}));
}

const provider = new k8s.Provider("edge", {}, {envVarMappings: {EDGE_KUBECONFIG: "KUBECONFIG"}});
new k8s.core.v1.ConfigMap("a", {metadata: {name: "a", namespace: pulumi.getProject()}}, {provider});
