import type { ObjectStore, StoredObject } from "../../../connectors/objects/object-store.js";
import { Frames } from "../store/frame.js";
import type { CondemnedRecord } from "../store/records.js";

/** The items that cleanup has found unused, and since when. Losing the list only restarts their grace period. */
export class CondemnedList {
  private readonly records: Frames<CondemnedRecord>;
  private items: CondemnedRecord["items"] = [];

  constructor(private readonly objects: ObjectStore) {
    this.records = new Frames(objects, "a list of condemned files");
  }

  /** The newest list. If there is none, the one that was read before. */
  async read(): Promise<Map<string, number>> {
    const last = Math.max(0, ...(await this.objects.list("condemned")).map(Number).filter(Number.isInteger));
    this.items = (await this.records.read(`condemned/${last}`))?.header.items ?? this.items;
    return new Map(this.items);
  }

  async write(number: number, items: CondemnedRecord["items"]): Promise<void> {
    await this.records.create(`condemned/${number}`, { items });
  }

  async removeThoseIn(listing: readonly StoredObject[]): Promise<void> {
    for (const { key } of listing) if (/^condemned\/\d+$/.test(key)) await this.objects.remove(key);
  }
}
