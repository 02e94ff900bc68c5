/**
 * Brings one table to one pin, link by link. Lance has no conditional write, so each link is recorded as under way before
 * it is made, and every version that the table has afterwards must be accounted for before the next.
 */
import { randomUUID } from "node:crypto";
import type { Manifest } from "../../../connectors/lance/format/manifest.js";
import { TableWriter } from "../../../connectors/lance/table-writer.js";
import { compareRows } from "../../../feed/changes/net.js";
import { type Batches, type Change, Unretained } from "../../../feed/source.js";
import { bytesOf } from "../../../feed/values/column.js";
import { MAIN } from "../../../feed/wire.js";
import { hasDied, thisProcess } from "../../process/process-id.js";
import type { GraphPin } from "../store/commit-log.js";
import { changesAlongPath } from "../store/state-path.js";
import {
  type Audit,
  Busy,
  type ForkStart,
  type Move,
  type PinName,
  type PromotedTable,
  type PromotionRecord,
} from "./promoted-table.js";
import { sameShape, TableShape } from "./table-shape.js";
import { verifyRows } from "./verify-rows.js";

/** Renewed with each link. Taking over from a promoter that is only slow is safe, but may block the table. */
const TURN_MS = 120_000;
const SMALL_ROWS = 1024;
/** Files carry the time of the file system's clock, which may lag. */
const CLOCK_MARGIN_MS = 2000;

class Blocked extends Error {}

/** The turns that this process has going. One of its own that is not among them has ended. */
const ownTurns = new Set<string>();

export class Promoter {
  static readonly linkRows: number = 16_384;
  static readonly linkBytes: number = 8 << 20;
  static readonly smallFragments: number = 64;
  private readonly id = randomUUID();
  private readonly writer: TableWriter;
  private number = 0;
  private record: PromotionRecord = { version: 0 };
  private head: Manifest | undefined;

  /** `seen` is the number that the table's log had before the caller read the head. A later one may be for a later head. */
  constructor(
    private readonly table: PromotedTable,
    private readonly seen?: number,
  ) {
    this.writer = new TableWriter(table.root, table.branch);
  }

  /** `fork` says where a branch's table starts, should it have none. A block is recorded, and is no error. */
  async promote(goal: PinName, rebuild: boolean, fork?: ForkStart): Promise<void> {
    await this.turn(async () => {
      if (this.record.blocked !== undefined && !rebuild) return;
      // Lance cannot overwrite a table whose newest manifest it cannot read.
      if (rebuild && (await this.table.exists()) && (await this.table.audit({ version: 0 })).head === undefined)
        await this.remove();
      if (fork !== undefined) await this.forkIfNeeded(fork);
      if (rebuild) {
        this.head = (await this.table.audit({ version: 0 })).head;
        await this.write({ ...this.position(), move: { to: goal, rewrite: true } });
      } else {
        await this.account(await this.table.audit(this.record));
      }
      try {
        await this.finish();
        if (!(await this.table.holds(this.record, await this.table.pin(goal))))
          await this.finish(await this.moveTo(goal));
      } catch (error) {
        // Cleanup has taken the rows that the table had, or was being given.
        if (!(error instanceof Unretained)) throw error;
        await this.finish({ to: goal, rewrite: true });
      }
      await this.tidy(await this.table.pin(goal));
    });
  }

  /** Removes the table of a type that is gone, or the fork of a branch that is, unless someone else has written to it. */
  async retire(): Promise<void> {
    await this.turn(async () => {
      if (this.record.blocked !== undefined) return;
      await this.account(await this.table.audit(this.record));
      await this.remove();
    });
  }

  private async remove(): Promise<void> {
    const { table, record } = this;
    const last = record.move?.to ?? record.at;
    await this.write({ version: 0, move: last && { to: { ...last, empty: true }, rewrite: true } });
    if (table.branch === MAIN) await table.store.objects.remove(table.key);
    else await this.removeFork();
    await this.write({ version: 0 });
  }

