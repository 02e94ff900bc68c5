import { readFileSync } from "node:fs";
import { expect, it, vi } from "vitest";
import { parse, parseAllDocuments } from "yaml";
import { readConfig } from "../../src/config/read-config.js";
import { VERSION } from "../../src/process/version.js";
import { missingForDeploy } from "../rig/kubernetes.js";
import { describeNeeding } from "../rig/needs.js";
import { SECRET } from "../support/receiver.js";
import { CHART, DATABASE, EVERYTHING, helm, MONITORED, render, S3, secret, SECRETS, TABLE, VOLUME } from "./chart.js";
import { node } from "./containers.js";

const HIDDEN = "73019284";
const sink = (more) => ({ config: { sinks: { out: { source: "shop", ...more } } } });
const source = (shop) => ({ config: { sources: { shop } } });
const hook = (more) => sink({ webhook: { url: "https://hook.example", secret: secret("hook"), ...more } });
const kafka = (more) => sink({ kafka: { brokers: ["kafka:9092"], ...more } });
const remote = (more) => ({ config: { sources: { live: { server: "https://a.example", graph: "g", ...more } } } });
const postgres = (url) => sink({ postgres: { url } });
const without = (values, key) => ({ ...values, [key]: undefined });

const STATED = { ...S3, config: { ...S3.config, state: "s3://acme-data/state" } };
const LEASELESS = { ...STATED, config: without(STATED.config, "coordination"), worker: { replicas: 1 } };
const TOKENLESS = without(S3, "server");
const OPEN = { ...TOKENLESS, config: { ...S3.config, server: { unauthenticated: true } } };
const INGRESS = { ingress: { enabled: true, host: "feed.example" } };
const PEM = `-----BEGIN PRIVATE KEY-----\n${HIDDEN}`;

