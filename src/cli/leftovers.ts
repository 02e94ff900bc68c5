/** A run that is killed leaves the temporary file that it was writing. The next run removes it. */
import { readdir, rm } from "node:fs/promises";
import { basename, dirname, join } from "node:path";
import { temporaryBeside, writtenPath } from "../../connectors/objects/durable-files.js";
import { openLocked } from "../../connectors/objects/file-lock.js";

/** Captures the name that `temporaryBeside` was given. */
const TEMPORARY = /^\.(.*)\.[\da-f-]{36}\.tmp$/s;

/** For a file that one run writes at a time. */
export async function removeLeftoversOf(path: string): Promise<void> {
  const target = await writtenPath(path);
  const stem = TEMPORARY.exec(basename(temporaryBeside(target)))?.[1];
  await removeLeftovers(dirname(target), (name) => name === stem);
}

/** It spares a file whose writer holds its lock. Tidying is no reason to fail a run, so no error is passed on. */
export async function removeLeftovers(folder: string, isOurs: (name: string) => boolean): Promise<void> {
  for (const entry of await readdir(folder).catch(() => [])) {
    const name = TEMPORARY.exec(entry)?.[1];
    if (name !== undefined && isOurs(name)) await removeUnlessLocked(join(folder, entry)).catch(() => undefined);
  }
}

async function removeUnlessLocked(path: string): Promise<void> {
  const file = await openLocked(path);
  if (file !== undefined) await rm(path).finally(() => file.close());
}
