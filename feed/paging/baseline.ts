import { compare, type ViewedInterval } from "../changes/intervals.js";
import { compareIds } from "../changes/order.js";
import { intervalRows } from "../changes/range.js";
import { ImageJson } from "../encode/change-json.js";
import { badRequest, listed, quote } from "../errors.js";
import { asGap } from "../gap.js";
import type { Commit, EntityType, Source } from "../source.js";
import { didYouMean } from "../suggest.js";
import { Filter, type FilterRequest, viewOptions, type ViewRequest } from "../view/filter.js";
import { isNamed } from "../view/property-names.js";
import { RowView } from "../view/view.js";
import { type Handshake, MAIN, qualifiedName } from "../wire.js";
import { baselinePosition, cursorAt, holdCommit, type Position } from "./position.js";

const CHUNK_UNITS = 64 << 10;

export interface ExportRequest extends ViewRequest {
  readonly branch?: string | undefined;
  readonly type_names?: readonly string[] | undefined;
}

export interface BaselineRequest extends FilterRequest {
  readonly branch?: string | undefined;
  /** The cursor that this baseline replaces. With it, `exclude` may name a property that has gone since. */
  readonly cursor?: string | undefined;
}

/** JSONL text, in pieces that each hold whole lines. */
export interface Lines extends AsyncIterable<string> {
  /** Between two pieces, it frees what has been read ahead. The next piece then costs a seek. */
  readonly rest?: (() => Promise<unknown>) | undefined;
}

/** How far an export has come: the types that it has finished, and the least id that it has not given of the next. */
interface Progress {
  types: number;
  floor: string;
}

export async function exportRecords(source: Source, request: ExportRequest): Promise<Lines> {
  const { commit } = await source.head(request.branch ?? MAIN);
  requireTypes(
    request.type_names,
    commit.pins.map((pin) => pin.type),
  );
  const filter = new Filter({ ...viewOptions(request), type: request.type_names });
  filter.requireNamesIn([commit]);
  return records(source, { commit }, filter);
}

export function requireTypes(
  wanted: readonly string[] | undefined,
  types: readonly Pick<EntityType, "kind" | "name">[],
): void {
  const unknown = unknownType(wanted, types);
  if (unknown === undefined) return;
  throw badRequest(`there is no type ${unknown}; the types are ${listed(types.map(({ name }) => name).sort())}`);
}

/** The first of the names that no type has, in quotes and with a suggestion. */
export function unknownType(
  wanted: readonly string[] | undefined,
  types: readonly Pick<EntityType, "kind" | "name">[],
): string | undefined {
  const unknown = wanted?.find((name) => !types.some((type) => isNamed(type, name)));
  return unknown === undefined ? undefined : quote(unknown) + didYouMean(unknown, types.map(({ name }) => name).sort());
}

/** An export of the head, and the cursor that continues from it. The cursor counts only once every record is read. */
export async function baseline(
  source: Source,
  request: BaselineRequest,
): Promise<{ records: Lines; handshake: Handshake }> {
  const filter = new Filter(request);
  const head = await source.head(request.branch ?? MAIN);
  const position = await baselinePosition(source, head, filter, request.cursor);
  return {
    records: await records(source, { ...position, commit: await holdCommit(source, head.commit) }, filter),
    handshake: { snapshot_commit_id: head.commit.id, resume_cursor: cursorAt(head, filter, position) },
  };
}

/** The first piece is read at once: once an HTTP answer has begun, a refusal can only cut it off. */
async function records(source: Source, { commit, aliases }: Position, filter: Filter): Promise<Lines> {
  const { intervals } = await compare(source, { from: undefined, to: commit, aliases }, filter).catch(
    (error: unknown) => {
      throw asGap(error, commit.id);
    },
  );
  const types = intervals.toSorted((a, b) => compareIds(qualifiedName(a.type), qualifiedName(b.type)));
  const progress = { types: 0, floor: "" };
  let pieces = recordPieces(source, commit, types, filter, progress);
  let first: IteratorResult<string> | undefined = await pieces.next();
  const iterator: AsyncIterator<string> = {
    next: async () => {
      const next = first ?? (await pieces.next());
      first = undefined;
      return next;
    },
    return: () => pieces.return(),
  };
  const rest = async (): Promise<void> => {
    await pieces.return();
    pieces = recordPieces(source, commit, types, filter, progress);
  };
  return { [Symbol.asyncIterator]: () => iterator, rest };
}

async function* recordPieces(
  source: Source,
  commit: Commit,
  types: readonly ViewedInterval[],
  filter: Filter,
  progress: Progress,
): AsyncGenerator<string, void> {
  let chunk = "";
  try {
    for (const interval of types.slice(progress.types)) {
      const view = new RowView(interval.type, interval.hidden, filter.style);
      const writer = new ImageJson(view.image);
      for await (const rows of intervalRows(source, interval, progress.floor) ?? []) {
        for (const [lines, lastId] of writer.records(interval.type, view.show(rows), CHUNK_UNITS)) {
          chunk += lines;
          if (chunk.length < CHUNK_UNITS) continue;
          progress.floor = `${lastId}\0`;
          yield chunk;
          chunk = "";
        }
      }
      progress.types++;
      progress.floor = "";
    }
  } catch (error) {
    throw asGap(error, commit.id);
  }
  if (chunk !== "") yield chunk;
}
