import { fstatSync, fsyncSync, readlinkSync } from "node:fs";
import { dirname } from "node:path";
import { asNoSpace } from "../../connectors/objects/no-space.js";

/** The reader has gone, as `head` does once it has enough. */
export class ClosedPipe extends Error {}

let begun = false;

// A failed write reaches its own callback. Without a listener it would also crash the process.
for (const stream of [process.stdout, process.stderr]) stream.on("error", () => undefined);

/** Resolves once the text has left this process. */
export function print(text: string | Uint8Array): Promise<void> {
  begun = true;
  return new Promise((resolve, reject) => {
    process.stdout.write(text, (error) => {
      if (error)
        reject("code" in error && error.code === "EPIPE" ? new ClosedPipe() : asNoSpace(error, outputFolder()));
      else resolve();
    });
  });
}

export function printJson(value: unknown): Promise<void> {
  return print(`${JSON.stringify(value)}\n`);
}

export function outputHasBegun(): boolean {
  return begun;
}

/** When the output is a file, makes it as durable as the cursor that is about to say it was written. */
export function syncOutput(): void {
  try {
    if (fstatSync(process.stdout.fd).isFile()) fsyncSync(process.stdout.fd);
  } catch (error) {
    throw asNoSpace(error, outputFolder());
  }
}

/** Only Linux tells which file a descriptor stands for. */
function outputFolder(): string {
  try {
    return `${dirname(readlinkSync(`/proc/self/fd/${process.stdout.fd}`))}, where standard output goes`;
  } catch {
    return "the folder that standard output goes to";
  }
}

/** What a pipe has accepted may never be read. */
export function outputIsPipe(): boolean {
  const stats = fstatSync(process.stdout.fd);
  return stats.isFIFO() || stats.isSocket();
}

export function note(text: string): void {
  process.stderr.write(`${text.split("\n").map(printable).join("\n")}\n`);
}

/** Stored text must not move the terminal's cursor, start a line or turn the writing direction. */
export function printable(text: string): string {
  return text.replace(
    /[\p{Cc}\u2028\u2029\u202A-\u202E\u2066-\u2069\uFEFF]/gu,
    (unit) => `\\u${unit.charCodeAt(0).toString(16).padStart(4, "0")}`,
  );
}

export function printPaths(paths: readonly string[]): Promise<void> {
  return print(paths.map((path) => `${printable(path)}\n`).join(""));
}
