/**
 * A typed page on its way from one graphfeed to another. An Arrow stream has one schema, and a page may have many, so this
 * is a line of JSON that describes the page, and then an Arrow IPC file for each type that has changes in it.
 */
import { LRUCache } from "lru-cache";
import { withoutFixedSizes } from "../arrow/field.js";
import { readIpc } from "../arrow/reader.js";
import { ArrowWriter, sizeOf } from "../arrow/writer.js";
import {
  numbered,
  shapeText,
  type ShownChange,
  type ShownType,
  type SnapshotPage,
  type TypeChanges,
  type TypedBlock,
  type TypedPage,
} from "../blocks.js";
import type { SchemaStep } from "../changes/schema-steps.js";
import { item } from "../item.js";
import { decoding, expect } from "../malformed.js";
import type { Row } from "../source.js";
import { type Column, isNull, startOf, textsOf } from "../values/column.js";
import { STRING, type ValueType } from "../values/value-type.js";
import { TEXT_LIST, textColumn, textListColumn } from "../values/whole-columns.js";
import { imageColumn, imageType } from "./arrow-columns.js";

const FORMAT = 1;
const NO_CHANGES: readonly ShownChange[] = [];

/** A page of the feed, of a diff or of a snapshot. */
export interface AnyPage extends TypedPage, Partial<Pick<SnapshotPage, "types" | "nextType">> {}

/** Types are named by their position in `shapes`. */
interface Heading extends Omit<AnyPage, "blocks" | "types"> {
  readonly format: number;
  readonly shapes: readonly string[];
  /** The size of each shape's file, or 0. */
  readonly files: readonly number[];
  readonly types: readonly number[];
  readonly blocks: readonly (Omit<TypedBlock, "schema" | "runs"> & {
    readonly schema: readonly (readonly [type: number, steps: readonly SchemaStep[]])[];
    readonly runs: readonly (readonly [type: number, changes: number])[];
  })[];
}

/** Encoders remember their work for each type, so one shape should stay one object. */
const knownShapes = new LRUCache<string, ShownType>({ maxSize: 4 << 20, sizeCalculation: (_, text) => text.length });

export function encodePage({ blocks, types = [], nextType, next_page_token, cursor, caught_up }: AnyPage): Buffer {
  const shapes = new Map<string, { position: number; type: ShownType; runs: (readonly ShownChange[])[] }>();
  const positionOf = (type: ShownType, changes?: readonly ShownChange[]): number => {
    const shape = shapes.get(shapeText(type)) ?? { position: shapes.size, type, runs: [] };
    shapes.set(shapeText(type), shape);
    if (changes !== undefined) shape.runs.push(changes);
    return shape.position;
  };
  const described = blocks.map(({ cause, version, continues, cursor: after, schema, runs }) => ({
    ...{ cause, version, continues, cursor: after },
    schema: schema.map(({ type, steps }) => [positionOf(type), steps] as const),
    runs: runs.map(({ type, changes }) => [positionOf(type, changes), changes.length] as const),
  }));
  const listed = types.map((type) => positionOf(type));
  const files = Array.from(shapes.values(), ({ type, runs }) =>
    runs.length === 0 ? [] : fileOf(type, NO_CHANGES.concat(...runs)),
  );
  const heading: Heading = {
    ...{ format: FORMAT, shapes: [...shapes.keys()], files: files.map(sizeOf), types: listed, blocks: described },
    ...{ nextType, next_page_token, cursor, caught_up },
  };
  return Buffer.concat([Buffer.from(`${JSON.stringify(heading)}\n`), ...files.flat()]);
}

/** It throws `Malformed` for anything but a whole page of this format. */
export function decodePage(bytes: Buffer): AnyPage {
  return decoding("a page", () => {
    let position = bytes.indexOf("\n") + 1;
    const { format, shapes, files, types, blocks, ...end } = JSON.parse(bytes.toString("utf8", 0, position)) as Heading;
    expect(format === FORMAT, `the page has format ${format}, and this graphfeed reads format ${FORMAT}`);
    const decoded = shapes.map((text, index) => {
      const type = knownShapes.get(text) ?? typeOf(text);
      knownShapes.set(text, type);
      const file = bytes.subarray(position, (position += item(files, index)));
      return { type, changes: item(files, index) === 0 ? [] : changesIn(type, file), taken: 0 };
    });
    const runOf = ([index, count]: readonly [number, number]): TypeChanges => {
      const shape = item(decoded, index);
      const changes = shape.changes.slice(shape.taken, (shape.taken += count));
      expect(changes.length === count, "the page lacks some of its changes");
      return { type: shape.type, changes };
    };
    return {
      ...end,
      types: types.map((index) => item(decoded, index).type),
      blocks: blocks.map((block) => ({
        ...block,
        schema: block.schema.map(([index, steps]) => ({ type: item(decoded, index).type, steps })),
        runs: block.runs.map(runOf),
      })),
    };
  });
}

function columnTypes({ before, after }: ShownType): ValueType[] {
  return [STRING, imageType(before), imageType(after), TEXT_LIST];
}

function fileOf(type: ShownType, changes: readonly ShownChange[]): Uint8Array[] {
  const names = ["_id", "before", "after", "_changed"];
  const fields = columnTypes(type).map((of, index) => ({ name: item(names, index), type: withoutFixedSizes(of) }));
  const writer = new ArrowWriter("file", fields);
  const batch = writer.batch([
    textColumn(changes.map(({ id }) => id)),
    imageColumn(
      type.before,
      changes.map(({ before }) => before),
    ),
    imageColumn(
      type.after,
      changes.map(({ after }) => after),
    ),
    textListColumn(changes.map(({ changed }) => changed)),
  ]);
  return batch.concat(writer.end());
}

function changesIn(type: ShownType, file: Buffer): ShownChange[] {
  const columns = item(readIpc(file, columnTypes(type)), 0);
  const [before, after, changed] = [item(columns, 1), item(columns, 2), item(columns, 3)];
  const names = textsOf(item(changed.children, 0));
  const rowAt = (image: Column, id: string, at: number): Row | undefined =>
    isNull(image, at) ? undefined : { id, columns: image.children, at };
  return textsOf(item(columns, 0)).map((id, at) => ({
    id,
    before: rowAt(before, id, at),
    after: rowAt(after, id, at),
    changed: isNull(changed, at) ? undefined : names.slice(startOf(changed, at), startOf(changed, at + 1)),
  }));
}

function typeOf(shape: string): ShownType {
  const type = JSON.parse(shape) as ShownType;
  return { ...type, before: numbered(type.before), after: numbered(type.after) };
}
