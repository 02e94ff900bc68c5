/**
 * The file sink: Events as NDJSON. They are synced first, and then a checkpoint that holds the file's length, so that
 * whatever a crash leaves beyond that length is cut off and written again.
 *
 * A file cannot refuse a stalled writer's append, so the only fence is a lock that lasts as long as its process.
 */
import { hash } from "node:crypto";
import { type FileHandle, mkdir, open, stat } from "node:fs/promises";
import { dirname } from "node:path";
import { badRequest, GraphfeedError } from "../../feed/errors.js";
import { eventsAmong, type Message, Occupied, type Sink } from "../../feed/sink.js";
import type { CheckpointLog, CheckpointRecord } from "../objects/checkpoint-log.js";
import { requireCreatable, sync, writeAt } from "../objects/durable-files.js";
import { isErrno } from "../objects/errno.js";
import { openLocked } from "../objects/file-lock.js";
import { writingIn } from "../objects/no-space.js";

const TAIL_BYTES = 4096;

/** Part of the stored checkpoint. It tells the file from another, before anything is cut off. */
type Extent = { readonly length: number; readonly tail: string; readonly inode: string };

export class FileSink implements Sink {
  readonly splitBytes = 16 << 20;
  private file: FileHandle | undefined;
  private extent: Extent | undefined;
  private closed = false;

  constructor(
    private readonly path: string,
    private readonly log: CheckpointLog,
  ) {}

  open(afresh = false): Promise<string | undefined> {
    return writingIn(dirname(this.path), () => this.resume(afresh));
  }

  async deliver(messages: readonly Message[], checkpoint: string): Promise<void> {
    await this.verify();
    const { file, extent } = this;
    if (file === undefined || extent === undefined) throw new GraphfeedError("internal", "the file sink is not open");
    this.extent = undefined;
    const bytes = Buffer.from(eventsAmong(messages).reduce((text, { json }) => `${text}${json}\n`, ""));
    await writingIn(dirname(this.path), async () => {
      await writeAt(file, bytes, extent.length);
      if (bytes.length > 0) await file.datasync();
    });
    const output = await extentOf(file, extent.length + bytes.length);
    await this.log.write({ checkpoint, output });
    this.extent = output;
  }

  async verify(): Promise<void> {
    const { extent } = this;
    const now = await stat(this.path, { bigint: true }).catch(unlessAbsent);
    if (extent !== undefined && (String(now?.ino) !== extent.inode || now?.size !== BigInt(extent.length)))
      throw this.changed();
  }

  async peek(): Promise<string | undefined> {
    return (await this.log.peek()).checkpoint;
  }

  async probe(): Promise<void> {
    await this.refuseSpecial();
    await requireCreatable(this.path);
    const file = await open(this.path, "r").catch(unlessAbsent);
    const sizeNow = async (): Promise<number> => (await file?.stat())?.size ?? 0;
    try {
      // A worker may be writing. Its first checkpoint comes before any output, and each later one after its own.
      const earlierSize = await sizeNow();
      const stored = this.extentIn(await this.log.peek());
      if (stored === undefined && earlierSize > 0) throw this.notFirstRun(earlierSize);
      if (stored === undefined) return;
      if (file === undefined ? stored.length > 0 : !(await this.fits(file, stored, await sizeNow())))
        throw this.changed();
    } finally {
      await file?.close();
    }
  }

  async close(): Promise<void> {
    const { file } = this;
    [this.closed, this.file, this.extent] = [true, undefined, undefined];
    await file?.close();
  }

  private async resume(afresh: boolean): Promise<string | undefined> {
    const file = await this.lock(afresh);
    const record = await this.log.claim(afresh);
    const { size } = await file.stat();
    const stored = this.extentIn(record, afresh);
    if (stored !== undefined && (await this.fits(file, stored, size))) {
      if (size > stored.length) await file.truncate(stored.length);
      this.extent = await extentOf(file, stored.length);
    } else if (afresh) {
      const ended = size === 0 || (await bytesBefore(file, size)).at(-1) === 0x0a;
      if (!ended) await writeAt(file, Buffer.from("\n"), size);
      await file.sync();
      this.extent = await extentOf(file, ended ? size : size + 1);
    } else if (stored !== undefined) {
      throw this.changed();
    } else if (size > 0) {
      throw this.notFirstRun(size);
    } else {
      this.extent = await extentOf(file, 0);
    }
    // A restored file has a new inode, and an empty one is known by nothing else.
    if (stored?.length === 0 && !afresh) await this.log.write({ ...record, output: this.extent });
    return record.checkpoint;
  }

  private async lock(afresh: boolean): Promise<FileHandle> {
    if (!(await this.refuseSpecial())) {
      if (!afresh && (this.extentIn(await this.log.peek())?.length ?? 0) > 0) throw this.changed();
      await mkdir(dirname(this.path), { recursive: true });
    }
    const file = await openLocked(this.path);
    if (this.closed || file === undefined) {
      await file?.close();
      throw new Occupied(`another process is writing to ${this.path}`);
    }
    this.file = file;
    await sync(dirname(this.path));
    return file;
  }

  /** Says whether the file exists. */
  private async refuseSpecial(): Promise<boolean> {
    const found = await stat(this.path).catch(unlessAbsent);
    if (found?.isFile() === false)
      throw badRequest(`${this.path} is not a regular file. For a pipe, use graphfeed changes follow`);
    return found !== undefined;
  }

  private extentIn({ checkpoint, output = {} }: CheckpointRecord, afresh = false): Extent | undefined {
    if (checkpoint === undefined) return undefined;
    const { length, tail, inode } = output;
    if (typeof length === "number" && Number.isSafeInteger(length) && length >= 0)
      return { length, tail: String(tail), inode: String(inode) };
    if (afresh) return undefined;
    throw this.log.damaged();
  }

  private async fits(file: FileHandle, stored: Extent, size: number): Promise<boolean> {
    if (size < stored.length) return false;
    // What a crash leaves is the start of an Event, or zeros. Anything else is someone's data.
    const extra = String(await bytesBefore(file, Math.min(size, stored.length + 8), stored.length)).replace(
      /\0.*/s,
      "",
    );
    if (!['{"kind":', '{"op":"s'].some((start) => start.startsWith(extra))) return false;
    const { tail, inode } = await extentOf(file, stored.length);
    return stored.length > 0 ? tail === stored.tail : size === 0 || inode === stored.inode;
  }

  private notFirstRun(size: number): GraphfeedError {
    return new GraphfeedError(
      "conflict",
      `${this.path} holds ${size} bytes, but there is no checkpoint, so this is not a first run. ` +
        "Restore the state folder, choose a position with graphfeed sink reset, or move the file away",
      { reason: "lost_checkpoint" },
    );
  }

  private changed(): GraphfeedError {
    return new GraphfeedError(
      "conflict",
      `${this.path} is not as the sink left it: it was moved, truncated or written to. Put it back, or continue in the file ` +
        "as it is now with graphfeed sink reset --start checkpoint",
      { reason: "output_changed" },
    );
  }
}

async function extentOf(file: FileHandle, length: number): Promise<Extent> {
  const tail = hash("sha256", await bytesBefore(file, length), "base64url");
  return { length, tail, inode: String((await file.stat({ bigint: true })).ino) };
}

async function bytesBefore(file: FileHandle, end: number, start = Math.max(0, end - TAIL_BYTES)): Promise<Buffer> {
  return (await file.read(Buffer.alloc(end - start), 0, end - start, start)).buffer;
}

function unlessAbsent(error: unknown): undefined {
  if (!isErrno(error, "ENOENT")) throw error;
}
