/**
 * A page with any number of types, as Arrow IPC streams that follow one another. Each stream has one type's changes in
 * one shape, after any schema steps in its metadata. The last stream has no changes, and tells where the page ends.
 */
import { requiredField } from "../arrow/field.js";
import { ArrowWriter } from "../arrow/writer.js";
import { shapeText, type ShownType, type TypedBlock, type TypedPage } from "../blocks.js";
import { STRING } from "../values/value-type.js";
import {
  type BlockChanges,
  changeColumns,
  changeFields,
  idColumnOf,
  inOrderOfNames,
  stepMetadata,
  typeMetadata,
} from "./arrow-columns.js";

interface Stream {
  readonly type: ShownType;
  readonly steps?: Record<string, string>;
  readonly parts: BlockChanges[];
}

export function arrowStreams(page: TypedPage): Uint8Array[] {
  const streams: Stream[] = [];
  const open = new Map<string, Stream>();
  const begin = (stream: Stream): Stream => {
    streams.push(stream);
    open.set(stream.type.id, stream);
    return stream;
  };
  for (const block of page.blocks) {
    for (const { type, steps } of block.continues ? [] : inOrderOfNames(block.schema))
      begin({ type, steps: { ...stepMetadata(block, steps), ...coalescedMetadata(block) }, parts: [] });
    for (const { type, changes } of block.runs) {
      const last = open.get(type.id);
      const fits = last !== undefined && shapeText(last.type) === shapeText(type);
      (fits ? last : begin({ type, parts: [] })).parts.push({ block, changes });
    }
  }
  const end = new ArrowWriter("stream", [requiredField("_op", STRING)], endMetadata(page));
  return [...streams.flatMap(changeStream), ...end.emptyBatch(), ...end.end()];
}

/** A diff without changes has a stream for each type all the same, which tells the reader its columns. */
export async function withColumns(
  block: TypedBlock,
  types: (commitId: string) => Promise<ShownType[]> | undefined,
): Promise<TypedBlock> {
  if (block.runs.length > 0) return block;
  return { ...block, runs: ((await types(block.cause.graph_commit_id)) ?? []).map((type) => ({ type, changes: [] })) };
}

function coalescedMetadata({ cause }: TypedBlock): Record<string, string> {
  return cause.coalesced_from === undefined ? {} : { "graphfeed.coalesced_from": cause.coalesced_from };
}

function changeStream({ type, steps, parts }: Stream): Uint8Array[] {
  const idColumn = idColumnOf(type);
  const metadata = {
    ...typeMetadata(type),
    "graphfeed.type_id": type.id,
    ...(idColumn !== undefined && { "graphfeed.id_column": idColumn }),
    ...steps,
  };
  const writer = new ArrowWriter("stream", changeFields(type), metadata);
  const batches = Array.from(changeColumns(type, parts, writer.batchRows), (columns) => writer.batch(columns));
  return [...(batches.length === 0 ? writer.emptyBatch() : batches.flat()), ...writer.end()];
}

/** `cursor` and `version` are those after the last whole commit, also in a page that goes on into the next. */
function endMetadata({ blocks, cursor, next_page_token, caught_up }: TypedPage): Record<string, string> {
  const whole = blocks.at(next_page_token === undefined ? -1 : -2);
  const causes = blocks.flatMap(({ cause }) => ((cause.actor_id ?? cause.message) === undefined ? [] : cause));
  const coalesced = blocks.flatMap(({ cause, version }, index) =>
    cause.coalesced_from === undefined ? [] : [[blocks[index - 1]?.version, version, cause.coalesced_from]],
  );
  const end = {
    cursor: cursor ?? whole?.cursor,
    version: whole?.version,
    next_page_token,
    caught_up,
    causes,
    coalesced,
  };
  return { "graphfeed.page_end": JSON.stringify(end) };
}
