import type { Readable } from "node:stream";
import { badRequest, hasCode, messageOf } from "../../feed/errors.js";
import { type ObjectStore, type StoredObject, Unsettled } from "./object-store.js";
import { s3Place } from "./s3-address.js";
import { isAbsent, persistently, type Request, statusOf } from "./s3-requests.js";

/** A store that lists in no order, as Amazon's directory buckets do, has this many names in order once in 10^13 tries. */
const PROOF_OF_ORDER = 16;

export interface S3Entry {
  /** Under the prefix that was listed. */
  readonly name: string;
  readonly bytes: number;
  /** Differs for an object that was replaced. */
  readonly stamp: string;
}

/** A prefix of a bucket. */
export class S3Store implements ObjectStore {
  private readonly bucket: string;
  private readonly root: string;
  private conditional = false;

  constructor(address: string) {
    ({ bucket: this.bucket, prefix: this.root } = s3Place(address));
  }

  read(key: string, range?: readonly [number, number]): Promise<Buffer | undefined> {
    const Range = range && `bytes=${range[0]}-${range[0] + range[1] - 1}`;
    return unlessAbsent(this.bucket, "read an object", async ({ client, sdk }) => {
      const { Body } = await client.send(new sdk.GetObjectCommand({ ...this.place(key), Range }));
      const { buffer, byteOffset, byteLength } = (await Body?.transformToByteArray()) ?? new Uint8Array();
      return Buffer.from(buffer, byteOffset, byteLength);
    });
  }

  /** False when it is absent. `save` may be called again after a failure. */
  async download(key: string, save: (content: Readable) => Promise<void>): Promise<boolean> {
    const done = await unlessAbsent(this.bucket, "read an object", async ({ client, sdk }) => {
      await save((await client.send(new sdk.GetObjectCommand(this.place(key)))).Body as Readable);
      return true;
    });
    return done === true;
  }

  stamp(key: string): Promise<string | undefined> {
    return unlessAbsent(
      this.bucket,
      "look for an object",
      async ({ client, sdk }) => (await client.send(new sdk.HeadObjectCommand(this.place(key)))).ETag,
    );
  }

  async create(key: string, bytes: Uint8Array): Promise<boolean> {
    const won = await this.putIfAbsent(key, bytes);
    if (won) await this.probe(key, bytes);
    return won;
  }

  async requireConditional(key: string): Promise<void> {
    const bytes = this.conditional ? undefined : await this.read(key);
    if (bytes !== undefined) await this.probe(key, bytes);
  }

  async overwrite(key: string, bytes: Uint8Array): Promise<void> {
    await persistently(this.bucket, "write an object", ({ client, sdk }) =>
      client.send(new sdk.PutObjectCommand({ ...this.place(key), Body: bytes })),
    );
  }

  async move(from: string, to: string): Promise<void> {
    const CopySource = `${this.bucket}/${this.place(from).Key}`.split("/").map(encodeURIComponent).join("/");
    await unlessAbsent(this.bucket, "copy an object", ({ client, sdk }) =>
      client.send(new sdk.CopyObjectCommand({ ...this.place(to), CopySource })),
    );
    await this.remove(from);
  }

  async list(prefix: string): Promise<string[]> {
    return (await this.entries(prefix, "level")).map(({ name }) => name);
  }

  async first(prefix: string): Promise<string | undefined> {
    for await (const entries of this.pages(prefix, "level", 1)) if (entries.length > 0) return entries[0]?.name;
    return undefined;
  }

  async walk(prefix: string): Promise<StoredObject[]> {
    return (await this.entries(prefix, "all")).map(({ name, bytes }) => ({ key: `${prefix}/${name}`, bytes }));
  }

  /**
   * In the order of their names, whatever order the store lists them in. With `most`, only the first that many. That
   * takes one request where the listing shows itself to be sorted, and a whole listing where it does not.
   */
  async entries(prefix: string, depth: "level" | "all", most = Infinity): Promise<S3Entry[]> {
    const enough = Math.max(most, PROOF_OF_ORDER);
    const found: S3Entry[] = [];
    for await (const entries of this.pages(prefix, depth, enough)) {
      for (const entry of entries) found.push(entry);
      if (found.length >= enough && isSorted(found)) break;
    }
    return found.sort(byName).slice(0, most);
  }

