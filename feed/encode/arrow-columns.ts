/** Changes and rows as the columns of Arrow files and streams. */
import { type ArrowField, requiredField, withoutLanceKeys } from "../arrow/field.js";
import {
  fieldsOf,
  type ShownChange,
  type ShownImage,
  type ShownType,
  type TypeChanges,
  type TypedBlock,
  type TypeSteps,
} from "../blocks.js";
import { cutAtWholeBatches, gatherRows } from "../changes/gather-rows.js";
import { opOf } from "../changes/net.js";
import type { SchemaStep } from "../changes/schema-steps.js";
import { memo } from "../memo.js";
import type { Row } from "../source.js";
import { type Column, NO_DATA, NO_OFFSETS } from "../values/column.js";
import { STRING, type ValueType } from "../values/value-type.js";
import { repeatedInt64s, repeatedTexts, TEXT_LIST, textColumn, textListColumn } from "../values/whole-columns.js";

/** Some changes of one type, and the block that they are from. */
export interface BlockChanges {
  readonly block: TypedBlock;
  readonly changes: readonly ShownChange[];
}

export const TYPE_STEPS: readonly SchemaStep["kind"][] = ["drop_type", "rename_type", "add_type"];

const VERSION: ValueType = { kind: "int", bits: 64, signed: true };
const TIME: ValueType = { kind: "timestamp", unit: "us", zoned: true };

/** Always the same list for one type, so that its writers share their work. */
export const changeFields = memo(({ before, after }: ShownType): readonly ArrowField[] => [
  ...["_op", "_commit", "_id"].map((name) => requiredField(name, STRING)),
  imageField("before", before),
  imageField("after", after),
  requiredField("_version", VERSION),
  requiredField("_time", TIME),
  { name: "_changed", type: TEXT_LIST },
  { name: "_coalesced_from", type: STRING },
]);

/** In batches of at most `rows`. */
export function* changeColumns(type: ShownType, parts: readonly BlockChanges[], rows: number): Generator<Column[]> {
  let [batch, room]: [BlockChanges[], number] = [[], rows];
  for (const { block, changes: all } of parts) {
    for (const changes of cutAtWholeBatches(all, (change) => change.after ?? change.before)) {
      for (let start = 0; start < changes.length;) {
        const taken = changes.slice(start, start + room);
        batch.push({ block, changes: taken });
        start += taken.length;
        if ((room -= taken.length) > 0 && (changes === all || start < changes.length)) continue;
        yield changeBatch(type, batch);
        [batch, room] = [[], rows];
      }
    }
  }
  if (batch.length > 0) yield changeBatch(type, batch);
}

function changeBatch(type: ShownType, parts: readonly BlockChanges[]): Column[] {
  const [ops, ids, changed]: [string[], string[], ShownChange["changed"][]] = [[], [], []];
  const [before, after]: [(Row | undefined)[], (Row | undefined)[]] = [[], []];
  for (const { changes } of parts) {
    for (const change of changes) {
      ops.push(opOf(change));
      ids.push(change.id);
      changed.push(change.changed);
      before.push(change.before);
      after.push(change.after);
    }
  }
  const counts = parts.map(({ changes }) => changes.length);
  const commits = parts.map(({ block }) => block.cause.graph_commit_id);
  const versions = parts.map(({ block }) => BigInt(block.version ?? NaN));
  const times = parts.map(({ block }) => BigInt(block.cause.authored_at));
  const origins = parts.map(({ block }) => block.cause.coalesced_from);
  return [
    textColumn(ops),
    repeatedTexts(commits, counts),
    textColumn(ids),
    imageColumn(type.before, before),
    imageColumn(type.after, after),
    repeatedInt64s(VERSION, versions, counts),
    repeatedInt64s(TIME, times, counts),
    textListColumn(changed),
    repeatedTexts(origins, counts),
  ];
}

/** A type's own columns, after an id unless its key is among them. */
export function rowFields(type: ShownType): ArrowField[] {
  const name = idColumnOf(type);
  return [...(name === undefined ? [] : [requiredField(name, STRING)]), ...fieldsOf(type.after)];
}

/** Undefined for a type whose key is among its own columns. */
export function idColumnOf(type: ShownType): string | undefined {
  let name = "id";
  while (fieldsOf(type.after).some((field) => field.name === name)) name = `_${name}`;
  return showsKey(type) ? undefined : name;
}

/** A name that a drop or a rename frees may be taken in the same commit, so those come first. */
export function inOrderOfNames(schema: readonly TypeSteps[]): TypeSteps[] {
  const rankOf = ({ steps }: TypeSteps): number => TYPE_STEPS.findIndex((kind) => kind === steps[0]?.kind);
  return schema.toSorted((a, b) => rankOf(a) - rankOf(b));
}

/** The rows of a snapshot's changes, in batches of at most `rows`. */
export function* rowColumns({ type, changes }: TypeChanges, rows: number): Generator<Column[]> {
  for (const part of cutAtWholeBatches(changes, (change) => change.after))
    for (let start = 0; start < part.length; start += rows) {
      const batch = part.slice(start, start + rows);
      const ids = showsKey(type) ? [] : [textColumn(batch.map(({ id }) => id))];
      yield [
        ...ids,
        ...gatherRows(
          batch.map(({ after }) => after),
          fieldsOf(type.after),
        ),
      ];
    }
}

export function typeMetadata({ kind, name }: ShownType): Record<string, string> {
  return { "graphfeed.kind": kind, "graphfeed.type": name };
}

/** The commit of the rows in a snapshot, or that of the schema steps in a file of changes. */
export function commitMetadata({ cause, version }: TypedBlock): Record<string, string> {
  return { "graphfeed.commit": cause.graph_commit_id, "graphfeed.version": String(version) };
}

export function stepMetadata(block: TypedBlock, steps: readonly SchemaStep[]): Record<string, string> {
  return { "graphfeed.schema_steps": JSON.stringify(steps), ...commitMetadata(block) };
}

export const imageType = memo((image: ShownImage): ValueType => ({
  kind: "struct",
  fields: fieldsOf(image).map(({ name, type }) => ({ name, type })),
}));

/** A struct that is null where a row is missing. */
export function imageColumn(image: ShownImage, rows: readonly (Row | undefined)[]): Column {
  return {
    type: imageType(image),
    length: rows.length,
    width: 0,
    valid: rows.includes(undefined) ? presenceOf(rows) : undefined,
    offsets: NO_OFFSETS,
    data: NO_DATA,
    children: gatherRows(rows, fieldsOf(image)),
  };
}

function presenceOf(rows: readonly (Row | undefined)[]): Uint8Array {
  const flags = Buffer.allocUnsafe(rows.length);
  for (let at = 0; at < rows.length; at++) flags[at] = rows[at] === undefined ? 0 : 1;
  return flags;
}

function imageField(name: string, image: ShownImage): ArrowField {
  const children = fieldsOf(image).map((field) => withoutLanceKeys(field.form ?? { name: field.name, nullable: true }));
  return { name, type: imageType(image), form: { name, nullable: true, children } };
}

/** A member of a key may be nested in a struct. */
function showsKey({ key, after }: ShownType): boolean {
  return (
    key?.every((part) => after.properties.some(({ name }) => part === name || part.startsWith(`${name}.`))) === true
  );
}
