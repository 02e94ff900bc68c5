/** The answers of the change routes in Arrow: one type's stream, a stream for each type, or a typed page for another graphfeed. */
import type { FastifyRequest } from "fastify";
import { ArrowWriter } from "../../feed/arrow/writer.js";
import { type BlockPage, type ShownType, type SnapshotPage, stepsOf, type TypedPage } from "../../feed/blocks.js";
import {
  changeColumns,
  changeFields,
  commitMetadata,
  rowColumns,
  rowFields,
  stepMetadata,
  typeMetadata,
} from "../../feed/encode/arrow-columns.js";
import { arrowStreams, withColumns } from "../../feed/encode/arrow-streams.js";
import { encodePage } from "../../feed/encode/page-transport.js";
import { badRequest, listed } from "../../feed/errors.js";
import { type BaselineRequest, requireTypes } from "../../feed/paging/baseline.js";
import { MAX_LIMIT } from "../../feed/paging/page-packer.js";
import type { PollRequest } from "../../feed/paging/poll.js";
import type { SnapshotRequest } from "../../feed/paging/snapshot.js";
import { type ChangesRequest, Filter, type FilterRequest, type MaskRequest } from "../../feed/view/filter.js";
import { typesAt } from "../../feed/view/view.js";
import { SourceFeed } from "../api/source-feed.js";
import { ARROW_STREAM, ARROW_STREAMS, TYPED_PAGE } from "../client/protocol.js";
import type { InTurn } from "../push/shared-pages.js";
import { joined } from "./answers/joining.js";

const NO_PIECES: readonly Uint8Array[] = [];

export type ArrowFormat = typeof ARROW_STREAM | typeof ARROW_STREAMS | typeof TYPED_PAGE;

/** Undefined for a request that wants JSON. */
export function arrowFormatOf({ headers }: Pick<FastifyRequest, "headers">): ArrowFormat | undefined {
  const accepted = headers.accept?.toLowerCase().split(/\s*,\s*/) ?? [];
  const wanted = accepted.filter((type) => !/;\s*q=0(\.0*)?$/.test(type)).map((type) => type.split(/\s*;/)[0]);
  return ([TYPED_PAGE, ARROW_STREAMS, ARROW_STREAM] as const).find((type) => wanted.includes(type));
}

/** The same for a route that can mark values for a sink's mask. Any other reader would get them in the clear. */
export function maskingFormatOf(request: Pick<FastifyRequest, "headers">, asked: MaskRequest): ArrowFormat | undefined {
  const format = arrowFormatOf(request);
  if (format === TYPED_PAGE || (asked.mask_names ?? asked.mask_fingerprint) === undefined) return format;
  throw badRequest("only a sink can mask; here, leave the property out with exclude");
}

/** One page of a branch's feed. */
export async function feedAnswer(
  format: ArrowFormat,
  feed: SourceFeed,
  request: PollRequest,
  signal: AbortSignal | undefined,
  inTurn: InTurn | undefined,
): Promise<Buffer> {
  if (format === TYPED_PAGE) return encodePage(await feed.poll(request, signal, inTurn));
  if (format === ARROW_STREAMS)
    return joined(arrowStreams(await feed.poll({ ...request, changed: true, cursors: true }, signal, inTurn)));
  const type = onlyType(await feed.typesIn(request), request);
  return changeStream(type, await feed.inOneShape.poll({ ...request, changed: true }, signal, inTurn));
}

