/** Each contender's answer in one form, so that it can be checked against the others and against what was written. */
import { createReadStream } from "node:fs";
import { createInterface } from "node:readline";
import { tableFromIPC } from "@uwdata/flechette";
import { type Edit, type Person, person } from "./people.js";

/** A sorted line for each change. */
export type Answer = string[];

interface Event {
  readonly before?: { readonly properties: Person };
  readonly after?: { readonly properties: Person };
}

type ArrowRow = Readonly<Record<"before" | "after", Person | null>>;

interface DeltaRow extends Person {
  readonly _change_type: "insert" | "delete" | "update_preimage" | "update_postimage";
  readonly _commit_version: number;
}

export function rowText({ key, name, city, age, score }: Person): string {
  return JSON.stringify([key, name, city ?? null, age, score]);
}

function answerOf(changes: Iterable<readonly [before: Person | undefined, after: Person | undefined]>): Answer {
  return Array.from(changes, (images) => images.map((image) => image && rowText(image)).join(" to ")).sort();
}

/** For an edit of rows that are as they were loaded. */
export function written({ puts, deletes }: Edit): Answer {
  const loaded = (key: string): Person | undefined => (key.endsWith("-new") ? undefined : person(Number(key.slice(1))));
  return answerOf([
    ...puts.map((row) => [loaded(row.key), row] as const),
    ...deletes.map((key) => [loaded(key), undefined] as const),
  ]);
}

export function fromEvents(events: readonly unknown[]): Answer {
  return answerOf((events as Event[]).map(({ before, after }) => [before?.properties, after?.properties] as const));
}

export function fromArrow(base64: string): Answer {
  const rows = tableFromIPC(new Uint8Array(Buffer.from(base64, "base64"))).toArray();
  return answerOf((rows as ArrowRow[]).map(({ before, after }) => [before ?? undefined, after ?? undefined] as const));
}

export function fromDelta(rows: readonly unknown[]): Answer {
  const changes = new Map<string, [Person | undefined, Person | undefined]>();
  for (const row of rows as DeltaRow[]) {
    const key = `${row._commit_version} ${row.key}`;
    const images = changes.get(key) ?? [undefined, undefined];
    images[["delete", "update_preimage"].includes(row._change_type) ? 0 : 1] = row;
    changes.set(key, images);
  }
  return answerOf(changes.values());
}

export function fromJoin(pairs: readonly (readonly (string | null)[])[]): Answer {
  const parsed = (json: string | null = null): Person | undefined =>
    json === null ? undefined : (JSON.parse(json) as Person);
  return answerOf(pairs.map(([before, after]) => [parsed(before), parsed(after)] as const));
}

export async function linesIn(path: string): Promise<unknown[]> {
  const values: unknown[] = [];
  for await (const line of createInterface({ input: createReadStream(path) })) values.push(JSON.parse(line));
  return values;
}
