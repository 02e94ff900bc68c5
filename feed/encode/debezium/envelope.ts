/** Debezium's envelope. It is made from a change's own JSON, so it can show nothing that the feed would not. */
import type { TypeCounts } from "../../changes/counts.js";
import { item } from "../../item.js";
import type { Packed, PackedChange } from "../../paging/page-packer.js";
import type { PolledBlock } from "../../paging/poll.js";
import type { SnapshotPage } from "../../paging/snapshot.js";
import type { EntityMessage, MarkerMessage, Message } from "../../sink.js";
import { readJson } from "../../values/json-reader.js";
import { type Cause, causeOf } from "../../wire.js";
import { addCounts, entityMessage, type MessageEncoder } from "../events.js";
import { Collection, type CollectionOptions } from "./collection.js";
import { framing, HEARTBEAT_KEY, HEARTBEAT_VALUE, TRANSACTION_KEY, TRANSACTION_VALUE } from "./schemas.js";

export interface DebeziumOptions extends CollectionOptions {
  readonly source: string;
  readonly branch: string;
  readonly version: string;
  readonly transactions: boolean;
  readonly heartbeatMs: number | undefined;
}

/** Where a change stands among those of its commit or snapshot. Both count from 1. */
interface Order {
  readonly total: number;
  readonly inCollection: number;
}

const OPS = { insert: "c", update: "u", delete: "d" } as const;

export class DebeziumEncoder implements MessageEncoder {
  readonly needsTypes = true;
  readonly heartbeat: MessageEncoder["heartbeat"];

  constructor(private readonly options: DebeziumOptions) {
    const { heartbeatMs: everyMs, schemas, prefix } = options;
    const message = (): MarkerMessage => ({
      about: "heartbeat",
      key: framing(HEARTBEAT_KEY, schemas)(JSON.stringify({ serverName: prefix })),
      json: framing(HEARTBEAT_VALUE, schemas)(JSON.stringify({ ts_ms: Date.now() })),
    });
    this.heartbeat = everyMs === undefined ? undefined : { everyMs, message };
  }

  changes(block: PolledBlock, earlier: readonly TypeCounts[], endsCommit: boolean): Message[] {
    const { cause, changes } = block;
    const { transactions } = this.options;
    const id = JSON.stringify(cause.graph_commit_id);
    const messages: Message[] = this.entities(block, cause, earlier, (change, { total, inCollection }) => ({
      op: OPS[change.op],
      snapshot: "false",
      transaction: transactions
        ? `{"id":${id},"total_order":${total},"data_collection_order":${inCollection}}`
        : "null",
    }));
    if (!transactions || changes.length === 0) return messages;
    if (earlier.length === 0) messages.unshift(this.transaction(cause));
    if (endsCommit) messages.push(this.transaction(cause, addCounts(earlier, changes)));
    return messages;
  }

  rows(page: SnapshotPage, earlier: readonly TypeCounts[], snapshotId: string): Message[] {
    const { changes, next } = page;
    const describe = (row: PackedChange, { total, inCollection }: Order, index: number): Description => {
      const following = changes[index + 1]?.type.id ?? next?.type;
      const last = following === undefined ? "last" : following !== row.type.id && "last_in_data_collection";
      const first = total === 1 ? "first" : inCollection === 1 && "first_in_data_collection";
      return { op: "r", snapshot: last || first || "true", transaction: "null" };
    };
    return this.entities(page, causeOf(page.commit), earlier, describe, snapshotId);
  }

  private entities(
    { changes, types = [] }: Packed,
    cause: Cause,
    earlier: readonly TypeCounts[],
    describe: (change: PackedChange, order: Order, index: number) => Description,
    snapshotId?: string,
  ): EntityMessage[] {
    const now = Date.now();
    const times = `"ts_ms":${now},"ts_us":${now}000,"ts_ns":${now}000000`;
    const collections = types.map((one) => ({
      collection: new Collection(one, this.options),
      source: this.source(cause, one, snapshotId),
      seen: sizeOf(earlier.filter(({ kind, type }) => kind === one.kind && type === one.name)),
    }));
    const before = sizeOf(earlier);
    let at = 0;
    return changes.map((change, index) => {
      if (item(types, at).id !== change.type.id) at++;
      const current = item(collections, at);
      const { collection, source } = current;
      const { op, snapshot, transaction } = describe(
        change,
        { total: before + index + 1, inCollection: ++current.seen },
        index,
      );
      const rest = `"source":${source(snapshot)},"transaction":${transaction},"op":"${op}",${times}`;
      const parsed = readJson(change.json);
      const [was, is] = [collection.row("before", parsed, change.id), collection.row("after", parsed, change.id)];
      const json = collection.frameValue(`{"before":${was},"after":${is},${rest}}`);
      const reference = (): string => collection.frameValue(`{"before":null,"after":null,${rest},"truncated":true}`);
      const message = entityMessage(change, json, this.options.truncates ? reference : undefined);
      return { ...message, key: collection.key(parsed, change.id) };
    });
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
      event_count: counts === undefined ? null : sizeOf(counts),
      data_collections:
        counts?.map((one) => ({ data_collection: `${one.kind}.${one.type}`, event_count: sizeOf([one]) })) ?? null,
      ts_ms: Math.floor(authored_at / 1000),
    };
    const { schemas } = this.options;
    return {
      about: "transaction",
      key: framing(TRANSACTION_KEY, schemas)(JSON.stringify({ id })),
      json: framing(TRANSACTION_VALUE, schemas)(JSON.stringify(value)),
    };
  }
}

interface Description {
  readonly op: string;
  readonly snapshot: string;
  /** JSON text. */
  readonly transaction: string;
}

function sizeOf(counts: readonly TypeCounts[]): number {
  return counts.reduce((sum, { inserted, updated, deleted }) => sum + inserted + updated + deleted, 0);
}

function members(object: object): string {
  return JSON.stringify(object).slice(1, -1);
}
