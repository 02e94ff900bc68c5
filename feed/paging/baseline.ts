import { EntityJson } from "../changes/entity-json.js";
import { Filter, type FilterRequest, isNamed } from "../changes/filter.js";
import { compareIds } from "../changes/order.js";
import { gapAt } from "../changes/range.js";
import { badRequest, quote } from "../errors.js";
import { type Commit, type Source, Unretained } from "../source.js";
import { type Handshake, MAIN } from "../wire.js";
import { cursorAt } from "./position.js";

const CHUNK_UNITS = 64 << 10;

export interface ExportRequest {
  readonly branch?: string | undefined;
  readonly type_names?: readonly string[] | undefined;
}

export interface BaselineRequest extends FilterRequest {
  readonly branch?: string | undefined;
}

/** JSONL text, in pieces that each hold whole lines. */
export type Lines = AsyncIterable<string>;

export async function exportRecords(source: Source, request: ExportRequest): Promise<Lines> {
  const { commit } = await source.head(request.branch ?? MAIN);
  const types = commit.pins.map((pin) => pin.type);
  const unknown = request.type_names?.find((name) => !types.some((type) => isNamed(type, name)));
  if (unknown !== undefined) {
    throw badRequest(
      `there is no type ${quote(unknown)}; the types are ${types
        .map(({ name }) => name)
        .sort()
        .join(", ")}`,
    );
  }
  return records(source, commit, new Filter({ type: request.type_names }));
}

/** An export of the head, and the cursor that continues from it. The cursor counts only once every record is read. */
export async function baseline(
  source: Source,
  request: BaselineRequest,
): Promise<{ records: Lines; handshake: Handshake }> {
  const filter = new Filter(request);
  const head = await source.head(request.branch ?? MAIN);
  return {
    records: records(source, head.commit, filter),
    handshake: { snapshot_commit_id: head.commit.id, resume_cursor: cursorAt(head, filter, head.commit) },
  };
}

async function* records(source: Source, commit: Commit, filter: Filter): Lines {
  const pins = commit.pins
    .filter((pin) => filter.takesType(pin.type))
    .sort((a, b) => compareIds(`${a.type.kind}:${a.type.name}`, `${b.type.kind}:${b.type.name}`));
  let chunk = "";
  try {
    for (const pin of pins) {
      const writer = EntityJson.of(pin.type);
      for await (const rows of source.rows(pin, "")) {
        for (const row of rows) {
          chunk += `${writer.record(row)}\n`;
          if (chunk.length < CHUNK_UNITS) continue;
          yield chunk;
          chunk = "";
        }
      }
    }
  } catch (error) {
    throw error instanceof Unretained ? gapAt(commit.id, error) : error;
  }
  if (chunk !== "") yield chunk;
}
