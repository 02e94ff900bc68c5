/** What a 100-row version costs where a table has nested columns or lies on S3, against a flat table on a local disk. */
import { deepStrictEqual } from "node:assert";
import { once } from "node:events";
import { createServer, request } from "node:http";
import { BUCKET, CREDENTIALS, startMinio } from "../test/rig/minio.js";
import { freeAddresses } from "../test/rig/ports.js";
import { fromArrow, written } from "./answers.js";
import { Contender } from "./contender.js";
import { type Benchmark, type Result, Timings } from "./measure.js";
import { edit } from "./people.js";

const ROWS = 300_000;
/** A reader has learned the table's keys by the first of these rounds. */
const [FIRST_COUNTED, ROUNDS] = [15, 40];

interface Followed {
  readonly folder: string;
  readonly name: "flat" | "nested";
  readonly reader: Contender;
  readonly times: Timings;
}

function followed(folder: string, name: Followed["name"], variables?: NodeJS.ProcessEnv): Followed {
  return { folder, name, reader: Contender.graphfeed(variables), times: new Timings() };
}

/** The owner makes each version of each table, and its reader reads it at once. */
async function follow(owner: Contender, tables: readonly Followed[], onCounted?: () => void): Promise<void> {
  const rootOf = ({ folder, name }: Followed): string => `${folder}/${name}.lance`;
  for (const table of tables) await owner.call("real_tables.create", rootOf(table), ROWS, table.name === "nested");
  for (let round = 0; round < ROUNDS; round++) {
    if (round === FIRST_COUNTED) onCounted?.();
    const change = edit(round, ROWS);
    for (const table of tables) {
      const { folder, name, reader, times } = table;
      const version = await owner.call("real_tables.edit", rootOf(table), change, name === "nested");
      const counted = round < FIRST_COUNTED ? undefined : times;
      deepStrictEqual(
        fromArrow(await reader.timed(counted, ["readTable", folder, name, false, version])),
        written(change),
      );
    }
  }
  await Promise.all([owner, ...tables.map(({ reader }) => reader)].map((contender) => contender.close()));
}

function against(work: string, { times }: Followed, { times: flat }: Followed): Result {
  return {
    work,
    measured: `${(times.median / flat.median).toFixed(2)}×: ${times.toString()} against ${flat.toString()}`,
  };
}

export const nestedBenchmark: Benchmark = async function* (folder) {
  const [nested, flat] = [followed(folder, "nested"), followed(folder, "flat")];
  await follow(Contender.python(), [nested, flat]);
  yield against("A 100-row version with a struct and a list of structs too, 9 leaves against 5", nested, flat);
};

export const tableOnS3Benchmark: Benchmark = async function* (folder) {
  const minio = await startMinio();
  let [requests, bytes] = [0, 0];
  const proxy = createServer((incoming, outgoing) => {
    const { method, url: path, headers } = incoming;
    requests++;
    const forwarded = request(minio.endpoint, { method, path, headers }, (answer) => {
      answer.on("data", (piece: Buffer) => (bytes += piece.length));
      answer.pipe(outgoing.writeHead(answer.statusCode ?? 502, answer.headers));
    });
    incoming.pipe(forwarded.on("error", () => outgoing.destroy()));
  });
  try {
    const [address = ""] = await freeAddresses(1);
    const counting = new URL(`http://${address}`);
    await once(proxy.listen(Number(counting.port), counting.hostname), "listening");
    const [remote, local] = [
      followed(`s3://${BUCKET}/db`, "flat", variablesFor(counting.origin)),
      followed(folder, "flat"),
    ];
    await follow(Contender.python(variablesFor(minio.endpoint)), [remote, local], () => (requests = bytes = 0));
    yield against("A 100-row version on MinIO, against a local disk", remote, local);
    const each = (total: number): string => (total / (ROUNDS - FIRST_COUNTED)).toFixed(0);
    yield { work: "Its requests", measured: `${each(requests)}, for ${each(bytes / 1000)} kB` };
  } finally {
    proxy.close().closeAllConnections();
    await minio.stop();
  }
};

function variablesFor(endpoint: string): NodeJS.ProcessEnv {
  return {
    AWS_ACCESS_KEY_ID: CREDENTIALS.accessKeyId,
    AWS_SECRET_ACCESS_KEY: CREDENTIALS.secretAccessKey,
    AWS_SESSION_TOKEN: undefined,
    AWS_PROFILE: undefined,
    AWS_ENDPOINT: endpoint,
    AWS_ENDPOINT_URL: endpoint,
    AWS_ENDPOINT_URL_S3: endpoint,
    AWS_REGION: "us-east-1",
    AWS_ALLOW_HTTP: "true",
    AWS_EC2_METADATA_DISABLED: "true",
  };
}
