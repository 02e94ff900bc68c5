import { fstatSync, fsyncSync } from "node:fs";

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
      if (error) reject("code" in error && error.code === "EPIPE" ? new ClosedPipe() : error);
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
  if (fstatSync(process.stdout.fd).isFile()) fsyncSync(process.stdout.fd);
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
