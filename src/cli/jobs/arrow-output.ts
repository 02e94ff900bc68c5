/**
 * `--format arrow`: an Arrow IPC file for each type, named `<number>.<kind>.<Type>.arrow`. A file has one schema, so a
 * type whose properties change goes on under the next number. No file is ever replaced, and none shows before it is whole.
 */
import { type FileHandle, link, mkdir, open, readdir, rm } from "node:fs/promises";
import { join, resolve } from "node:path";
import { sync, temporaryBeside, writeAt } from "../../../connectors/objects/durable-files.js";
import { fileError } from "../../../connectors/objects/file-error.js";
import { tryLock } from "../../../connectors/objects/file-lock.js";
import { writingIn } from "../../../connectors/objects/no-space.js";
import { ChangeFile } from "../../../feed/changes/change-file.js";
import type { ImageTypes } from "../../../feed/encode/image-types.js";
import type { FileMark } from "../../../feed/values/arrow-file.js";
import { memberOf, scalarText } from "../../../feed/values/cell-reader.js";
import { readJson } from "../../../feed/values/json-reader.js";
import type { FeedPage } from "../../../feed/wire.js";
import { removeLeftovers } from "../leftovers.js";
import { print, printable } from "../output.js";
import type { JobOutput } from "./job-output.js";

interface Part {
  readonly name: string;
  /** How many files of its name come before it in this round. */
  readonly ordinal: number;
  readonly shape: string;
  readonly encoder: ChangeFile;
  readonly path: string;
  readonly file: FileHandle;
  /** As it was after the last page that has a cursor. */
  whole?: FileMark;
}

export class ArrowOutput implements JobOutput {
  readonly eager = false;
  readonly salvages = true;
  private parts: Part[] = [];

  static async in(folder: string): Promise<ArrowOutput> {
    await mkdir(folder, { recursive: true }).catch((error: unknown) =>
      Promise.reject(fileError("write to", folder, error)),
    );
    await removeLeftovers(folder, (name) => /^(node|edge)\./.test(name));
    return new ArrowOutput(folder);
  }

  private constructor(private readonly folder: string) {}

  async write({ blocks, cursor }: FeedPage): Promise<void> {
    for (const { cause, types = [], changes } of blocks) {
      const parts = new Map<string, Part>();
      for (const type of types) parts.set(type.id, await this.partFor(type));
      for (const text of changes) {
        const change = readJson(text);
        const part = parts.get(scalarText(memberOf(memberOf(change, "type"), "id")));
        if (part === undefined) throw new TypeError("a block does not state the type of one of its changes");
        part.encoder.addChange(cause.graph_commit_id, change);
      }
    }
    for (const part of this.parts) {
      for (const [bytes, position] of part.encoder.flush())
        await writingIn(resolve(this.folder), () => writeAt(part.file, bytes, position));
      if (cursor !== undefined) part.whole = part.encoder.mark;
    }
  }

  async settle(): Promise<void> {
    const { folder } = this;
    const first =
      (await readdir(folder)).reduce(
        (most, name) => Math.max(most, Number(/^(\d+)\..*\.arrow$/.exec(name)?.[1] ?? 0)),
        0,
      ) + 1;
    const paths: string[] = [];
    for (const { name, ordinal, encoder, path, file, whole } of this.parts) {
      if (whole === undefined) continue;
      await writingIn(resolve(folder), async () => {
        await file.truncate(whole.length);
        await writeAt(file, encoder.footer(whole), whole.length);
        await file.sync();
      });
      const final = join(folder, `${String(first + ordinal).padStart(6, "0")}.${name}.arrow`);
      await link(path, final).catch((error: unknown) => Promise.reject(fileError("write", final, error)));
      paths.push(final);
    }
    await this.close();
    await sync(folder);
    if (paths.length > 0) await print(paths.map((path) => `${printable(path)}\n`).join(""));
  }

  async close(): Promise<void> {
    for (const { file, path } of this.parts.splice(0)) {
      await file.close();
      await rm(path, { force: true });
    }
  }

  private async partFor(types: ImageTypes): Promise<Part> {
    const name = `${types.kind}.${types.name.replace(/[^\p{L}\p{N}._-]/gu, "_").slice(0, 60)}`;
    const shape = JSON.stringify(types);
    // Some file systems do not tell case.
    const namesakes = this.parts.filter((part) => part.name.toLowerCase() === name.toLowerCase());
    const last = this.parts.findLast((part) => part.encoder.types.id === types.id);
    if (last?.shape === shape) return last;
    const path = temporaryBeside(join(this.folder, name));
    const file = await open(path, "wx").catch((error: unknown) =>
      Promise.reject(fileError("write to", this.folder, error)),
    );
    // The lock tells another job in this folder that the file is no leftover. Where there are no locks, none is removed.
    await tryLock(file).catch(() => false);
    const part = { name, ordinal: namesakes.length, shape, encoder: new ChangeFile(types), path, file };
    this.parts.push(part);
    return part;
  }
}