/** What is wrong, the sound values, the change to them, and the fix that the message names. */
const UNSAFE = [
  ["no image", S3, { image: { repository: "" } }, "set image.repository"],
  ["no source", without(S3, "config"), {}, "name a source in config.sources"],
  ["a source with no place", S3, { config: { sources: { docs: { table: "t" } } } }, "needs store, or lancedb"],
  ["a remote source with no graph", S3, remote({ graph: undefined }), "or server and graph"],
  ["a mirror that is hidden in a Secret", S3, sink({ lancedb: { path: secret("a") } }), "/sinks/out/lancedb/path"],
  ["local Parquet files and two workers", S3, sink({ parquet: { path: "/data/out" } }), "Give it an s3:// address"],
  ["a local mirror and two workers", S3, sink({ lancedb: { path: "/data/out" } }), "Give it an s3:// address"],
  ["a local mirror and no volume", LEASELESS, sink({ lancedb: { path: "/data/out" } }), "lancedb.path must be on"],
  ["a mirror in a read-only mount", TABLE, sink({ source: "docs", lancedb: { path: "/mnt/lake/a" } }), "under /data/"],
  ["Parquet files beside the volume", VOLUME, sink({ parquet: { path: "/tmp/out" } }), "parquet.path must be on"],
  ["a database that is not mounted", DATABASE, { config: { sources: { lake: { lancedb: "/mnt/a" } } } }, "of mounts"],
  ["a mirror with no address", S3, postgres(undefined), "missing property 'url'"],
  [
    "mirrors whose status no one sees",
    { ...DATABASE, config: without(DATABASE.config, "coordination") },
    {},
    "or config.state",
  ],
  ["a sink of no source", S3, sink({ source: "shpo" }), "one of config.sources"],
  ["nothing to run", { ...S3, config: without(S3.config, "sinks") }, { server: { enabled: false } }, "name a sink"],
  ["two servers on a volume", VOLUME, { server: { replicas: 2 } }, "Set server.replicas=1"],
  ["two workers on a volume", S3, { volume: { enabled: true }, server: { replicas: 1 } }, "Set worker.replicas=1"],
  ["a rolling update on a volume", VOLUME, { server: { strategy: "RollingUpdate" } }, "server.strategy=Recreate"],
  ["a local graph and no volume", S3, source({ store: "/data/shop" }), "with volume.enabled=true"],
  ["a graph beside the volume", VOLUME, source({ store: "/data/../tmp/shop" }), "a path under /data/"],
  ["a relative path", VOLUME, source({ store: "shop" }), "a path under /data/"],
  ["a place that is hidden in a Secret", S3, source({ store: secret("store") }), "/config/sources/shop/store"],
  ["a table that is not mounted", S3, { config: { sources: { t: { lancedb: "/mnt/a", table: "t" } } } }, "of mounts"],
  ["a policy that is not given", S3, source({ policy: "policy.yaml" }), "the name of one of files"],
  ["local state", S3, { config: { state: "/tmp/state" } }, "config.state must be on storage"],
  ["a claim that is not used", S3, { volume: { existingClaim: "mine" } }, "Set volume.enabled=true"],
  ["a file sink and two workers", S3, sink({ file: { path: "/data/out" } }), "Set worker.replicas=1 and volume"],
  ["a file sink and no volume", LEASELESS, sink({ file: { path: "/data/out" } }), "with volume.enabled=true"],
  ["a kept copy off the volume", VOLUME, sink({ keep_copy: "/tmp/copy" }), "keep_copy must be on storage"],
  ["a webhook and no state", S3, hook({}), "Set config.state"],
  ["a stream from now and no state", S3, { config: { sinks: { orders: { start: "now" } } } }, "Set config.state"],
  ["a status that no one sees", { ...LEASELESS, config: without(LEASELESS.config, "state") }, {}, "or config.state"],
  ["two workers without leases", LEASELESS, { worker: { replicas: 2 } }, "Set config.coordination.redis"],
  ["rolling without leases", LEASELESS, { worker: { strategy: "RollingUpdate" } }, "or worker.strategy=Recreate"],
  ["a schema of no graph", S3, { schemas: { shpo: "node A {}" } }, "needs config.sources.shpo.store"],
  ["a file named as a schema", S3, { files: { "shop.pg": "" } }, "Rename the file"],
  ["a second configuration", S3, { files: { "graphfeed.yaml": "" } }, "under config"],
  ["another TMPDIR", S3, { env: { TMPDIR: "/var/tmp" } }, "scratchSize"],
  ["another port", S3, { config: { server: { bind: "0.0.0.0:1" } } }, "remove config.server.bind"],
  ["no tokens", TOKENLESS, {}, "or config.server.unauthenticated=true"],
  ["an open server's Ingress", OPEN, INGRESS, "or server.exposeUnauthenticated=true"],
  ["an open server's balancer", OPEN, { service: { type: "LoadBalancer" } }, "or server.exposeUnauthenticated=true"],
  ["a policy and no tokens", OPEN, { ...source({ policy: "p" }), files: { p: "" } }, "a policy needs tokens"],
  ["an Ingress to no server", S3, { ...INGRESS, server: { enabled: false } }, "server.enabled=true"],
  ["an Ingress with no host", S3, { ingress: { enabled: true } }, "ingress.host"],
  ["tokens in files", TOKENLESS, { config: { server: { tokens_file: "t" } }, files: { t: HIDDEN } }, "one of mounts"],
  ["a plain webhook secret", STATED, hook({ secret: [secret("a"), HIDDEN] }), "webhook.secret holds a secret"],
  ["a plain login header", STATED, hook({ headers: { "X-Api-Key": HIDDEN } }), "X-Api-Key holds a secret"],
  ["a token in a query", STATED, hook({ url: `https://hook.example/?a=1&token=${HIDDEN}` }), "url holds a secret"],
  ["a password in a URL", S3, sink({ redis: { url: `redis://:a/${HIDDEN}@redis` } }), "url holds a secret"],
  ["a plain Kafka password", S3, kafka({ sasl: { password: HIDDEN } }), "sasl.password holds a secret"],
  ["a password of digits", S3, kafka({ sasl: { password: Number(HIDDEN) } }), "sasl.password holds a secret"],
  ["a plain client secret", S3, kafka({ sasl: { client_secret: HIDDEN } }), "client_secret holds a secret"],
  ["a secret in a token URL", S3, kafka({ sasl: { token_url: `https://a/?secret=${HIDDEN}` } }), "token_url holds"],
  ["a plain registry password", S3, kafka({ schema_registry: { password: HIDDEN } }), "registry.password holds"],
  [
    "a login in a registry's URL",
    S3,
    kafka({ schema_registry: { url: `https://a:${HIDDEN}@b` } }),
    "url holds a secret",
  ],
  ["a plain PGPASSWORD", DATABASE, { env: { PGPASSWORD: HIDDEN } }, "PGPASSWORD holds a secret"],
  ["a plain mask secret", S3, sink({ mask_secret: HIDDEN }), "mask_secret holds a secret"],
  ["a plain source token", S3, remote({ token: HIDDEN }), "live.token holds a secret"],
  ["a token in a server's address", S3, remote({ server: `https://${HIDDEN}@a.example` }), "server holds a secret"],
  ["a PostgreSQL password", S3, postgres(`postgres://app:a/${HIDDEN}@db/app`), "postgres.url holds a secret"],
  ["a PostgreSQL password parameter", S3, postgres(`postgres://db/app?password=${HIDDEN}`), "postgres.url holds"],
  ["a misplaced password", S3, { config: { coordination: { password: HIDDEN } } }, "password holds a secret"],
  ["keys in a bucket's address", S3, source({ store: `s3://id:a/${HIDDEN}@bucket/shop` }), "store holds a secret"],
  ["a plain private key", S3, kafka({ ssl: { key: PEM } }), "ssl.key holds a secret"],
  ["a private key in files", S3, { files: { "client.key": PEM } }, "Give kafka.ssl.key as"],
  ["a plain AWS key", S3, { env: { AWS_SECRET_ACCESS_KEY: HIDDEN } }, "ACCESS_KEY holds a secret"],
  ["half a reference", S3, kafka({ sasl: { password: { secretKeyRef: { name: "a" } } } }), "write a reference as"],
  ["cleanup with no policy", S3, { cleanup: { olderThan: "" } }, "cleanup.keep, cleanup.olderThan or both"],
  ["cleanup with no grace", S3, { cleanup: { grace: "0s" } }, "Set cleanup.grace"],
  ["cleanup that cannot mount", VOLUME, { volume: { accessMode: "ReadWriteOncePod" } }, "accessMode=ReadWriteOnce,"],
  [
    "cleanup of no graph",
    { ...without(S3, "schemas"), config: { sources: { t: { lancedb: "s3://a/b", table: "t" } } } },
    {},
    "Set cleanup.enabled=false",
  ],
  ["verifying with no mirror", S3, { verify: { enabled: true } }, "or set verify.enabled=false"],
  ["verifying Parquet files", DATABASE, { verify: { sinks: ["history"] } }, "Remove it from verify.sinks"],
  ["verifying an unknown sink", DATABASE, { verify: { sinks: ["gp"] } }, "Remove it from verify.sinks"],
  ["verifying that cannot mount", TABLE, { volume: { accessMode: "ReadWriteOncePod" } }, "accessMode=ReadWriteOnce,"],
  ["alerts with no scrape", S3, { alerts: { enabled: true } }, "Set serviceMonitor.enabled=true"],
  ["a mistyped value", S3, { server: { replica: 2 } }, "'replica' not allowed"],
  ["a null that would be no workers", S3, { worker: { replicas: null } }, "missing property 'replicas'"],
  ["root", S3, { pod: { securityContext: { runAsUser: 0 } } }, "/pod/securityContext/runAsUser"],
];

