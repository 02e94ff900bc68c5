/** Hands a feed's typed blocks to a sink that takes them, and delivers between commits whenever the sink is ready for that. */
import type { BlockWriter, TypeDifferences } from "../../feed/block-sink.js";
import { changeCount, type TypedPage } from "../../feed/blocks.js";
import type { TypeCounts } from "../../feed/changes/counts.js";
import { addCounts } from "../../feed/encode/events.js";
import { MAX_LIMIT } from "../../feed/paging/page-packer.js";
import { wholeSnapshot } from "../../feed/paging/whole-snapshot.js";
import { type Paging, subscribe } from "../../feed/subscription.js";
import type { Checkpoint } from "./checkpoint.js";
import type { Delivery } from "./deliverer.js";
import type { Subscription } from "./subscription.js";

export class BlockDeliverer {
  /** The position after the last block, if that is whole and not delivered yet. */
  private reached: string | undefined;
  private commit: string | undefined;
  private counts: readonly TypeCounts[] = [];
  private isInsideCommit = false;
  /** The feed has caught up, and the sink prefers to wait for more. */
  private lingers = false;

  /** With `singly`, no delivery holds more than one commit. */
  constructor(
    private readonly subscription: Subscription,
    private readonly writer: BlockWriter,
    public checkpoint: Checkpoint,
    private readonly send: (delivery: Delivery) => Promise<void>,
    private readonly singly: boolean,
  ) {
    this.commit = checkpoint.commit;
  }

  async run({ waitSeconds, ...paging }: Paging, caughtUp?: () => Promise<void>): Promise<void> {
    const { writer, checkpoint } = this;
    const { feed, scope } = this.subscription;
    if (checkpoint.phase === "stream") await writer.requireIntact?.();
    const cursor = checkpoint.phase === "stream" ? checkpoint.cursor : await this.snapshot(checkpoint);
    const untilDue = (): number => (this.reached === undefined ? Infinity : Math.ceil(writer.waitMs(true)) / 1000);
    const subscriber = {
      salvages: true,
      write: (page: TypedPage) => this.write(page, waitSeconds !== undefined),
      settle: () => this.settle(),
      caughtUp,
    };
    await subscribe(feed, { ...scope, cursor, cursors: true, versions: true }, subscriber, {
      ...paging,
      waitSeconds: waitSeconds && (() => Math.min(waitSeconds(), untilDue())),
      limit: () => MAX_LIMIT,
    });
  }

  private async snapshot(from: Checkpoint): Promise<string> {
    const { feed, scope, onRead } = this.subscription;
    const position = from.phase === "snapshot" && { page_token: from.page_token, cursor: from.replaces };
    const snapshot = await wholeSnapshot(feed, { ...scope, ...position }, onRead);
    this.counts = (await this.writer.replace(snapshot)).map(countsOf);
    this.commit = snapshot.cause.graph_commit_id;
    await this.deliver(snapshot.cursor);
    return snapshot.cursor;
  }

  private async write({ blocks, cursor, caught_up }: TypedPage, follows: boolean): Promise<void> {
    const { writer } = this;
    const { feed, scope, keepsCopy, onGap, onRead } = this.subscription;
    const isIdle = blocks.length === 0 && this.reached === undefined;
    if (isIdle && follows && caught_up === true) await writer.requireIntact?.();
    for (const block of blocks) {
      if (block.cause.coalesced_from !== undefined) onGap?.();
      this.isInsideCommit = true;
      await writer.write(block);
      this.counts = addCounts(this.counts, block);
      onRead?.(changeCount(block));
      const endsPage = cursor !== undefined && block === blocks.at(-1);
      const after = endsPage ? cursor : block.cursor;
      if (after === undefined) continue;
      [this.reached, this.commit, this.isInsideCommit] = [after, block.cause.graph_commit_id, false];
      if (!this.singly && writer.waitMs(false) > 0) continue;
      if (keepsCopy === true && !endsPage) await feed.hold?.(scope.branch, after);
      await this.deliver(after);
    }
    this.lingers = follows && caught_up === true && writer.waitMs(true) > 0;
  }

  /** A second call in a row means that the feed has ended or failed, and then nothing is held back. */
  private async settle(): Promise<void> {
    const { reached, lingers } = this;
    this.lingers = false;
    if (reached !== undefined && !lingers && !this.isInsideCommit) await this.deliver(reached);
  }

  private async deliver(cursor: string): Promise<void> {
    const { counts, commit } = this;
    [this.reached, this.counts] = [undefined, []];
    this.checkpoint = { phase: "stream", cursor, ...(this.subscription.positions.namesCommits && { commit }) };
    await this.send({ messages: [], counts, checkpoint: this.checkpoint });
  }
}

function countsOf({ kind, name, missing, different, extra }: TypeDifferences): TypeCounts {
  return { kind, type: name, inserted: missing, updated: different, deleted: extra };
}