  /** A page may be short, or empty, and still not be the last. After the first `wanted` names, pages are of full size. */
  private async *pages(prefix: string, depth: "level" | "all", wanted: number): AsyncGenerator<S3Entry[]> {
    const { Bucket, Key } = this.place(prefix);
    const request = { Bucket, Prefix: Key === "" ? "" : `${Key}/`, Delimiter: depth === "level" ? "/" : undefined };
    let [token, seen]: [string | undefined, number] = [undefined, 0];
    do {
      const MaxKeys = seen < wanted && wanted < Infinity ? wanted : undefined;
      const page = await persistently(Bucket, "list objects", ({ client, sdk }) =>
        client.send(new sdk.ListObjectsV2Command({ ...request, MaxKeys, ContinuationToken: token })),
      );
      const entries: S3Entry[] = [];
      const add = (key = "", bytes = 0, stamp = ""): void => {
        const name = key.slice(request.Prefix.length).replace(/\/$/, "");
        if (name !== "") entries.push({ name, bytes, stamp });
      };
      for (const object of page.Contents ?? []) add(object.Key, object.Size, object.ETag);
      for (const folder of page.CommonPrefixes ?? []) add(folder.Prefix);
      yield entries;
      [token, seen] = [page.NextContinuationToken, seen + entries.length];
    } while (token !== undefined);
  }

  /** Only Lance's folders have anything under them. */
  async remove(key: string): Promise<void> {
    const keys = key.endsWith(".lance") ? (await this.walk(key)).map((object) => object.key) : [key];
    for (const one of keys)
      await unlessAbsent(this.bucket, "remove an object", ({ client, sdk }) =>
        client.send(new sdk.DeleteObjectCommand(this.place(one))),
      );
  }

  locate(prefix: string): string {
    return `s3://${this.bucket}/${this.place(prefix).Key}`.replace(/\/$/, "");
  }

  persist(): Promise<void> {
    return Promise.resolve();
  }

  /** After an attempt that got no clear answer, a refusal may be of our own object. Reading it back tells. */
  private async putIfAbsent(key: string, bytes: Uint8Array): Promise<boolean> {
    const attempts = { unclear: 0 };
    try {
      const stored = await persistently(this.bucket, "write an object", async ({ client, sdk }) => {
        try {
          await client.send(new sdk.PutObjectCommand({ ...this.place(key), Body: bytes, IfNoneMatch: "*" }));
          return true;
        } catch (error) {
          const status = statusOf(error);
          if (status === 412) return false;
          if (status === 501) throw unconditional();
          if (status < 400 || status >= 500) attempts.unclear++;
          throw error;
        }
      });
      return stored || (attempts.unclear > 0 && (await this.read(key))?.equals(bytes) === true);
    } catch (error) {
      throw attempts.unclear > 0 && hasCode(error, "service_unavailable") ? new Unsettled(messageOf(error)) : error;
    }
  }

  /** Writes an object again with its own bytes, which changes nothing even if the store allows it. */
  private async probe(key: string, bytes: Uint8Array): Promise<void> {
    if (this.conditional) return;
    const isRefused = (): Promise<boolean> =>
      persistently(this.bucket, "write an object", async ({ client, sdk }) => {
        try {
          await client.send(new sdk.PutObjectCommand({ ...this.place(key), Body: bytes, IfNoneMatch: "*" }));
          return false;
        } catch (error) {
          if (statusOf(error) === 412) return true;
          throw error;
        }
      });
    // A rival may have removed the object just before the first try.
    if (!(await isRefused()) && !(await isRefused())) throw unconditional();
    this.conditional = true;
  }

  private place(key: string): { Bucket: string; Key: string } {
    return { Bucket: this.bucket, Key: [this.root, key].filter((part) => part !== "").join("/") };
  }
}

function byName(a: S3Entry, b: S3Entry): number {
  return Number(a.name > b.name) - Number(a.name < b.name);
}

function isSorted(entries: readonly S3Entry[]): boolean {
  return entries.every(({ name }, index) => (entries[index - 1]?.name ?? "") < name);
}

function unconditional(): Error {
  return badRequest(
    "this S3 store does not honour conditional writes (If-None-Match), so two writers could overwrite each other's commits. Nothing was published",
  );
}

function unlessAbsent<T>(bucket: string, action: string, request: Request<T>): Promise<T | undefined> {
  return persistently(bucket, action, (access) =>
    request(access).catch((error: unknown) => {
      if (isAbsent(error)) return undefined;
      throw error;
    }),
  );
}
