// What a project in YAML cannot express. SIZE and OWNER change it.
import * as fs from "fs";
import * as k8s from "@pulumi/kubernetes";
import * as pulumi from "@pulumi/pulumi";

const namespace = pulumi.getProject();
const provider = new k8s.Provider("cluster", {namespace});

// A preview does not know the host of a database that is resized, and so plans to replace the ConfigMap.
class Database extends pulumi.dynamic.Resource {
    readonly host!: pulumi.Output<string>;
    constructor(name: string, size: string) {
        super({
            create: async (inputs: any) => ({id: name, outs: {size: inputs.size, host: "db.test"}}),
            update: async (_id: string, _olds: any, news: any) => ({outs: {size: news.size, host: "db.test"}}),
        }, name, {size, host: undefined});
    }
}
const database = new Database("orders", process.env.SIZE || "1");

// Nor does it run this.
database.host.apply(host => new k8s.core.v1.ServiceAccount("client", {metadata: {name: "client", labels: {host}}}, {provider}));

const farewell = new pulumi.ResourceHook("farewell", async args => fs.writeFileSync("../farewell", args.name));
const connection = new k8s.core.v1.ConfigMap("connection", {data: {host: database.host}},
    {provider, hooks: {beforeDelete: [farewell]}});

const group = namespace + ".example";
const define = (kind: string, scope: string) => new k8s.apiextensions.v1.CustomResourceDefinition(kind, {
    metadata: {name: `${kind.toLowerCase()}s.${group}`},
    spec: {
        group, scope, names: {kind, plural: kind.toLowerCase() + "s"},
        versions: [{name: "v1", served: true, storage: true, schema: {openAPIV3Schema: {type: "object"}}}],
    },
}, {provider});
new k8s.apiextensions.CustomResource("issuer", {apiVersion: group + "/v1", kind: "Issuer"},
    {provider, dependsOn: define("Issuer", "Cluster")});

const definition = define("Gadget", "Namespaced");
const kind = {apiVersion: group + "/v1", kind: "Gadget"};
const gadget = new k8s.apiextensions.CustomResource("gadget", {...kind, metadata: {name: "gadget"}}, {provider, dependsOn: definition});
new k8s.apiextensions.CustomResourcePatch("owner", {...kind, metadata: {name: "gadget", labels: {owner: process.env.OWNER || "a"}}},
    {provider, dependsOn: gadget});

export const api = k8s.core.v1.Service.get("api", "kubernetes").metadata.name;
export const whole = connection;
