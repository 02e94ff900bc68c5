/** The benchmarks' data: the same people and the same changes on every run. */

export const SCHEMA = `node Person { key: String @key  name: String  city: String?  age: I32  score: F64 }
edge Knows: Person -> Person { since: I32 }`;

export interface Person {
  readonly key: string;
  readonly name: string;
  readonly city: string | null;
  readonly age: number;
  readonly score: number;
}

export interface Edit {
  readonly puts: readonly Person[];
  readonly deletes: readonly string[];
}

export function keyOf(index: number): string {
  return `p${String(index).padStart(8, "0")}`;
}

export function person(index: number, revision = 0): Person {
  const city = index % 10 === 0 ? null : `City ${index % 500}`;
  return {
    key: keyOf(index),
    name: `Person ${(index * 7919) % 1_000_003}`,
    city,
    age: index % 90,
    score: index / 8 + revision,
  };
}

/** Visits every index below `count` once, out of order. `count` must not be a multiple of the prime. */
export function scattered(step: number, count: number): number {
  return (step * 618_041) % count;
}

/** Another such order, so that its neighbours are far apart both by key and in a table that was written in the first. */
export function picked(step: number, count: number): number {
  return (step * 7_368_787) % count;
}

/** 60 updates, 20 inserts and 20 deletes, spread over the whole table. No row is touched twice until all have been. */
export function edit(round: number, rows: number): Edit {
  const existing = Array.from({ length: 80 }, (_, step) => picked(round * 80 + step, rows));
  const inserts = Array.from({ length: 20 }, (_, step) => ({
    ...person(step),
    key: `${keyOf(picked(round * 20 + step, rows))}-new`,
  }));
  return {
    puts: [...existing.slice(20).map((index) => person(index, round + 1)), ...inserts],
    deletes: existing.slice(0, 20).map(keyOf),
  };
}

export function edits(first: number, count: number, rows: number): Edit[] {
  return Array.from({ length: count }, (_, step) => edit(first + step, rows));
}

export function editJsonl({ puts, deletes }: Edit): string {
  const records = [
    ...puts.map((data) => ({ type: "Person", data })),
    ...deletes.map((id) => ({ type: "Person", id, op: "delete" })),
  ];
  return records.map((record) => JSON.stringify(record)).join("\n");
}

export function* jsonl(count: number, record: (step: number) => object): Generator<string> {
  for (let start = 0; start < count; start += 1000) {
    yield Array.from(
      { length: Math.min(1000, count - start) },
      (_, step) => `${JSON.stringify(record(start + step))}\n`,
    ).join("");
  }
}
