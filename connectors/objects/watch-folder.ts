import { watch } from "node:fs";

/**
 * Calls `wake` when a name appears in the folder, until the answer is called. It is only a hint: some file systems
 * report nothing, and a process can run out of watches.
 */
export function watchFolder(folder: string, wake: () => void): () => void {
  try {
    const watcher = watch(folder, { persistent: false }, (event, name) => {
      if (event === "rename" && name?.endsWith(".tmp") !== true) wake();
    });
    watcher.on("error", () => watcher.close());
    return () => watcher.close();
  } catch {
    return () => undefined;
  }
}
