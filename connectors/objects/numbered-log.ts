/**
 * A record that several processes replace, on a store that has only create-if-absent. Each version is an object with
 * the next number, and the highest counts. Of two writers at one number, only one goes on.
 */
import { GraphfeedError } from "../../feed/errors.js";
import type { ObjectStore } from "./object-store.js";

const DIGITS = 16;
const ATTEMPTS = 20;

export class NumberedLog {
  constructor(
    private readonly objects: ObjectStore,
    readonly folder: string,
  ) {}

  /** Number 0 and no record when there is none. `read` answers undefined for an object that is absent. */
  async newest<T>(
    read: (key: string, number: number) => Promise<T | undefined>,
  ): Promise<{ number: number; record?: T }> {
    for (let attempt = 0; attempt < ATTEMPTS; attempt++) {
      const number = Math.max(0, ...(await this.numbers()));
      if (number === 0) return { number };
      const record = await read(this.key(number), number);
      if (record !== undefined) return { number, record };
    }
    throw new GraphfeedError("service_unavailable", "a record keeps being replaced before it can be read");
  }

  /** False when another writer has followed `last`. */
  async append(last: number, create: (key: string) => Promise<boolean>): Promise<boolean> {
    const created = await create(this.key(last + 1));
    // A later writer removes the records before its own, so that creating one proves nothing by itself.
    const numbers = await this.numbers();
    if (!created || numbers.some((number) => number > last + 1)) return false;
    for (const old of numbers.filter((number) => number <= last)) await this.objects.remove(this.key(old));
    return true;
  }

  private async numbers(): Promise<number[]> {
    return (await this.objects.list(this.folder)).filter((name) => /^\d+$/.test(name)).map(Number);
  }

  private key(number: number): string {
    return `${this.folder}/${String(number).padStart(DIGITS, "0")}`;
  }
}
