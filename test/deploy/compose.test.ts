/** There is no engine to run compose.yaml, so its graphfeed commands run as processes, against the rigs. */
import { execFile } from "node:child_process";
import { existsSync, readFileSync, writeFileSync } from "node:fs";
import { basename, join } from "node:path";
import { promisify } from "node:util";
import { beforeAll, expect, it, onTestFinished } from "vitest";
import { missingForKafka, readTopic } from "../rig/kafka.js";
import { deployTool, missingForDeploy } from "../rig/kubernetes.js";
import { CREDENTIALS, missingForMinio, startMinio } from "../rig/minio.js";
import { describeNeeding } from "../rig/needs.js";
import { missingForPostgres, startPostgres } from "../rig/postgres.js";
import { missingForRedis, startRedis } from "../rig/redis.js";
import { sharedKafka } from "../rig/shared-kafka.js";
import { graphfeed, ROOT, start, startNode } from "../support/command.js";
import { tempFolder } from "../support/folders.js";
import { soon } from "../support/workers.js";

const missing = [
  ...missingForDeploy(),
  ...missingForKafka(),
  ...missingForMinio(),
  ...missingForPostgres(),
  ...missingForRedis(),
];

describeNeeding(missing, "compose.yaml", () => {
  let services;
  beforeAll(async () => {
    const options = { cwd: ROOT, env: { HOME: tempFolder() } };
    const { stdout } = await promisify(execFile)(deployTool("docker-compose"), ["config", "--format=json"], options);
    ({ services } = JSON.parse(stdout));
  });

  it("is valid, publishes on loopback only, and agrees with itself", () => {
    const ports = Object.values(services).flatMap((service) => service.ports ?? []);
    expect(ports.map(({ host_ip }) => host_ip)).toEqual(Array(5).fill("127.0.0.1"));
    for (const { build } of Object.values(services))
      expect(build === undefined || existsSync(join(build.context, build.dockerfile))).toBe(true);
    const { MINIO_ROOT_USER, MINIO_ROOT_PASSWORD } = services.minio.environment;
    expect(services.worker.environment).toMatchObject({
      AWS_ACCESS_KEY_ID: MINIO_ROOT_USER,
      AWS_SECRET_ACCESS_KEY: MINIO_ROOT_PASSWORD,
    });
  });

  it("has commands and a configuration that carry a load from MinIO to every sink", async () => {
    const kept = (rig) => (onTestFinished(() => rig.stop()), rig);
    const [kafka, redis, minio, postgres] = await Promise.all(
      [sharedKafka, startRedis, startMinio, startPostgres].map((rig) => rig().then(kept)),
    );
    const folder = tempFolder();
    const database = await postgres.newDatabase();
    await database.sql(readFileSync(services.postgres.volumes.find(({ type }) => type === "bind").source, "utf8"));
    const { POSTGRES_USER: user, POSTGRES_PASSWORD: password, POSTGRES_DB: name } = services.postgres.environment;
    const places = [
      [`postgres://${user}:${password}@postgres:${services.postgres.ports[0].target}/${name}`, database.url],
      [/INSIDE:\/\/([^,]+)/.exec(services.kafka.environment.KAFKA_ADVERTISED_LISTENERS)[1], kafka.brokers[0]],
      [`redis://redis:${services.redis.ports[0].target}`, redis.url],
      [`http://minio:${services.minio.ports[0].target}`, minio.endpoint],
      [`0.0.0.0:${services.server.ports[0].target}`, "127.0.0.1:0"],
      ["/etc/graphfeed", folder],
      ["topic_prefix: bakery", "topic_prefix: compose"],
    ];
    const moved = (text) => places.reduce((sofar, [from, to]) => sofar.replaceAll(from, to), text);
    const run = ({ command, environment, volumes }) => {
      const files = volumes.filter(({ type }) => type === "bind");
      const texts = files.map(({ source }) => moved(readFileSync(source, "utf8")));
      const settings = moved(JSON.stringify([command, environment]));
      expect(settings + texts.join(), "an address that is not a rig's").not.toMatch(/(?<!127\.0\.0\.1):\d{4}/);
      files.forEach(({ target }, index) => writeFileSync(join(folder, basename(target)), texts[index]));
      const [args, env] = JSON.parse(settings);
      const keys = { AWS_ACCESS_KEY_ID: CREDENTIALS.accessKeyId, AWS_SECRET_ACCESS_KEY: CREDENTIALS.secretAccessKey };
      const own = { AWS_ENDPOINT_URL_S3: env.AWS_ENDPOINT_URL, AWS_EC2_METADATA_DISABLED: "true" };
      return start(args, { env: { ...env, ...keys, ...own } });
    };

    expect(await run(services.init).ended).toMatchObject({ code: 0 });
    const addresses = [];
    for (const service of [services.server, services.worker]) {
      const process = run(service);
      onTestFinished(() => void process.child.kill("SIGKILL"));
      const [, address] = await process.printed("stdout", /ADDR=(.+)\n/);
      const [, , flag, script] = service.healthcheck.test;
      expect(script).toContain("127.0.0.1:8080");
      expect(await startNode([flag, script.replace("127.0.0.1:8080", address)]).ended).toMatchObject({ code: 0 });
      addresses.push(address);
    }
    const load = `load --server http://${addresses[0]} --graph bakery --data examples/bakery/1-open.jsonl --mode merge`;
    expect(await graphfeed(load.split(" "), { cwd: ROOT })).toMatchObject({ code: 0 });
    await soon(async () => {
      expect((await readTopic(kafka.brokers, "compose.node.Loaf")).map(({ key }) => key)).toEqual(["rye", "walnut"]);
      expect(await redis.cli("XLEN", "bakery")).toEqual(["6"]);
      const metrics = await (await fetch(`http://${addresses[1]}/metrics`)).text();
      for (const sink of ["postgres", "lancedb", "parquet"]) {
        expect(metrics).toContain(`graphfeed_sink_events_total{sink="bakery-${sink}"} 6`);
        expect(metrics).toContain(`graphfeed_sink_lag_commits{sink="bakery-${sink}"} 0`);
      }
    });
    expect(await database.sql('select slug from "Loaf" order by slug')).toEqual(["rye", "walnut"]);
    const verify = (sink) => ["sink", "verify", sink, "--config", "/etc/graphfeed/graphfeed.yaml"];
    const runs = ["bakery-postgres", "bakery-lancedb"].map((sink) =>
      run({ ...services.worker, command: verify(sink), volumes: [] }),
    );
    for (const { ended } of runs)
      expect(await ended).toMatchObject({ code: 0, stdout: expect.stringContaining("Loaf: 2 rows, equal") });
  });
});