  /** Also what is left of one whose making or removal was cut short. */
  private async removeFork(): Promise<void> {
    const { table } = this;
    if ((await table.forks()).includes(table.branch)) await this.writer.removeFork();
    const { objects } = table.store;
    for (const { key } of await objects.walk(`${table.key}/tree/${table.branch}/_versions`)) await objects.remove(key);
  }

  private async turn(work: () => Promise<void>): Promise<void> {
    const { number, record = this.record } = await this.table.newest();
    const { promoter } = record;
    if (number !== (this.seen ?? number)) throw new Busy(this.table.key);
    const isOwn = promoter?.pid === process.pid && promoter.host === thisProcess().host;
    if (
      promoter !== undefined &&
      promoter.until > Date.now() &&
      (isOwn ? ownTurns.has(promoter.id) : !hasDied(promoter))
    )
      throw new Busy(this.table.key);
    [this.number, this.record] = [number, record];
    ownTurns.add(this.id);
    let blocked: string | undefined;
    try {
      await work();
    } catch (error) {
      if (!(error instanceof Blocked)) {
        if (this.number > number)
          await this.table.append(this.number, { ...this.record, promoter: undefined }).catch(() => undefined);
        throw error;
      }
      blocked = error.message;
    } finally {
      ownTurns.delete(this.id);
      this.writer.close();
    }
    if (blocked === undefined && JSON.stringify(this.record) === JSON.stringify(record)) return;
    if (
      !(await this.table.append(this.number, {
        ...this.record,
        promoter: undefined,
        ...(blocked !== undefined && { blocked }),
      }))
    )
      throw new Busy(this.table.key);
  }

  private async forkIfNeeded(start: ForkStart): Promise<void> {
    if (!(await this.table.exists())) {
      if (start.fork === undefined) throw new Blocked("main's table, which it would be forked from, is damaged");
      await this.write({ version: 0, ...start });
      await this.removeFork();
      await this.writer.forkFromMain(start.fork);
      await this.table.store.seam("forked");
    }
    const { fork, at } = this.record;
    if (fork === undefined) return;
    const { head } = await this.table.audit({ version: 0 });
    await this.write({ version: fork, fingerprint: head?.version === fork ? head.fingerprint : undefined, at });
  }

  private async moveTo(to: PinName): Promise<Move> {
    const { at } = this.record;
    const [was, wanted] = [at && (await this.table.pin(at)), await this.table.pin(to)];
    const edits = was !== undefined && was.rows > 0 && wanted.rows > 0 && sameShape(was.type, wanted.type);
    return { to, rewrite: !edits };
  }

  private async finish(start = this.record.move): Promise<void> {
    for (let move = start; move !== undefined; move = this.record.move) await this.run(move);
  }

  /** No part of the promise: a user's tag, or a compaction of their own, can make it fail. */
  private async tidy({ type, rows }: GraphPin): Promise<void> {
    if (rows >= SMALL_ROWS) await this.writer.index(new TableShape(type).idColumn).catch(() => undefined);
    const small = this.head?.fragments.filter(({ physicalRows }) => physicalRows < SMALL_ROWS).length ?? 0;
    if (this.table.branch === MAIN && small >= Promoter.smallFragments)
      await this.writer.compact().catch(() => undefined);
  }

