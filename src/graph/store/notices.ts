/**
 * A copy of the slot that a writer is about to start a branch with. It is stored before the writer's last check, so that
 * cleanup spares the commit for as long as that slot can still appear. A commit's record does the same for its own slot.
 */
import type { ObjectStore } from "../../../connectors/objects/object-store.js";
import { ULID } from "./commit-log.js";
import { Frames } from "./frame.js";
import { newId } from "./new-id.js";
import type { Slot } from "./records.js";

export class Notices {
  private readonly records: Frames<Slot>;

  constructor(private readonly objects: ObjectStore) {
    this.records = new Frames(objects, "the notice of a new branch");
  }

  /** Returns the way to withdraw it. Call that only once the slot's request has been answered, since one that failed may yet take effect. */
  async post(slot: Slot, lastCheck: () => Promise<void>): Promise<() => Promise<void>> {
    const key = `notices/${newId()}`;
    // Cleanup removes one that stays behind.
    const withdraw = (): Promise<void> => this.objects.remove(key).catch(() => undefined);
    try {
      await this.records.create(key, slot);
      await lastCheck();
    } catch (error) {
      await withdraw();
      throw error;
    }
    return withdraw;
  }

  /** By key. */
  async all(): Promise<Map<string, Slot>> {
    const notices = new Map<string, Slot>();
    for (const name of await this.objects.list("notices")) {
      const frame = ULID.test(name) ? await this.records.read(`notices/${name}`) : undefined;
      if (frame !== undefined) notices.set(`notices/${name}`, frame.header);
    }
    return notices;
  }
}
