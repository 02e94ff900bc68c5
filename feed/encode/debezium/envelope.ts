/** Debezium's envelope. */
import type { ShownType, SnapshotPage, TypedBlock } from "../../blocks.js";
import type { TypeCounts } from "../../changes/counts.js";
import { opOf } from "../../changes/net.js";
import { memo } from "../../memo.js";
import type { EntityMessage, MarkerMessage, Message } from "../../sink.js";
import { JsonBytes, Literal } from "../../values/json-bytes.js";
import type { Cause } from "../../wire.js";
import { addCounts, entityMessage, type MessageEncoder } from "../events.js";
import { Collection, type CollectionOptions } from "./collection.js";
import { type Frame, framed, HEARTBEAT_KEY, HEARTBEAT_VALUE, TRANSACTION_KEY, TRANSACTION_VALUE } from "./schemas.js";

export interface DebeziumOptions extends CollectionOptions {
  readonly source: string;
  readonly branch: string;
  readonly version: string;
  readonly transactions: boolean;
  readonly heartbeatMs: number | undefined;
}

const OPS = { insert: "c", update: "u", delete: "d" } as const;
const AFTER = new Literal(',"after":');

export class DebeziumEncoder implements MessageEncoder {
  readonly heartbeat: MessageEncoder["heartbeat"];
  private readonly collectionOf = memo((type: ShownType) => new Collection(type, this.options));
  private readonly out = new JsonBytes();

  constructor(private readonly options: DebeziumOptions) {
    const { heartbeatMs: everyMs, schemas, prefix } = options;
    const message = (): MarkerMessage => ({
      about: "heartbeat",
      key: framed(HEARTBEAT_KEY, schemas, { serverName: prefix }),
      json: framed(HEARTBEAT_VALUE, schemas, { ts_ms: Date.now() }),
    });
    this.heartbeat = everyMs === undefined ? undefined : { everyMs, message };
  }

  changes(block: TypedBlock, earlier: readonly TypeCounts[], endsCommit: boolean): Message[] {
    const { cause, runs } = block;
    const messages: Message[] = this.entities(block, earlier);
    if (!this.options.transactions || runs.length === 0) return messages;
    if (earlier.length === 0) messages.unshift(this.transaction(cause));
    if (endsCommit) messages.push(this.transaction(cause, addCounts(earlier, block)));
    return messages;
  }

  rows({ block, nextType }: SnapshotPage, earlier: readonly TypeCounts[], id: string): Message[] {
    return this.entities(block, earlier, { id, nextType });
  }

  private entities(
    { cause, runs }: TypedBlock,
    earlier: readonly TypeCounts[],
    snapshot?: { readonly id: string; readonly nextType: string | undefined },
  ): EntityMessage[] {
    const { out, options } = this;
    const now = Date.now();
    const times = `"ts_ms":${now},"ts_us":${now}000,"ts_ns":${now}000000`;
    const messages: EntityMessage[] = [];
    let total = countOf(earlier);
    for (const [index, { type, changes }] of runs.entries()) {
      const collection = this.collectionOf(type);
      const [opening, closing] = collection.valueFrame;
      const start = new Literal(`${opening}{"before":`);
      const source = this.source(cause, type, snapshot?.id);
      const nextType = runs[index + 1]?.type.id ?? snapshot?.nextType;
      let inCollection = countOf(earlier.filter((one) => one.kind === type.kind && one.type === type.name));
      // Most changes share all that follows their images with the change before them.
      let tail: { mark: string; op: string; transaction: string; text: string; end: Literal } | undefined;
      for (const change of changes) {
        [total, inCollection] = [total + 1, inCollection + 1];
        const endsType = change === changes.at(-1) && nextType !== type.id;
        const mark = snapshot ? snapshotMark(total, inCollection, endsType, nextType === undefined) : "false";
        const op = snapshot ? "r" : OPS[opOf(change)];
        const transaction =
          options.transactions && !snapshot
            ? `{"id":${JSON.stringify(cause.graph_commit_id)},"total_order":${total},"data_collection_order":${inCollection}}`
            : "null";
        if (tail?.mark !== mark || tail.op !== op || tail.transaction !== transaction) {
          const text = `,"source":${source(mark)},"transaction":${transaction},"op":"${op}",${times}`;
          tail = { mark, op, transaction, text, end: new Literal(`${text}}${closing}`) };
        }
        out.length = 0;
        out.literal(start);
        collection.writeRow(out, "before", change);
        out.literal(AFTER);
        collection.writeRow(out, "after", change);
        out.literal(tail.end);
        const json = out.take();
        collection.writeKey(out, change);
        const reference = options.truncates ? withoutImages(collection.valueFrame, tail.text) : undefined;
        messages.push(entityMessage(type, change, json, reference, out.take()));
      }
    }
    return messages;
  }

  private source(
    cause: Cause,
    type: { kind: string; name: string },
    snapshotId?: string,
  ): (snapshot: string) => string {
    const { prefix, source, branch } = this.options;
    const micros = cause.authored_at;
    const start = members({
      version: this.options.version,
      connector: "graphfeed",
      name: prefix,
      ts_ms: Math.floor(micros / 1000),
    });
    const middle = members({ db: source, sequence: null, ts_us: micros });
    const end = members({
      schema: type.kind,
      table: type.name,
      branch,
      commit: cause.graph_commit_id,
      actor: cause.actor_id ?? null,
      coalesced_from: cause.coalesced_from ?? null,
      snapshot_id: snapshotId ?? null,
    });
    const rest = `${middle},"ts_ns":${BigInt(micros) * 1000n},${end}`;
    return (snapshot) => `{${start},"snapshot":"${snapshot}",${rest}}`;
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
    const { schemas } = this.options;
    return {
      about: "transaction",
      key: framed(TRANSACTION_KEY, schemas, { id }),
      json: framed(TRANSACTION_VALUE, schemas, value),
    };
  }
}

/** Where a row stands in its snapshot. Both positions count from 1. */
function snapshotMark(total: number, inCollection: number, endsType: boolean, isLastType: boolean): string {
  if (endsType) return isLastType ? "last" : "last_in_data_collection";
  return total === 1 ? "first" : inCollection === 1 ? "first_in_data_collection" : "true";
}

function withoutImages(frame: Frame, tail: string): () => string {
  return () => frame.join(`{"before":null,"after":null${tail},"truncated":true}`);
}

function countOf(counts: readonly TypeCounts[]): number {
  return counts.reduce((sum, { inserted, updated, deleted }) => sum + inserted + updated + deleted, 0);
}

function members(object: object): string {
  return JSON.stringify(object).slice(1, -1);
}
