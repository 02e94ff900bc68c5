/**
 * A change log in Parquet files. A delivery's files are first stored under other names. The checkpoint's record then lists
 * them, which commits them and is the fence, and only then are they moved into place, by this writer or the next.
 */
import { randomUUID } from "node:crypto";
import type { BlockWriter } from "../../feed/block-sink.js";
import type { Destination, Sink } from "../../feed/sink.js";
import { CheckpointLog, type CheckpointRecord, sinkFolder, sinksIn } from "../objects/checkpoint-log.js";
import { type MovingStore, OWN_FOLDER, requireWritable, storeAt } from "../objects/destination.js";
import type { ObjectStore } from "../objects/object-store.js";
import { ChangeLog, type Rolling } from "./change-log.js";
import { type LogFolder, LogFolders } from "./log-folders.js";

type Move = readonly [staged: string, key: string];

/** The `output` of the checkpoint's record. This is a stored format. */
interface Stored {
  readonly folders: readonly LogFolder[];
  readonly moves: readonly Move[];
  readonly commit: string | undefined;
  /** The position was chosen by a command, which accepts the files that are there. */
  readonly adopts: boolean;
}

export class ParquetSink implements Sink {
  private readonly objects: MovingStore;
  private readonly own: ObjectStore;
  private readonly checkpoints: CheckpointLog;
  private readonly staging: string;
  private readonly moves: Move[] = [];
  private opened: { readonly log: ChangeLog; readonly folders: LogFolders; readonly adopts: boolean } | undefined;

  constructor(
    name: string,
    private readonly path: string,
    private readonly rolling: Rolling,
  ) {
    [this.objects, this.own] = [storeAt(path), storeAt(`${path}/${OWN_FOLDER}`)];
    this.checkpoints = new CheckpointLog(this.own, name);
    this.staging = `${OWN_FOLDER}/${sinkFolder(name)}/staged`;
  }

  readonly blocks: BlockWriter = {
    write: (block) => this.requireOpen().log.write(block),
    replace: (snapshot) => this.requireOpen().log.replace(snapshot),
    waitMs: (caughtUp) => this.requireOpen().log.waitMs(caughtUp),
  };

  async open(afresh = false): Promise<string | undefined> {
    const { objects } = this;
    await requireWritable(this.path);
    // Listed before the claim, so that none of them can be a later writer's.
    const leftovers = await objects.walk(this.staging);
    const record = await this.checkpoints.claim(afresh);
    const stored = this.read(record, afresh);
    for (const [staged, key] of stored.moves) await objects.move(`${this.staging}/${staged}`, key);
    for (const { key } of leftovers) await objects.remove(key);
    const adopts = afresh || stored.adopts;
    const folders = new LogFolders(objects, stored.folders, adopts);
    this.opened = { folders, adopts, log: new ChangeLog(objects, folders, this.rolling, this.stage, stored.commit) };
    return record.checkpoint;
  }

  async deliver(_messages: unknown, checkpoint: string): Promise<void> {
    const { log, folders, adopts } = this.requireOpen();
    await log.finish();
    const moves = this.moves.splice(0);
    await this.checkpoints.write({
      checkpoint,
      output: { folders: folders.all, moves, commit: log.commit, adopts } satisfies Stored,
    });
    for (const [staged, key] of moves) await this.objects.move(`${this.staging}/${staged}`, key);
  }

  async peek(): Promise<string | undefined> {
    return (await this.checkpoints.peek()).checkpoint;
  }

  async probe(destinations: readonly Destination[]): Promise<void> {
    await requireWritable(this.path);
    const { folders, adopts, commit } = this.read(await this.checkpoints.peek(), false);
    if (commit !== undefined) return;
    for (const destination of destinations)
      if (destination.about === "entity")
        await new LogFolders(this.objects, folders, adopts).requireUnused(destination.kind, destination.typeName);
  }

  neighbors(): Promise<string[]> {
    return sinksIn(this.own);
  }

  async close(): Promise<void> {
    const { opened } = this;
    this.opened = undefined;
    await opened?.log.close();
  }

  private readonly stage = async (key: string, content: Buffer): Promise<void> => {
    const staged = randomUUID();
    await this.objects.overwrite(`${this.staging}/${staged}`, content, true);
    this.moves.push([staged, key]);
  };

  private requireOpen(): NonNullable<ParquetSink["opened"]> {
    if (this.opened === undefined) throw new Error("the sink is not open");
    return this.opened;
  }

  private read({ output = { folders: [], moves: [] } }: CheckpointRecord, afresh: boolean): Stored {
    const { folders, moves, commit, adopts } = output;
    if (areFolders(folders) && areMoves(moves))
      return { folders, moves, commit: typeof commit === "string" ? commit : undefined, adopts: adopts === true };
    if (afresh) return this.read({}, false);
    throw this.checkpoints.damaged();
  }
}

function areFolders(value: unknown): value is LogFolder[] {
  return Array.isArray(value) && value.every((folder: Partial<LogFolder> | null) => typeof folder?.number === "number");
}

function areMoves(value: unknown): value is Move[] {
  return Array.isArray(value) && value.every(Array.isArray);
}
