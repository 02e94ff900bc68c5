import { open } from "node:fs/promises";
import { fileError } from "../../connectors/objects/file-error.js";
import { freshBytes } from "../../feed/values/arena.js";
import type { DataInput } from "./data-file.js";

export interface OpenInput extends DataInput {
  /** Those that were read twice count twice. */
  bytesRead(): number;
  /** Without this call, a pipe that stays open would keep the process alive after a refusal. */
  close(): void;
}

/** The path "-" is standard input. */
export async function openInput(path: string): Promise<OpenInput> {
  const fail = (error: unknown): never => {
    throw fileError("read the data file", path, error);
  };
  const file = path === "-" ? undefined : await open(path).catch(fail);
  const stats = await file?.stat();
  // At its end the stream would close the file, which `read` may still need.
  const stream = file?.createReadStream({ highWaterMark: 256 << 10, autoClose: false }) ?? process.stdin;
  let total = 0;

  async function* chunks(source: AsyncIterable<Buffer>): AsyncGenerator<Buffer> {
    try {
      for await (const chunk of source) {
        total += chunk.length;
        yield chunk;
      }
    } catch (error) {
      fail(error);
    }
  }

  return {
    name: file === undefined ? "standard input" : path,
    chunks: chunks(stream),
    seekable:
      file !== undefined && stats?.isFile() === true
        ? {
            size: stats.size,
            read: async (start, length, allocate = freshBytes) => {
              const { buffer, bytesRead } = await file.read(allocate(length), 0, length, start).catch(fail);
              total += bytesRead;
              return buffer.subarray(0, bytesRead);
            },
          }
        : undefined,
    bytesRead: () => total,
    close: () => stream.destroy(),
  };
}
