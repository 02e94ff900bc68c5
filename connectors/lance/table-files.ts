/** Reads a table's files, whether its path is a folder's or an `s3://` address. */
import { createWriteStream, readFileSync } from "node:fs";
import { open } from "node:fs/promises";
import { join } from "node:path";
import { pipeline } from "node:stream/promises";
import { unlessAbsent } from "../objects/errno.js";
import { namesIn } from "../objects/local-store.js";
import { isS3 } from "../objects/s3-address.js";
import { S3Store } from "../objects/s3-store.js";

export function pathIn(folder: string, ...names: string[]): string {
  return isS3(folder)
    ? [folder.replace(/\/$/, ""), ...names.filter((name) => name !== "")].join("/")
    : join(folder, ...names);
}

/** A denied or failed listing throws. */
export async function namesAt(folder: string): Promise<string[]> {
  return isS3(folder) ? new S3Store(folder).list("") : namesIn(folder);
}

/** Undefined when it is absent. */
export async function readIfThere(path: string): Promise<Buffer | undefined> {
  return isS3(path) ? new S3Store(path).read("") : unlessAbsent(() => readFileSync(path));
}

export async function readWhole(path: string): Promise<Buffer> {
  return (await readIfThere(path)) ?? absent(path);
}

/** Fewer bytes at the file's end. */
export async function readPart(path: string, position: number, size: number): Promise<Buffer> {
  if (isS3(path)) return (await new S3Store(path).read("", [position, size])) ?? absent(path);
  const handle = await open(path);
  try {
    const { buffer, bytesRead } = await handle.read(Buffer.alloc(size), 0, size, position);
    return buffer.subarray(0, bytesRead);
  } finally {
    await handle.close();
  }
}

export async function download(address: string, to: string): Promise<void> {
  if (!(await new S3Store(address).download("", (content) => pipeline(content, createWriteStream(to)))))
    absent(address);
}

function absent(path: string): never {
  throw Object.assign(new Error(`there is no file ${path}`), { code: "ENOENT" });
}
