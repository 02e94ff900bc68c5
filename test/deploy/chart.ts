/** The chart, through Helm itself. Its two shapes are the examples in docs/reference/deploy.md. */
import { execFile } from "node:child_process";
import { readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { promisify } from "node:util";
import { parse, parseAllDocuments } from "yaml";
import { deployTool } from "../rig/kubernetes.js";
import { ROOT } from "../support/command.js";
import { tempFolder } from "../support/folders.js";

export const CHART = `${ROOT}helm/graphfeed`;
export const secret = (key, name = "shop") => ({ secretKeyRef: { name, key } });

const page = readFileSync(`${ROOT}docs/reference/deploy.md`, "utf8");
const example = (name) => ({
  image: { repository: "graphfeed" },
  ...parse(new RegExp(`^\`\`\`yaml ${name}\n([^]*?)^\`\`\``, "m").exec(page)[1]),
});
const schemas = { shop: "node Item { key: String @key  n: I64?  text: String? }" };
export const S3 = { ...example("s3.yaml"), schemas };
export const VOLUME = { ...example("volume.yaml"), schemas };
export const DATABASE = example("database.yaml");
export const TABLE = example("table.yaml");
export const SECRETS = example("secrets.yaml");
export const MONITORED = { serviceMonitor: { enabled: true }, alerts: { enabled: true }, dashboard: { enabled: true } };

/** Every option that fits both shapes. */
export const EVERYTHING = {
  image: { tag: "1", pullSecrets: ["pull"] },
  config: {
    sources: { shop: { policy: "policy.yaml" }, docs: { lancedb: "/mnt/lake/db", table: "docs" } },
    sinks: {
      "docs.kafka": { source: "docs", kafka: { brokers: ["kafka:9092"], ssl: { ca: secret("ca.crt", "tls") } } },
    },
  },
  files: { "policy.yaml": "version: 1\nrules: []\n" },
  mounts: { lake: { persistentVolumeClaim: { claimName: "lake" } } },
  ingress: { enabled: true, className: "nginx", host: "feed.example", tlsSecret: "tls" },
  service: { port: 80, annotations: { note: 'a "b" {{ c }}' } },
  serviceAccount: { annotations: { role: "reader" } },
  pod: {
    labels: { team: "true" },
    annotations: { note: "it's: ${HOME} #1" },
    nodeSelector: { disk: "ssd" },
    tolerations: [{ key: "data", operator: "Exists" }],
    affinity: {
      nodeAffinity: {
        requiredDuringSchedulingIgnoredDuringExecution: {
          nodeSelectorTerms: [{ matchExpressions: [{ key: "zone", operator: "Exists" }] }],
        },
      },
    },
  },
  verify: { enabled: true, sinks: ["docs.kafka"] },
  serviceMonitor: { enabled: true, labels: { release: "prometheus" } },
  alerts: { enabled: true, runbookUrl: "https://wiki.example/operations" },
  dashboard: { enabled: true },
};

/** Each of `layers` is a values file. Without a kubeconfig of ours, Helm is given one that names no cluster. */
export async function helm(args: string[], layers = [], kubeconfig = undefined) {
  const folder = tempFolder();
  const files = layers.flatMap((layer, index) => {
    writeFileSync(join(folder, `${index}.json`), JSON.stringify(layer));
    return ["--values", join(folder, `${index}.json`)];
  });
  const env = { HOME: folder, KUBECONFIG: kubeconfig ?? join(folder, "none") };
  const ran = promisify(execFile)(deployTool("helm"), [...args, ...files], { env });
  return (await ran.catch(({ stdout, stderr }) => Promise.reject(new Error(stdout + stderr)))).stdout;
}

export const render = (...layers) => renderAs("shop", "feeds", layers);

export async function renderAs(release, namespace, layers) {
  const text = await helm(["template", release, CHART, "--namespace", namespace], layers);
  // Kubernetes reads YAML 1.1, where more words are booleans.
  const objects = parseAllDocuments(text, { version: "1.1" }).map((document) => document.toJS());
  const all = (kind) => objects.filter((object) => object?.kind === kind);
  const workloads = [...all("Deployment"), ...all("CronJob")];
  const pods = Object.fromEntries(
    workloads
      .map(({ spec }) => (spec.jobTemplate?.spec ?? spec).template)
      .map((pod) => [pod.metadata.labels["app.kubernetes.io/component"], pod]),
  );
  return { text, all, pods };
}
