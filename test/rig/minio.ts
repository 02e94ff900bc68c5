/** A real S3 server for tests. */
import { spawn, spawnSync } from "node:child_process";
import { once } from "node:events";
import { existsSync } from "node:fs";
import { mkdtemp, rm } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join, resolve } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { CreateBucketCommand, S3Client } from "@aws-sdk/client-s3";
import { freeAddresses } from "./ports.js";

export const BUCKET = "graphs";
export const CREDENTIALS = { accessKeyId: "dummy-key", secretAccessKey: "dummy-secret" };

export interface RunningMinio {
  readonly endpoint: string;
  stop(): Promise<void>;
}

function program(): string | undefined {
  // From the working folder, since the soak runs this file from dist/.
  const fetched = resolve(".cache/minio/bin/minio");
  if (existsSync(fetched)) return fetched;
  return spawnSync("minio", ["--version"]).status === 0 ? "minio" : undefined;
}

export function missingForMinio(): string[] {
  return program() === undefined ? ["MinIO (test/rig/fetch-conda.sh minio)"] : [];
}

/** It has one empty bucket. */
export async function startMinio(): Promise<RunningMinio> {
  const folder = await mkdtemp(join(tmpdir(), "graphfeed-minio-"));
  const [address = ""] = await freeAddresses(1);
  const endpoint = `http://${address}`;
  const server = spawn(program() ?? "minio", ["server", "--quiet", "--address", address, join(folder, "data")], {
    stdio: "ignore",
    env: {
      PATH: process.env.PATH,
      HOME: folder,
      MINIO_ROOT_USER: CREDENTIALS.accessKeyId,
      MINIO_ROOT_PASSWORD: CREDENTIALS.secretAccessKey,
      MINIO_UPDATE: "off",
      MINIO_BROWSER: "off",
      MINIO_CALLHOME_ENABLE: "off",
    },
  });
  const kill = (): void => void server.kill("SIGKILL");
  process.once("exit", kill);
  process.env.AWS_SDK_JS_NODE_VERSION_SUPPORT_WARNING_DISABLED = "true";
  const client = new S3Client({ endpoint, region: "us-east-1", credentials: CREDENTIALS, forcePathStyle: true });
  for (let attempt = 1; ; attempt++) {
    try {
      await client.send(new CreateBucketCommand({ Bucket: BUCKET }));
      break;
    } catch (error) {
      if (attempt === 200 || server.exitCode !== null) throw error;
      await sleep(100);
    }
  }
  client.destroy();
  return {
    endpoint,
    stop: async () => {
      process.off("exit", kill);
      if (server.kill("SIGKILL")) await once(server, "exit");
      await rm(folder, { recursive: true, force: true });
    },
  };
}