describeNeeding(missingForDeploy(), "the chart", () => {
  it("passes Helm's strict lint in both shapes, and has the program's version", async () => {
    for (const shape of [S3, VOLUME])
      expect(await helm(["lint", "--strict", CHART], [shape, EVERYTHING])).not.toMatch(/\[(WARNING|ERROR)\]|fail:/i);
    expect(parse(readFileSync(`${CHART}/Chart.yaml`, "utf8")).appVersion).toBe(VERSION);
  });

  it.concurrent.each(UNSAFE)("refuses %s, names the fix, and repeats no secret", async (_what, sound, change, fix) => {
    const message = await render(sound, change).then(
      () => "it was rendered",
      (error) => error.message,
    );
    expect(message).toContain(fix);
    expect(message).not.toContain(HIDDEN);
  });

  it("takes a null as nothing wherever the schema does not refuse it", async () => {
    const nulls = ({ properties, required = [] }) =>
      Object.fromEntries(Object.keys(properties).flatMap((key) => (required.includes(key) ? [] : [[key, null]])));
    const schema = JSON.parse(readFileSync(`${CHART}/values.schema.json`, "utf8"));
    const defaults = parse(readFileSync(`${CHART}/values.yaml`, "utf8"));
    const given = (part, values) => Object.fromEntries(Object.entries(nulls(part)).filter(([key]) => key in values));
    const emptied = given(schema, defaults);
    for (const key of schema.required)
      if (schema.properties[key].properties) emptied[key] = given(schema.properties[key], defaults[key]);
    const shape = { ...without(VOLUME, "schemas"), ...INGRESS, ...MONITORED };
    const { text, all } = await render(emptied, shape);
    expect(all("Deployment").map(({ spec }) => spec.replicas)).toEqual([1]);
    const objects = parseAllDocuments(text).map((document) => ({ ...document.toJS(), data: undefined }));
    expect(JSON.stringify(objects)).not.toMatch(/:null|\[\]|"port":0/);
  });

  it("rolls only where two pods are safe, and gives a budget to several replicas", async () => {
    const shape = async (...layers) => {
      const { all } = await render(...layers);
      const deployments = all("Deployment").map(({ spec }) => {
        const words = spec.template.spec.containers[0].args.filter((arg) => /^(serve|-*worker)$/.test(arg));
        return `${words.join(" ")}: ${spec.replicas} ${spec.strategy.type}`;
      });
      return [...deployments, `${all("PodDisruptionBudget").length} budgets`];
    };
    expect(await shape(S3)).toEqual(["serve: 2 RollingUpdate", "worker: 2 RollingUpdate", "2 budgets"]);
    expect(await shape(LEASELESS)).toEqual(["serve: 2 RollingUpdate", "worker: 1 Recreate", "1 budgets"]);
    expect(await shape(VOLUME)).toEqual(["serve --worker: 1 Recreate", "0 budgets"]);
    expect(await shape(VOLUME, { worker: { replicas: 0 } })).toEqual(["serve: 1 Recreate", "0 budgets"]);
    expect(await shape(VOLUME, { server: { enabled: false } })).toEqual(["worker: 1 Recreate", "0 budgets"]);
    expect(await shape(OPEN, INGRESS, { server: { exposeUnauthenticated: true } })).toHaveLength(3);
    const promoter = { ...S3, config: without(S3.config, "sinks"), server: { enabled: false } };
    expect(await shape(promoter, source({ promote: true }))).toEqual(["worker: 2 RollingUpdate", "1 budgets"]);
  });

  it("selects just the pods that it means, and puts scheduled jobs on a ReadWriteOnce volume's node", async () => {
    const chosen = ({ pods }, selector) =>
      Object.keys(pods).filter((name) =>
        Object.entries(selector).every(([label, value]) => pods[name].metadata.labels[label] === value),
      );
    const s3 = await render(S3, EVERYTHING, { pod: { labels: { "app.kubernetes.io/component": "mine" } } });
    expect(s3.all("Service").map(({ spec }) => chosen(s3, spec.selector))).toEqual([["server"], ["worker"]]);
    const budgets = s3.all("PodDisruptionBudget");
    expect(budgets.map(({ spec }) => chosen(s3, spec.selector.matchLabels))).toEqual([["server"], ["worker"]]);
    for (const { metadata } of s3.all("Service"))
      expect(metadata.labels).toMatchObject(s3.all("ServiceMonitor")[0].spec.selector.matchLabels);

    for (const enabled of [true, false]) {
      const volume = await render(VOLUME, { server: { enabled } });
      const [term] = volume.pods.cleanup.spec.affinity.podAffinity.requiredDuringSchedulingIgnoredDuringExecution;
      expect(chosen(volume, term.labelSelector.matchLabels)).toEqual([enabled ? "server" : "worker"]);
    }
    const table = await render(TABLE);
    const [term] = table.pods.verify.spec.affinity.podAffinity.requiredDuringSchedulingIgnoredDuringExecution;
    expect(chosen(table, term.labelSelector.matchLabels)).toEqual(["worker"]);
    const shared = await render(VOLUME, { volume: { accessMode: "ReadWriteMany", existingClaim: "mine" } });
    expect([shared.pods.cleanup.spec.affinity, shared.all("PersistentVolumeClaim")]).toEqual([undefined, []]);
  });

  it("replaces pods when the configuration or a file changes, and not when they are scaled", async () => {
    const changes = [{}, { server: { replicas: 3 } }, source({ promote: true }), { files: { a: "b" } }];
    const rendered = await Promise.all(changes.map((change) => render(S3, change)));
    for (const component of ["server", "worker"]) {
      const templates = rendered.map(({ pods }) => JSON.stringify(pods[component]));
      expect(templates.map((template) => templates.indexOf(template))).toEqual([0, 0, 2, 3]);
    }
  });

  it("locks every container down, gives tokens to the server alone, and keeps /metrics off the Ingress", async () => {
    const { pods, all } = await render(S3, EVERYTHING);
    const containers = Object.values(pods).flatMap(({ spec }) => [...(spec.initContainers ?? []), ...spec.containers]);
    expect(containers).toHaveLength(6);
    for (const container of containers)
      expect(container).toMatchObject({ securityContext: { readOnlyRootFilesystem: true }, resources: { limits: {} } });
    const told = containers.filter(({ env }) => env.some(({ name }) => name.includes("BEARER")));
    expect(told.map(({ name }) => name)).toEqual(["server"]);
    const paths = all("Ingress")[0].spec.rules[0].http.paths.map(({ path }) => path);
    expect(paths).toEqual(["/console", "/graphs", "/healthz", "/openapi.json"]);
  });

  it("keeps the kubelet from changing the group of someone else's files", async () => {
    const mounts = {
      nfs: { nfs: { server: "nas", path: "/", readOnly: false } },
      own: { secret: { secretName: "a" } },
    };
    const { pods } = await render(S3, EVERYTHING, { mounts });
    for (const { spec } of Object.values(pods))
      expect(spec.volumes.filter(({ name }) => name.startsWith("mnt-"))).toEqual([
        { name: "mnt-lake", persistentVolumeClaim: { claimName: "lake", readOnly: true } },
        { name: "mnt-nfs", nfs: { server: "nas", path: "/", readOnly: true } },
        { name: "mnt-own", secret: { secretName: "a" } },
      ]);
  });

  it("listens on IPv6 when asked, and asks a server of one source whether it can read it", async () => {
    const { server, worker } = (await render(S3, { ipv6: true })).pods;
    for (const { spec } of [server, worker]) expect(spec.containers[0].args.join(" ")).toContain("--bind [::]:8080");
    expect(server.spec.containers[0].readinessProbe.httpGet.path).toBe("/readyz");
  });

  it("keeps a server of a whole database in service when one table cannot be read", async () => {
    const { server } = (await render(DATABASE)).pods;
    expect(server.spec.containers[0].readinessProbe.httpGet.path).toBe("/healthz");
  });

  it("verifies just the sinks that are named, in containers whose names Kubernetes accepts", async () => {
    const names = ["-My_topics.", "a".repeat(53) + ".b"];
    const sinks = Object.fromEntries(names.map((name) => [name, { source: "lake", kafka: { brokers: ["k:9092"] } }]));
    const { containers } = (await render(DATABASE, { config: { sinks }, verify: { sinks: names } })).pods.verify.spec;
    expect(containers.map(({ name, args }) => [name, ...args.slice(-2)])).toEqual([
      ["verify-0-my-topics", "--", names[0]],
      [`verify-1-${"a".repeat(53)}`, "--", names[1]],
    ]);
  });

  it("hands graphfeed remote sources, whole databases and mirrors, with their secrets", async () => {
    const url = "postgres://app@db:5432/app?sslkey=/mnt/tls/key";
    const config = {
      sources: { lake: { lancedb: "s3://acme-data/lake", tables: "*", keys: { secret: ["id"] } } },
      sinks: {
        plain: { source: "lake", postgres: { url } },
        replica: { source: "lake.docs", lancedb: { path: "s3://acme-data/replica" } },
        history: { source: "lake", parquet: { path: "/data/history" } },
      },
    };
    const shop = { "live-token": HIDDEN, mask: SECRET, "postgres-url": `postgres://app:${HIDDEN}@db/app` };
    const { env, args } = node(await render(VOLUME, SECRETS, { config }), { shop }).prepare("cleanup");
    for (const [name, value] of Object.entries(env)) if (name.startsWith("SECRET_")) vi.stubEnv(name, value);
    const { sources, sinks } = await readConfig(args[args.indexOf("--config") + 1]);
    vi.unstubAllEnvs();

    expect(sources).toMatchObject({ live: { token: HIDDEN }, ...config.sources });
    expect(sinks.mirror).toMatchObject({ mask_secret: SECRET, postgres: { url: shop["postgres-url"] } });
    expect(sinks).toMatchObject({ plain: config.sinks.plain, replica: config.sinks.replica });
  });

  it("passes Kafka's settings on as they are, and its logins' secrets as variables", async () => {
    const settings = (client_secret, password) => ({
      brokers: ["kafka:9092"],
      ...{ format: "flat", encoding: "avro", headers: true, times: "iso", compression: "zstd" },
      topic_template: "cdc.{source}.{type}",
      topic_config: { "cleanup.policy": "compact", "retention.ms": 604_800_000 },
      schema_registry: { url: "https://registry.example", username: "feed", password },
      sasl: {
        mechanism: "oauthbearer",
        token_url: "https://a.example/token",
        client_id: "a",
        client_secret,
        scope: "b",
      },
    });
    const sasl = { mechanism: "aws-iam", region: "eu-west-1" };
    const msk = {
      source: "shop",
      oversized: "dead_letter",
      kafka: { brokers: ["msk:9098"], compression: "lz4", sasl },
    };
    const layers = [kafka(settings(secret("client"), secret("registry"))), { config: { sinks: { msk } } }];
    const { all, pods } = await render(S3, ...layers);
    const { sinks } = JSON.parse(all("ConfigMap")[0].data["graphfeed.yaml"]);
    const { env } = pods.worker.spec.containers[0];
    const variable = (key) => `\${${env.find(({ valueFrom }) => valueFrom?.secretKeyRef.key === key).name}}`;
    expect([sinks.out.kafka, sinks.msk]).toEqual([settings(variable("client"), variable("registry")), msk]);
  });

  it("hands graphfeed every text as it was written, and every secret as it was stored", async () => {
    const text = `"a" 'b' \\n {{ .Release.Name }} \${HOME} $\${HOME} \${a b} $(TMPDIR) $$ <no value> #: é`;
    const file = `\ufeff  ${text}\r\n---\n\u2028😀\t\n\n`;
    const values = {
      config: {
        sources: { shop: { store: `/data/${text}` } },
        server: { max_streams: 20_000_000 },
        sinks: {
          log: { branch: text, exclude: ["true", "123", "no"] },
          hook: {
            source: "shop",
            webhook: { url: secret("a.b"), secret: [secret("a-b")], headers: { Note: text, Cookie: secret("odd") } },
          },
          out: {
            source: "shop",
            kafka: {
              brokers: ["kafka:9092"],
              ssl: { ca: secret("ca.crt") },
              sasl: { mechanism: "plain", username: "007", password: secret("pin") },
            },
          },
        },
      },
      env: { NOTE: text },
      files: { on: file },
      cleanup: { keep: 20_000_000 },
    };
    const shop = { "a.b": "https://hook.example/", "a-b": SECRET, odd: text, "ca.crt": "a certificate", pin: "1234" };
    const rendered = await render(VOLUME, values);
    const { env, args, mapped } = node(rendered, { shop }).prepare("cleanup");
    for (const [name, value] of Object.entries(env)) if (name.startsWith("SECRET_")) vi.stubEnv(name, value);
    const { sources, server, sinks } = await readConfig(args[args.indexOf("--config") + 1]);
    vi.unstubAllEnvs();

    expect([sources.shop.store, server.max_streams]).toEqual([mapped(`/data/${text}`), 20_000_000]);
    expect(sinks.log).toMatchObject(values.config.sinks.log);
    expect(sinks.hook.webhook).toEqual({ url: shop["a.b"], secret: [SECRET], headers: { Note: text, Cookie: text } });
    expect(sinks.out.kafka.sasl).toEqual({ mechanism: "plain", username: "007", password: "1234" });
    expect(readFileSync(sinks.out.kafka.ssl.ca, "utf8")).toBe("a certificate");
    expect([env.NOTE, rendered.all("ConfigMap")[0].data.on, args.at(-1)]).toEqual([text, file, "20000000"]);
    expect(rendered.pods.server.spec.initContainers[0].args.at(-1).replaceAll("$$", "$")).toBe(`/data/${text}`);
  });
});
