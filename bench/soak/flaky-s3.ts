/** MinIO, which the writers reach directly and the workers through an address that can fail. */
import { once } from "node:events";
import { createServer } from "node:http";
import { setTimeout as sleep } from "node:timers/promises";
import { BUCKET, CREDENTIALS, type RunningMinio, startMinio } from "../../test/rig/minio.js";
import { freeAddresses } from "../../test/rig/ports.js";
import { type Relay, startRelay } from "../../test/rig/relay.js";

/** A status with S3's name for the error. Status 0 hangs up. */
const REFUSALS = [
  [503, "SlowDown"],
  [500, "InternalError"],
  [400, "ExpiredToken"],
  [0, ""],
] as const;

export class FlakyS3 {
  readonly store = `s3://${BUCKET}/soak`;
  readonly workerVariables: Record<string, string>;

  /** It sets this process's AWS_ variables, which the commands that it runs inherit. */
  static async start(): Promise<FlakyS3> {
    const minio = await startMinio();
    Object.assign(process.env, {
      AWS_ACCESS_KEY_ID: CREDENTIALS.accessKeyId,
      AWS_SECRET_ACCESS_KEY: CREDENTIALS.secretAccessKey,
      AWS_ENDPOINT_URL_S3: minio.endpoint,
      AWS_REGION: "us-east-1",
      AWS_EC2_METADATA_DISABLED: "true",
    });
    for (const name of ["AWS_PROFILE", "AWS_SESSION_TOKEN"]) Reflect.deleteProperty(process.env, name);
    return new FlakyS3(minio, await startRelay(minio.endpoint));
  }

  private constructor(
    private readonly minio: RunningMinio,
    private readonly relay: Relay,
  ) {
    this.workerVariables = { AWS_ENDPOINT_URL_S3: `http://${relay.address}` };
  }

  /** Answers that are under way are cut off, and each request then gets the same refusal. */
  async failFor(milliseconds: number, choose: (count: number) => number): Promise<void> {
    const [status, code] = REFUSALS[choose(REFUSALS.length)] ?? REFUSALS[0];
    const [address = ""] = await freeAddresses(1);
    const refuser = createServer((request, response) => {
      if (status === 0) request.socket.destroy();
      else response.writeHead(status).end(`<Error><Code>${code}</Code><Message>an outage</Message></Error>`);
    });
    await once(refuser.listen(Number(address.split(":")[1]), "127.0.0.1"), "listening");
    this.relay.moveTo(`http://${address}`);
    this.relay.cut();
    await sleep(milliseconds);
    this.relay.moveTo(this.minio.endpoint);
    refuser.close().closeAllConnections();
  }

  async stop(): Promise<void> {
    this.relay.stop();
    await this.minio.stop();
  }
}