  /** Ends early, with the record saying what is left, when the rows had to be consulted. */
  private async run(start: Move): Promise<void> {
    const { table, writer } = this;
    const began = Date.now() - CLOCK_MARGIN_MS;
    const to = await table.pin(start.to);
    const shape = new TableShape(to.type);
    let move = start;
    await this.write({ ...this.record, move });
    await table.store.seam("captured");
    for await (const { changes, next } of linksOf(await this.changes(move))) {
      const puts = changes.flatMap(({ after }) => after ?? []);
      const file = shape.file(puts);
      const deletes = changes.flatMap(({ id, after }) => (after === undefined ? id : []));
      const made: number[] = [];
      if (move.rewrite && move.floor === undefined)
        made.push(await (this.head === undefined ? writer.create(file) : writer.overwrite(file)));
      else if (puts.length > 0)
        made.push(await (move.rewrite ? writer.append(file) : writer.upsert(shape.idColumn, file)));
      if (deletes.length > 0) made.push(await writer.delete(shape.idColumn, deletes));
      await table.store.seam("link");

      // What came before an overwrite is of no account.
      const since = move.rewrite && move.floor === undefined ? await this.overwritten(made) : this.record;
      const audit = await table.audit(since, made);
      await this.account(audit);
      // A stalled rival may have undone this link or made the next, and the table may be gone.
      if (audit.head === undefined) return this.write({ version: 0, move: { to: move.to, rewrite: true } });
      if (audit.verdict === "unsure") return;
      if (next !== undefined) await this.write({ ...this.record, move: (move = { ...move, floor: next }) });
    }
    await table.store.objects.persist(table.key, began);
    await this.write({ ...this.position(), at: move.to });
  }

  private async overwritten([version = 0]: readonly number[]): Promise<PromotionRecord> {
    const move = this.record.move && { ...this.record.move, floor: "" };
    return (this.record = { ...this.record, version, fingerprint: await this.table.fingerprint(version), move });
  }

  private async changes({ to: goal, rewrite, floor = "" }: Move): Promise<Batches<Change>> {
    const { table, record } = this;
    const to = await table.pin(goal);
    const from = rewrite || record.at === undefined ? undefined : { ...(await table.pin(record.at)), type: to.type };
    const along = from && (await changesAlongPath(table.store, from, to, floor));
    return (
      along ??
      compareRows(from && (await table.store.state(from)).rows(floor), (await table.store.state(to)).rows(floor))
    );
  }

  /** Takes the table's versions into the record, or blocks it. */
  private async account(audit: Audit): Promise<void> {
    const { record } = this;
    this.head = audit.head;
    if (audit.verdict === "foreign") throw new Blocked(audit.reason);
    if (audit.head === undefined) {
      if (record.version > 0 || record.move !== undefined) this.record = { version: 0 };
      return;
    }
    let { at, move } = record;
    // An overwrite that may not have been made is simply made again.
    if (audit.verdict === "unsure" && !(move?.rewrite === true && move.floor === undefined)) {
      const verified = await verifyRows(this.table, record);
      if ("reason" in verified) throw new Blocked(verified.reason);
      // Whoever wrote these rows may not have lived to sync them.
      await this.table.store.objects.persist(this.table.key);
      if (move !== undefined && verified.floor === undefined) [at, move] = [move.to, undefined];
      else move &&= { ...move, floor: verified.floor };
    }
    this.record = { ...record, ...this.position(), at, move };
  }

  private position(): PromotionRecord {
    return { version: this.head?.version ?? 0, fingerprint: this.head?.fingerprint };
  }

  private async write(record: PromotionRecord): Promise<void> {
    const held = { ...record, promoter: { ...thisProcess(), id: this.id, until: Date.now() + TURN_MS } };
    if (!(await this.table.append(this.number, held))) throw new Busy(this.table.key);
    [this.number, this.record] = [this.number + 1, held];
  }
}

/** At least one, so that an empty table is made too. `next` is the first id after the link. */
async function* linksOf(stream: Batches<Change>): AsyncGenerator<{ changes: Change[]; next: string | undefined }> {
  let [changes, bytes]: [Change[], number] = [[], 0];
  const rowBytes = new WeakMap<object, number>();
  for await (const batch of stream) {
    for (const change of batch) {
      if (changes.length >= Promoter.linkRows || bytes >= Promoter.linkBytes) {
        yield { changes, next: change.id };
        [changes, bytes] = [[], 0];
      }
      const { columns = [] } = change.after ?? {};
      const size = rowBytes.get(columns) ?? columns.reduce((sum, column) => sum + bytesOf(column) / column.length, 0);
      rowBytes.set(columns, size);
      changes.push(change);
      bytes += change.id.length + size;
    }
  }
  yield { changes, next: undefined };
}
