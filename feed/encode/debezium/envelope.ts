/** Debezium's envelope: what it says, whatever it is written in. */
import type { ShownType, SnapshotPage, TypedBlock } from "../../blocks.js";
import type { TypeCounts } from "../../changes/counts.js";
import { opOf } from "../../changes/net.js";
import type { Correction, Occasion, RecordFormat } from "../../replay/record-format.js";
import { TOMBSTONE } from "../../replay/record-format.js";
import type { TypeName } from "../../replay/replay.js";
import type { EntityMessage, MarkerMessage, Message } from "../../sink.js";
import type { Cause } from "../../wire.js";
import { addCounts, entityMessage, type MessageEncoder, originOf, withoutImages } from "../events.js";
import type { Details, EnvelopeWriter } from "./envelope-writer.js";
import { JsonEnvelopes, type JsonOptions } from "./json-envelopes.js";

export interface DebeziumOptions extends JsonOptions {
  readonly source: string;
  readonly branch: string;
  readonly version: string;
  readonly transactions: boolean;
  readonly heartbeatMs: number | undefined;
  /** An event that is too large may be replaced by a reference in graphfeed's own format. */
  readonly deadLetters: boolean;
}

const OPS = { insert: "c", update: "u", delete: "d" } as const;

export class DebeziumEncoder implements MessageEncoder {
  readonly heartbeat: MessageEncoder["heartbeat"];
  readonly format: RecordFormat;

  constructor(
    private readonly options: DebeziumOptions,
    private readonly writer: EnvelopeWriter = new JsonEnvelopes(options),
  ) {
    const { heartbeatMs: everyMs, prefix } = options;
    const message = (): MarkerMessage => writer.marker("heartbeat", { serverName: prefix }, { ts_ms: Date.now() });
    this.heartbeat = everyMs === undefined ? undefined : { everyMs, message };
    this.format = { ...writer.reader, hasMarkers: false, correct: (one, occasion) => this.correct(one, occasion) };
  }

  prepare(types: readonly ShownType[]): Promise<void> | undefined {
    return this.writer.prepare?.(types);
  }

  changes(block: TypedBlock, earlier: readonly TypeCounts[], endsCommit: boolean): Message[] {
    const { cause, runs } = block;
    const messages: Message[] = this.entities(block, earlier);
    if (!this.options.transactions || runs.length + earlier.length === 0) return messages;
    if (earlier.length === 0) messages.unshift(this.transaction(cause));
    if (endsCommit) messages.push(this.transaction(cause, addCounts(earlier, block)));
    return messages;
  }

  rows({ block, nextType }: SnapshotPage, earlier: readonly TypeCounts[], id: string): EntityMessage[] {
    return this.entities(block, earlier, { id, nextType });
  }

  private entities(
    block: TypedBlock,
    earlier: readonly TypeCounts[],
    snapshot?: { readonly id: string; readonly nextType: string | undefined },
  ): EntityMessage[] {
    const [{ cause, runs }, { options }, origin, now] = [block, this, originOf(block), Date.now()];
    const messages: EntityMessage[] = [];
    let total = countOf(earlier);
    for (const [index, { type, changes }] of runs.entries()) {
      const write = this.writer.changesOf(type, block);
      const nextType = runs[index + 1]?.type.id ?? snapshot?.nextType;
      let inCollection = countOf(earlier.filter((one) => one.kind === type.kind && one.type === type.name));
      // Most changes share all their details with the change before them.
      let details: Details | undefined;
      for (const change of changes) {
        [total, inCollection] = [total + 1, inCollection + 1];
        const endsType = change === changes.at(-1) && nextType !== type.id;
        const mark = snapshot ? snapshotMark(total, inCollection, endsType, nextType === undefined) : "false";
        const op = snapshot ? "r" : OPS[opOf(change)];
        const transaction =
          options.transactions && !snapshot
            ? { id: cause.graph_commit_id, total_order: total, data_collection_order: inCollection }
            : null;
        if (details?.source.snapshot !== mark)
          details = { source: this.source(cause, type, mark, snapshot?.id), transaction, op, now };
        else if (details.op !== op || transaction !== null) details = { source: details.source, transaction, op, now };
        const content = write(change, details);
        const reference = options.deadLetters
          ? withoutImages(type, change.id, opOf(change), cause, false)
          : content.reference;
        messages.push(entityMessage(type, change, origin, content, reference));
      }
    }
    return messages;
  }

  private correct(
    { type, op, before, after }: Correction,
    { cause, snapshot }: Occasion,
  ): ReturnType<RecordFormat["correct"]> {
    const model = after ?? before;
    if (model === undefined) return TOMBSTONE;
    const source =
      op === "insert" && snapshot ? this.source(cause, type, "true", snapshot) : this.source(cause, type, "false");
    const details = { source, transaction: null, op: source.snapshot === "true" ? "r" : OPS[op], now: Date.now() };
    return this.writer.envelope(model.shape, before, after, details);
  }

  private source(cause: Cause, type: TypeName, mark: string, snapshotId?: string): Details["source"] {
    const { prefix, source, branch, version } = this.options;
    const micros = cause.authored_at;
    return {
      version,
      connector: "graphfeed",
      name: prefix,
      ts_ms: Math.floor(micros / 1000),
      snapshot: mark,
      db: source,
      sequence: null,
      ts_us: micros,
      ts_ns: BigInt(micros) * 1000n,
      schema: type.kind,
      table: type.name,
      branch,
      commit: cause.graph_commit_id,
      actor: cause.actor_id ?? null,
      coalesced_from: cause.coalesced_from ?? null,
      snapshot_id: snapshotId ?? null,
    };
  }

  /** With counts, it is the end. */
  private transaction({ graph_commit_id: id, authored_at }: Cause, counts?: readonly TypeCounts[]): MarkerMessage {
    const value = {
      status: counts === undefined ? "BEGIN" : "END",
      id,
      event_count: counts === undefined ? null : countOf(counts),
      data_collections:
        counts?.map((one) => ({ data_collection: `${one.kind}.${one.type}`, event_count: countOf([one]) })) ?? null,
      ts_ms: Math.floor(authored_at / 1000),
    };
    return this.writer.marker("transaction", { id }, value);
  }
}

/** Where a row stands in its snapshot. Both positions count from 1. */
function snapshotMark(total: number, inCollection: number, endsType: boolean, isLastType: boolean): string {
  if (endsType) return isLastType ? "last" : "last_in_data_collection";
  return total === 1 ? "first" : inCollection === 1 ? "first_in_data_collection" : "true";
}

function countOf(counts: readonly TypeCounts[]): number {
  return counts.reduce((sum, { inserted, updated, deleted }) => sum + inserted + updated + deleted, 0);
}
