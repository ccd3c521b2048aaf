/** Each probe exercises a part of the interface, and most report what they saw in a ConfigMap. */

import {
  type Cluster,
  type Context,
  Failure,
  HostError,
  type Infer,
  type Json,
  type Manifest,
  type Parent,
  type ReadOptions,
  type Response,
  type Source,
  schema,
  stringifyJson,
  ToolError,
} from "@wasmop/sdk";
import { specFields } from "./hello.ts";

export const spec = schema.object({
  ...specFields,
  probe: schema.string().optional(),
  text: schema.string().optional(),
  padding: schema.string().optional(),
  url: schema.string().optional(),
  big: schema.int64().optional(),
});

type Probe = (parent: Parent<Infer<typeof spec>>, context: Context) => Response;

const REMOTE: Cluster = { secret: { name: "remote" }, kubeconfig: { key: "kubeconfig" } };

// The generator must get a fresh seed on each call, even though the build has used it.
Math.random();

const decode = (bytes: Uint8Array) => new TextDecoder().decode(bytes);
const configMap = (name: string, data?: Json): Manifest => ({
  apiVersion: "v1",
  kind: "ConfigMap",
  metadata: { name },
  data,
});
const report = (name: string, facts: Json) => configMap(name, { report: stringifyJson(facts) });

function attempt(read: () => unknown): unknown {
  try {
    return read() ?? null;
  } catch (error) {
    if (error instanceof HostError) return { error: error.kind };
    throw error;
  }
}

export const probes: Record<string, Probe> = {
  echo({ name, json, spec: { text = "", padding = "", big = 0n } }, context) {
    context.log("info", text, { probe: "echo" });
    console.log(`printed ${text}`);
    const paddingBytes = new TextEncoder().encode(padding).length;
    const facts = { text, paddingBytes, big: big + 1n, untypedBig: json.spec.big ?? null };
    return { objects: [report(name, facts)], status: { big: big + 1n } };
  },

  chance({ name }, context) {
    const manifest = report(name, {
      now: context.now().getTime(),
      random: Array.from(context.randomBytes(16), (byte) => byte.toString(16).padStart(2, "0")).join(""),
      nativeNow: Date.now(),
      nativeRandom: Math.random(),
    });
    return { objects: [{ manifest, fingerprint: "chance" }] };
  },

  reads({ name }, context) {
    const data = (kind: string, wanted: string, where?: ReadOptions) =>
      attempt(() => context.get("v1", kind, wanted, where)?.data);
    const facts = {
      get: data("ConfigMap", "wanted"),
      absent: data("ConfigMap", "absent"),
      denied: data("Secret", "denied"),
      list: attempt(() => context.list("v1", "ConfigMap", "probe=yes").map((each) => each.metadata.name)),
      remote: data("ConfigMap", "wanted", { namespace: "default", cluster: REMOTE }),
      discover: attempt(() => {
        const { version, kinds } = context.discover();
        const served = kinds.find((each) => each.apiVersion === "apps/v1" && each.kind === "Deployment");
        return { version, plural: served?.plural ?? null };
      }),
      compare: attempt(() => {
        const { exists, changed } = context.compare(configMap("wanted", { text: "changed" }));
        return { exists, changed };
      }),
      podLog: attempt(() => context.podLog("pod", { container: "main", tailLines: 1 })),
    };
    return { objects: [report(name, facts)] };
  },

  sources({ name, spec: { url = "" } }, context) {
    const source: Source = { kind: "git", url, pollSeconds: 0 };
    const resolved = context.resolve(source, "main");
    const tree = context.open(source, resolved);
    const mounts = { "/source": tree, "/source/work/kustomization.yaml": "resources: [../base]\n" };
    const kustomize = (path: string) => {
      try {
        return { output: decode(context.runTool("kustomize", mounts, { path })) };
      } catch (error) {
        if (!(error instanceof ToolError)) throw error;
        return error.needs.length > 0 ? { needs: error.needs } : { failed: error.message };
      }
    };
    const facts = {
      resolved,
      entries: attempt(() => tree.entries("", { recursive: true }).map(({ path, kind }) => [path, kind])),
      read: attempt(() => decode(tree.read("base/greeting.txt"))),
      missing: attempt(() => decode(tree.read("absent.txt"))),
      tool: attempt(() => kustomize("/source/work")),
      toolFailed: attempt(() => kustomize("/absent")),
    };
    return { objects: [report(name, facts)] };
  },

  http({ name, spec: { url = "", text = "" } }, context) {
    const http = attempt(() => {
      const { status, headers, body } = context.http({
        method: "POST",
        url,
        headers: { "x-probe": "yes" },
        body: text,
      });
      return { status, header: headers["x-answer"] ?? null, body: decode(body) };
    });
    return { objects: [report(name, { http })] };
  },

  modes({ name, spec: { text, url } }) {
    const objects: Response["objects"] = [
      {
        manifest: configMap(`${name}-apply`, { text }),
        wave: 1,
        adopt: true,
        recreate: true,
        hold: true,
        whenDropped: "leave",
        whenParentDeleted: "delete",
        keepLive: ["/data/kept"],
        remove: ["/data/removed"],
        propagation: "foreground",
      },
      { manifest: configMap(`${name}-create`, { text }), mode: "create" },
      ...(["keep", "delete", "release"] as const).map((mode) => ({ manifest: configMap(`${name}-${mode}`), mode })),
    ];
    if (url !== undefined) {
      const manifest = configMap(`${name}-remote`, { text });
      manifest.metadata.namespace = "default";
      objects.push({ manifest, cluster: REMOTE });
    }
    return { objects };
  },

  response: ({ name, spec: { text: message = "" } }) => ({
    objects: [configMap(name)],
    health: { state: "degraded", message },
    events: [
      { reason: "Probed", message },
      { reason: "Warned", message, warning: true },
    ],
    requeueAfterMillis: 3_600_000,
    parentPatch: { metadata: { labels: { probed: "yes" } } },
    prune: false,
  }),

  request(parent, { children, lastPass }) {
    const name = `${parent.name}-child`;
    const child = children.find(({ object }) => object.metadata.name === name);
    const facts = {
      child: child ? { name, wave: child.wave, health: child.health?.state ?? null } : null,
      lastPass: lastPass?.find((outcome) => outcome.name === name)?.effect ?? null,
    };
    return { objects: [{ manifest: configMap(name), wave: -1 }, report(parent.name, facts)] };
  },

  others({ name, spec }, context) {
    const web = { apiVersion: "apps/v1", kind: "Deployment", metadata: { name: "web" }, spec: { replicas: spec.size } };
    const facts = {
      optional: attempt(() => context.getIfGranted("v1", "Secret", "denied")),
      packed: attempt(() => decode(context.packed.read("tool"))),
    };
    return {
      objects: [
        { manifest: report(name, facts), readyWhen: "has(self.data.report)" },
        { manifest: web, patch: true, subresource: "scale", optional: true },
      ],
    };
  },

  memo({ name, spec: { text = "" } }, { memo }) {
    if (memo === undefined) throw new Failure("there is no memo", { memo: text });
    return { objects: [report(name, { memo })], memo, sequential: true };
  },

  permanent({ spec: { text: message = "", big } }) {
    const events = [{ reason: "Warned", message, warning: true }];
    throw new Failure(message, { permanent: true, reason: "Probed", status: { big }, events });
  },

  transient({ spec: { text = "" } }) {
    throw new Failure(text);
  },

  panic({ spec: { text } }) {
    throw new Error(text); // the panic probe
  },
};
