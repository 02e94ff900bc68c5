/**
 * Signals a command together with all that it has started. A process group of its own would do that too, but it would take
 * the terminal away from the command, and a scheduler that kills the job's group would miss it.
 */
import { readdirSync, readFileSync } from "node:fs";

export function signalTree(root: number, signal: NodeJS.Signals): void {
  const parents = parentsByProcess();
  const tree = [root];
  for (const member of tree) for (const [id, parent] of parents) if (parent === member) tree.push(id);
  // Parents go first, so that none starts its next step when a child ends.
  for (const id of tree) unlessGone(() => process.kill(id, signal));
}

/** Empty on a system without /proc, where only the root is signalled. */
function parentsByProcess(): Map<number, number> {
  const ids = unlessGone(() => readdirSync("/proc"))?.filter((name) => /^\d+$/.test(name)) ?? [];
  const parentOf = (id: string): number =>
    Number(/^PPid:\s*(\d+)/m.exec(unlessGone(() => readFileSync(`/proc/${id}/status`, "latin1")) ?? "")?.[1]);
  return new Map(ids.map((id) => [Number(id), parentOf(id)]));
}

/** A process may end at any moment, or be another user's. */
function unlessGone<T>(call: () => T): T | undefined {
  try {
    return call();
  } catch {
    return undefined;
  }
}
