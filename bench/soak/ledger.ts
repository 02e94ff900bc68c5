/**
 * What the writers did, and a judge of what came out. Each key counts its own changes in `n`: the first of every seven
 * is an insert and the last a delete. So an event says by itself which change of its key it is, and what it must hold.
 */
export const SCHEMA =
  "node A { key: String @key  n: I32  pad: String }  node B { key: String @key  n: I32  pad: String }";
export const TYPES = ["A", "B"];
export const KEYS = 40_000;

const CYCLE = 7;

interface Event {
  readonly type: { readonly name: string };
  readonly id: string;
  readonly op: string;
  readonly before?: { readonly properties: { readonly n: number } };
  readonly after?: { readonly properties: { readonly n: number } };
}

export interface Verdict {
  read: number;
  lost: number;
  duplicated: number;
  reordered: number;
  wrong: number;
}

export class Ledger {
  events = 0;
  private readonly counts = new Map<string, number>();

  /** The next change of a key, as a line to load. */
  next(type: string, key: string, pad: string): string {
    const n = (this.counts.get(`${type}/${key}`) ?? 0) + 1;
    this.counts.set(`${type}/${key}`, n);
    this.events++;
    return JSON.stringify(n % CYCLE === 0 ? { type, id: key, op: "delete" } : { type, data: { key, n, pad } });
  }

  /** For a mirror, whose rows come as `<type>/<key>|<n>`. A row that is out of date is both wrong and lost. */
  judgeRows(rows: readonly string[]): Verdict {
    const wanted = new Set([...this.counts].flatMap(([key, n]) => (n % CYCLE === 0 ? [] : `${key}|${n}`)));
    const right = rows.filter((row) => wanted.has(row));
    const { size } = new Set(right);
    return {
      read: rows.length,
      lost: wanted.size - size,
      duplicated: right.length - size,
      reordered: 0,
      wrong: rows.length - right.length,
    };
  }

  async judge(lines: AsyncIterable<string> | Iterable<string>): Promise<Verdict> {
    const verdict = { read: 0, lost: this.events, duplicated: 0, reordered: 0, wrong: 0 };
    const seen = new Map<string, number[]>();
    for await (const line of lines) {
      const { type, id, op, before, after } = JSON.parse(line) as Event;
      const key = `${type.name}/${id}`;
      const n = after?.properties.n ?? (before?.properties.n ?? NaN) + 1;
      const expected = ["delete", "insert"][n % CYCLE] ?? "update";
      const earlier = seen.get(key) ?? [];
      seen.set(key, earlier);
      verdict.read++;
      if (
        op !== expected ||
        before?.properties.n !== (op === "insert" ? undefined : n - 1) ||
        !(n <= (this.counts.get(key) ?? 0))
      ) {
        verdict.wrong++;
      } else if (earlier.includes(n)) {
        verdict.duplicated++;
      } else {
        if (n < (earlier.at(-1) ?? 0)) verdict.reordered++;
        earlier.push(n);
        verdict.lost--;
      }
    }
    return verdict;
  }
}
