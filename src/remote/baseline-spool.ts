/**
 * A server's baseline as a snapshot in pages. A baseline names its commit only in its last line, and cannot be resumed,
 * so all of it is put into a temporary file first. Nothing of one that is cut off is ever delivered.
 */
import { randomUUID } from "node:crypto";
import { TempSpill } from "../../connectors/objects/temp-spill.js";
import type { ShownChange, ShownType, SnapshotPage, TypeChanges, TypedBlock } from "../../feed/blocks.js";
import { compareTypes } from "../../feed/changes/order.js";
import { decodePage, encodePage } from "../../feed/encode/page-transport.js";
import { item } from "../../feed/item.js";
import { memo } from "../../feed/memo.js";
import type { EntityType } from "../../feed/source.js";
import { causeOfInfo, type CommitInfo } from "../../feed/wire.js";
import { byType, type JsonChange, readRecord } from "./json-rows.js";

const TOKEN_START = "spool-";
const PART_ROWS = 1024;
const PART_UNITS = 1 << 20;
/** A snapshot that nobody has read from for this long is dropped, and begun again if it is still wanted. */
const KEPT_MS = 900_000;

/** How one type's records become rows. */
export interface RecordType {
  /** The names that a record may have. */
  readonly stored: EntityType;
  readonly type: ShownType;
  rows(records: readonly JsonChange[]): readonly ShownChange[];
}

interface Part {
  readonly type: ShownType;
  readonly rows: number;
  readonly read: () => Promise<Buffer>;
}

export function isSpoolToken(token: string | undefined): boolean {
  return token?.startsWith(TOKEN_START) === true;
}

export class BaselineSpool {
  readonly id = `${TOKEN_START}${randomUUID()}`;
  private readonly spill = new TempSpill();
  private readonly parts: Part[] = [];
  private expiry: NodeJS.Timeout | undefined;
  private end: (Pick<SnapshotPage, "cursor"> & Pick<TypedBlock, "cause" | "version">) | undefined;

  constructor(
    private readonly types: readonly RecordType[],
    private readonly onClose: () => void,
  ) {}

  /** False if a record has a type or a property that is not known, as happens when the schema changes meanwhile. */
  async fill(lines: AsyncIterable<string>): Promise<boolean> {
    const types = new Map(this.types.map((one) => [one.type.id, one]));
    const namesOf = memo(({ stored }: RecordType) => new Set(["id", ...stored.properties.map(({ name }) => name)]));
    let [held, units]: [JsonChange[], number] = [[], 0];
    const flush = async (): Promise<boolean> => {
      for (const records of byType(held)) {
        const known = types.get(item(records, 0).type.id);
        if (known === undefined) return false;
        const names = namesOf(known);
        if (!records.every(({ after }) => [...(after?.properties.keys() ?? [])].every((name) => names.has(name))))
          return false;
        await this.add(known.type, known.rows(records));
      }
      [held, units] = [[], 0];
      return true;
    };
    for await (const piece of lines) {
      for (const line of piece.split("\n")) {
        if (line.trim() === "") continue;
        held.push(readRecord(line));
        if (((units += line.length) >= PART_UNITS || held.length === PART_ROWS) && !(await flush())) return false;
      }
    }
    return flush();
  }

  /** A baseline has its edges first, and a snapshot its nodes. */
  finish(cursor: string, commit: CommitInfo): void {
    this.parts.sort((a, b) => compareTypes(a.type, b.type));
    this.end = { cursor, cause: causeOfInfo(commit), version: commit.graph_manifest_version };
  }

  /** `token` is that of an earlier page of this spool, or undefined for the first. */
  async page(token: string | undefined, limit = PART_ROWS): Promise<SnapshotPage> {
    if (this.end === undefined) throw new TypeError("the baseline is not complete");
    const { cursor, cause, version } = this.end;
    clearTimeout(this.expiry);
    this.expiry = setTimeout(() => void this.close(), KEPT_MS).unref();
    let [index = 0, skipped = 0] = token?.split(":").slice(1).map(Number) ?? [];
    const part = this.parts[index];
    const runs: TypeChanges[] = [];
    if (part !== undefined) {
      const { type, changes } = item(item(decodePage(await part.read()).blocks, 0).runs, 0);
      runs.push({ type, changes: changes.slice(skipped, (skipped += limit)) });
      if (skipped >= part.rows) [index, skipped] = [index + 1, 0];
    }
    const next = this.parts[index];
    return {
      block: { cause, version, continues: token !== undefined, schema: [], runs },
      types: token === undefined ? this.types.map(({ type }) => type) : [],
      cursor,
      ...(next && { nextType: next.type.id, next_page_token: `${this.id}:${index}:${skipped}` }),
    };
  }

  async close(): Promise<void> {
    clearTimeout(this.expiry);
    this.onClose();
    await this.spill.close();
  }

  private async add(type: ShownType, changes: readonly ShownChange[]): Promise<void> {
    if (changes.length === 0) return;
    const cause = { graph_commit_id: "", authored_branch: "", authored_at: 0 };
    const bytes = encodePage({
      blocks: [{ cause, version: 0, continues: false, schema: [], runs: [{ type, changes }] }],
    });
    this.parts.push({ type, rows: changes.length, read: await this.spill.put(bytes) });
  }
}
