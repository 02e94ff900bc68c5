/** An object store in memory, whose requests take effect one at a time, in an order and with faults that a seed decides. */
import { createHash } from "node:crypto";
import { Unretained } from "../../feed/source.js";
import { textAt } from "../../feed/values/column.js";
import { ColumnBuilder } from "../../feed/values/column-builder.js";
import { decodeColumns, encodeColumns } from "../../feed/values/column-codec.js";
import { seeded } from "../support/random.js";

export class Injected extends Error {}

export class World {
  /** The one that the mocked clock, ids and datasets belong to. */
  static current;
  now = 1_800_000_000_000;
  ids = 0;
  faulty = false;
  readonly faults = { refused: 0, unanswered: 0, stalled: 0, killed: 0 };
  readonly trace = createHash("sha256");
  readonly files = new Map();
  readonly stores = [];
  readonly random;
  private readonly waiting = [];

  constructor(
    seed: number,
    private readonly stallMs: number,
  ) {
    this.random = seeded(seed);
    World.current = this;
  }

  sleep(ms: number) {
    return new Promise((run) => this.waiting.push({ at: this.now + Math.ceil(ms), run }));
  }

  /** Serves requests until the work is done. */
  async run(work: Promise<unknown>) {
    let done = false;
    work.finally(() => (done = true)).catch(() => undefined);
    for (let idle = 0; !done;) {
      await new Promise(setImmediate);
      if (this.waiting.length === 0) {
        if (++idle > 100_000) throw new Error("every process is stuck");
        continue;
      }
      idle = 0;
      this.now = Math.max(this.now + 1, Math.min(...this.waiting.map(({ at }) => at)));
      const next = this.random.pick(this.waiting.filter(({ at }) => at <= this.now));
      this.waiting.splice(this.waiting.indexOf(next), 1);
      next.run();
    }
    return work;
  }

  /** One process's view of the store. `killed` resolves when the process dies, after which nothing answers it. */
  connect() {
    const { files, faults } = this;
    const number = this.stores.length;
    let [alive, die] = [true, undefined];
    const killed = new Promise((resolve) => (die = () => ((alive = false), resolve("killed"))));
    const request = async (line, effect) => {
      const strikes = (fault, odds) => this.faulty && this.random.chance(odds) && ++faults[fault];
      // A stall does most harm between staging and publishing.
      const odds = /^create (commits|branches|folds)\//.test(line) ? 0.05 : 0.001;
      await this.sleep(strikes("stalled", odds) ? this.random.below(this.stallMs) : 0);
      this.trace.update(`${number} ${line}\n`);
      const writes = /^(create|overwrite|remove)/.test(line);
      if (alive && strikes("killed", writes ? 0.015 : 0.001)) die();
      if (!alive) await new Promise(() => undefined);
      if (strikes("refused", writes ? 0.015 : 0.001)) throw new Injected(`${line} was refused`);
      const answer = effect();
      if (writes && strikes("unanswered", 0.02)) throw new Injected(`${line} got no answer`);
      return answer;
    };
    const under = (prefix) => [...files.keys()].filter((key) => prefix === "" || key.startsWith(`${prefix}/`)).sort();
    const objects = {
      read: (key, [offset, count] = [0, Infinity]) =>
        request(`read ${key}`, () => files.get(key)?.subarray(offset, Math.min(offset + count, 2 ** 30))),
      shrink: async (keys, bytes) => {
        for (const key of keys) await objects.overwrite(key, bytes);
      },
      create: (key, bytes) => request(`create ${key}`, () => !files.has(key) && !!files.set(key, Buffer.from(bytes))),
      overwrite: (key, bytes) => request(`overwrite ${key}`, () => void files.set(key, Buffer.from(bytes))),
      list: (prefix) =>
        request(`list ${prefix}`, () => [
          ...new Set(under(prefix).map((key) => key.slice(prefix && prefix.length + 1).split("/")[0])),
        ]),
      walk: (prefix) =>
        request(`walk ${prefix}`, () => under(prefix).map((key) => ({ key, bytes: files.get(key).length }))),
      remove: (key) => request(`remove ${key}`, () => [key, ...under(key)].forEach((one) => files.delete(one))),
      locate: (prefix) => `${number}/${prefix}`,
      persist: async () => undefined,
    };
    this.stores.push(objects);
    return { objects, killed };
  }
}

/** Stands in for Lance, for datasets of one chunk. */
export class MemoryDatasets {
  private readonly objects;

  constructor(location: string) {
    this.objects = World.current.stores[parseInt(location)];
  }

  async create(name, columns) {
    const parts = [...columns].map(([column, values]) => [column, encodeColumns([values]).toString("base64")]);
    await this.objects.overwrite(`data/${name}.lance/rows`, Buffer.from(JSON.stringify(Object.fromEntries(parts))));
    return { index: async () => undefined, seeks: async () => false, close: async () => 1 };
  }

  async seek() {
    return undefined;
  }

  range(dataset, offset, count, fields) {
    return this.read(dataset, fields, (at) => at >= offset && at < offset + count);
  }

  matching(dataset, column, keys, fields) {
    return this.read(dataset, fields, (at, columns) => keys.includes(textAt(columns.get(column), at)));
  }

  private async *read({ name }, fields, wanted) {
    const stored = await this.objects.read(`data/${name}.lance/rows`);
    if (stored === undefined) throw new Unretained(`dataset ${name} is gone`);
    const parts = JSON.parse(stored);
    const columns = new Map(
      fields.map(({ name: field, type }) => [field, decodeColumns([type], Buffer.from(parts[field], "base64"))[0]]),
    );
    const chosen = (column) => {
      const builder = new ColumnBuilder(column.type);
      for (let at = 0; at < column.length; at++) if (wanted(at, columns)) builder.copy(column, at);
      return builder.finish();
    };
    yield new Map([...columns].map(([field, column]) => [field, chosen(column)]));
  }
}
