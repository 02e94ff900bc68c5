/**
 * A writer that keeps losing races asks the others to pause. It could otherwise lose for ever to one whose attempts are
 * shorter than its own. This is no lock: nothing is unsafe when a request is ignored, lost or left behind.
 */
import { setTimeout as sleep } from "node:timers/promises";
import type { ObjectStore } from "../../../connectors/objects/object-store.js";
import { branchFolder } from "./branch-log.js";
import { Frames } from "./frame.js";
import type { PrecedenceRecord } from "./records.js";

/** Also how long a writer that is killed can hold the others up. */
const MAX_WAIT_MS = 30_000;
const MAX_PAUSE_MS = 100;

export class Precedence {
  private readonly records: Frames<PrecedenceRecord>;

  constructor(private readonly objects: ObjectStore) {
    this.records = new Frames(objects, "a request for precedence");
  }

  /** False when a request stands already. */
  ask(branch: string, waitMs: number): Promise<boolean> {
    return this.records.create(keyOf(branch), { waitMs: Math.ceil(waitMs) }).catch(() => false);
  }

  async withdraw(branch: string): Promise<void> {
    await this.objects.remove(keyOf(branch)).catch(() => undefined);
  }

  /** Waits while a request stands, but no longer than it asks. Then it is taken for a dead writer's, and removed. */
  async giveWay(branch: string): Promise<void> {
    const began = performance.now();
    for (let pauseMs = 2; ; pauseMs = Math.min(MAX_PAUSE_MS, 2 * pauseMs)) {
      const request = await this.records.read(keyOf(branch)).catch(() => undefined);
      if (request === undefined) return;
      if (performance.now() - began >= Math.min(MAX_WAIT_MS, request.header.waitMs)) return this.withdraw(branch);
      await sleep(pauseMs);
    }
  }
}

function keyOf(branch: string): string {
  return `precedence/${branchFolder(branch)}`;
}
