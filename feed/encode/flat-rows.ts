/** The flat format, for compacted topics: a value is the row after the change, and a delete is a tombstone. */
import type { ShownType, TypedBlock } from "../blocks.js";
import { opOf } from "../changes/net.js";
import { memo } from "../memo.js";
import { ifJson, type Image, jsonColumns, jsonKeyId, type RecordReader, TOMBSTONE } from "../replay/record-format.js";
import type { Content, EntityMessage } from "../sink.js";
import type { Change } from "../source.js";
import { JsonBytes } from "../values/json-bytes.js";
import { readJson } from "../values/json-reader.js";
import { Collection } from "./debezium/collection.js";
import { asItIs } from "./debezium/connect-types.js";
import { entityMessage, type MessageEncoder, originOf, withoutImages } from "./events.js";

/** What writes flat rows in one encoding. */
export interface RowWriter {
  readonly reader: RecordReader;
  prepare?(types: readonly ShownType[]): Promise<void>;
  changesOf(type: ShownType, block: TypedBlock): (change: Change) => Content;
  /** The value that `reader` has taken the image from. */
  valueOf(image: Image): Content;
}

/** With `deadLetters`, a row that is too large may be replaced by a reference in graphfeed's own format. */
export function flatEncoder(deadLetters: boolean, writer = jsonRows()): MessageEncoder {
  const rowsOf = (block: TypedBlock): EntityMessage[] => {
    const origin = originOf(block);
    return block.runs.flatMap(({ type, changes }) => {
      const write = writer.changesOf(type, block);
      return changes.map((change) => {
        const reference = deadLetters ? withoutImages(type, change.id, opOf(change), block.cause, false) : undefined;
        return entityMessage(type, change, origin, write(change), reference);
      });
    });
  };
  return {
    format: {
      ...writer.reader,
      hasMarkers: false,
      correct: ({ after }) => (after ? writer.valueOf(after) : TOMBSTONE),
    },
    prepare: (types) => writer.prepare?.(types),
    changes: rowsOf,
    rows: ({ block }) => rowsOf(block),
  };
}

/** Values are spelled as in graphfeed's own events. */
function jsonRows(): RowWriter {
  const out = new JsonBytes();
  const bare = { prefix: "", schemas: false, routed: false, truncates: false };
  const collectionOf = memo((type: ShownType) => new Collection(type, bare, () => asItIs({ type: "" })));
  return {
    reader: {
      entityOf: (key) => ({ id: jsonKeyId(ifJson(() => readJson(String(key)))) ?? String(key) }),
      imageOf: (value) => ({ shape: "", text: String(value) }),
      columnsOf: jsonColumns,
    },
    changesOf: (type) => {
      const collection = collectionOf(type);
      return (change) => {
        collection.writeKey(out, change);
        const key = out.take();
        if (change.after === undefined) return { ...TOMBSTONE, key };
        collection.writeRow(out, "after", change);
        return { json: out.take(), key };
      };
    },
    valueOf: ({ text }) => ({ json: text }),
  };
}