/** One page of a commit's changes or of a diff. */
export async function blockAnswer<R extends ChangesRequest>(
  format: ArrowFormat,
  feed: SourceFeed,
  request: R,
  read: (feed: SourceFeed, request: R) => Promise<BlockPage>,
): Promise<Buffer> {
  const asked = format === TYPED_PAGE ? request : { ...request, changed: true };
  const { block, ...end } = await read(format === ARROW_STREAM ? feed.inOneShape : feed, asked);
  const page = { blocks: [block], ...end };
  if (format === TYPED_PAGE) return encodePage(page);
  const types = async (commitId: string): Promise<ShownType[]> =>
    block.commit === undefined ? feed.typesIn(request, commitId) : typesAt(block.commit, new Filter(request));
  if (format === ARROW_STREAMS) return joined(arrowStreams({ blocks: [await withColumns(block, types)], ...end }));
  return changeStream(onlyType(await types(block.cause.graph_commit_id), request), page);
}

export async function snapshotAnswer(feed: SourceFeed, request: SnapshotRequest): Promise<Buffer> {
  const { block, ...rest } = await feed.snapshot(request);
  return encodePage({ blocks: [block], ...rest });
}

/** One type's rows at the head. The first page is read at once: once an answer has begun, a refusal can only cut it off. */
export async function rowStream(
  feed: SourceFeed,
  request: BaselineRequest,
  withCursor: boolean,
): Promise<AsyncIterable<Buffer>> {
  const read = (page_token?: string): Promise<SnapshotPage> =>
    feed.snapshot({ ...request, page_token, limit: MAX_LIMIT });
  let page: SnapshotPage | undefined = await read();
  requireTypes(
    request.type,
    page.types.length > 0 ? page.types : await feed.typesIn({}, page.block.cause.graph_commit_id),
  );
  const type = onlyType(page.types, request);
  const metadata = {
    ...typeMetadata(type),
    ...commitMetadata(page.block),
    ...(withCursor && { "graphfeed.cursor": page.cursor }),
  };
  const writer = new ArrowWriter("stream", rowFields(type), metadata);
  let token: string | undefined;
  // No page stays in memory while the reader takes its bytes.
  const piece = async (): Promise<Buffer> => {
    const { block, next_page_token } = page ?? (await read(token));
    [page, token] = [undefined, next_page_token];
    const batches = block.runs.flatMap((run) =>
      Array.from(rowColumns(run, writer.batchRows), (columns) => writer.batch(columns)),
    );
    return joined([...batches.flat(), ...(token === undefined ? ending(writer) : [])]);
  };
  return (async function* () {
    do yield piece();
    while (token !== undefined);
  })();
}

/** `usual` gives the columns of a page that has neither changes nor schema steps. */
function changeStream(usual: ShownType, { blocks, ...end }: TypedPage): Promise<Buffer> {
  const parts = blocks.flatMap((block) => block.runs.map(({ type, changes }) => ({ block, type, changes })));
  const stepped = blocks.find(({ schema, continues }) => schema.length > 0 && !continues);
  const type = parts[0]?.type ?? stepped?.schema[0]?.type ?? usual;
  const position = Object.entries<unknown>(end).map(([name, value]) => [`graphfeed.${name}`, String(value)] as const);
  const metadata = {
    ...typeMetadata(type),
    ...(stepped && stepMetadata(stepped, stepsOf(stepped))),
    ...Object.fromEntries(position),
  };
  const writer = new ArrowWriter("stream", changeFields(type), metadata);
  const batches = Array.from(changeColumns(type, parts, writer.batchRows), (columns) => writer.batch(columns));
  return joined(NO_PIECES.concat(...batches, ending(writer)));
}

function ending(writer: ArrowWriter): Uint8Array[] {
  return [...(writer.mark.batches === 0 ? writer.emptyBatch() : []), ...writer.end()];
}

/** A type that has been dropped, or is yet to be added, has no columns. */
function onlyType(types: readonly ShownType[], request: FilterRequest): ShownType {
  if (types.length > 1) {
    const names = listed(types.map(({ name }) => name).sort());
    throw badRequest(`an Arrow stream holds one type, so name one of these: ${names}`, { reason: "several_types" });
  }
  const none = { endpoints: [], properties: [] };
  return types[0] ?? { kind: "node", id: "", name: request.type?.[0] ?? "", before: none, after: none };
}
