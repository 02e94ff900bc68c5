/**
 * A mirror in a LanceDB database. Lance has no transaction that spans several writes, so a delivery goes in three steps:
 * the checkpoint's record announces each table with its version, the tables are written, and the next record holds the new
 * checkpoint. A writer that finds an announcement restores those versions, which undoes the delivery and fences its writer.
 * Without one there is nobody to fence, since an earlier writer can no longer announce anything.
 */
import { randomUUID } from "node:crypto";
import type { BlockWriter, Snapshot, TypeDifferences } from "../../../feed/block-sink.js";
import { GraphfeedError, quote } from "../../../feed/errors.js";
import { type MirrorTable, storedTables } from "../../../feed/mirror/layout.js";
import { Mirror } from "../../../feed/mirror/mirror.js";
import { type Destination, type Sink, typeNamesIn } from "../../../feed/sink.js";
import { CheckpointLog, type CheckpointRecord, sinksIn } from "../../objects/checkpoint-log.js";
import { OWN_FOLDER, requireWritable, storeAt } from "../../objects/destination.js";
import type { ObjectStore } from "../../objects/object-store.js";
import type { Manifest } from "../format/manifest.js";
import { LanceFailure } from "../lance-failure.js";
import { pathIn } from "../table-files.js";
import { LanceTables, type TableState, type Touched } from "./lance-tables.js";

const PIN_ATTEMPTS = 200;

/** A checkpoint with the members of its record's `output`. This is a stored format. */
interface Stored {
  readonly checkpoint: string | undefined;
  readonly tables: readonly MirrorTable[];
  readonly states: readonly TableState[];
  readonly touched: readonly Touched[];
}

export class LanceSink implements Sink {
  private readonly own: ObjectStore;
  private readonly log: CheckpointLog;
  private stored: Stored = { checkpoint: undefined, tables: [], states: [], touched: [] };
  private opened: { readonly mirror: Mirror; readonly tables: LanceTables } | undefined;

  constructor(
    private readonly name: string,
    private readonly path: string,
    private readonly warn: (message: string) => void,
  ) {
    this.own = storeAt(pathIn(path, OWN_FOLDER));
    this.log = new CheckpointLog(this.own, name);
  }

  readonly blocks: BlockWriter = {
    write: (block) => this.fenced((mirror) => mirror.write(block)),
    replace: (snapshot) => this.fenced((mirror) => mirror.replace(snapshot)),
    requireIntact: () => this.fenced((mirror) => mirror.requireIntact()),
    waitMs: (caughtUp) => this.opened?.mirror.waitMs(caughtUp) ?? 0,
  };

  async open(afresh = false): Promise<string | undefined> {
    await requireWritable(this.path);
    const stored = (this.stored = this.read(await this.log.claim(afresh), afresh));
    const tables = this.tablesOf(stored);
    this.opened = { tables, mirror: new Mirror(tables, stored.tables) };
    if (stored.touched.length > 0)
      await this.fenced(async () => this.record({ states: await tables.recover(stored.touched), touched: [] }));
    return stored.checkpoint;
  }

  deliver(_messages: unknown, checkpoint: string): Promise<void> {
    return this.fenced(async (mirror, store) => {
      const tables = await mirror.settle();
      const { states, due } = await store.finish();
      await this.record({ checkpoint, tables, states, touched: [] });
      await store.compact(due, this.warn);
    });
  }

  async peek(): Promise<string | undefined> {
    return (await this.log.peek()).checkpoint;
  }

  async probe(destinations: readonly Destination[]): Promise<void> {
    await requireWritable(this.path);
    await new Mirror(this.tablesOf(this.stored), []).requireFree(typeNamesIn(destinations));
  }

  async compare(read: (checkpoint: string) => Promise<Snapshot>): Promise<TypeDifferences[] | undefined> {
    for (let attempt = 1; attempt <= PIN_ATTEMPTS; attempt++) {
      const record = await this.log.peek();
      const stored = this.read(record, false);
      if (stored.checkpoint === undefined) return undefined;
      const tables = this.tablesOf(stored);
      tables.pinned = await pinned(tables, stored);
      // While the record stays the same, no table that it does not announce is written to.
      if (JSON.stringify(await this.log.peek()) !== JSON.stringify(record)) continue;
      const moved = stored.touched.find(([name, version]) => version > 0 && tables.pinned?.get(name) === undefined);
      if (moved === undefined) return new Mirror(tables, stored.tables).compare(await read(stored.checkpoint));
      throw new GraphfeedError(
        "service_unavailable",
        `a delivery that renames or drops the table ${quote(moved[0])} has not finished. Verify when it has`,
      );
    }
    throw new GraphfeedError("service_unavailable", "the sink's checkpoint keeps moving before its tables can be read");
  }

  neighbors(): Promise<string[]> {
    return sinksIn(this.own);
  }

  close(): Promise<void> {
    this.opened?.tables.close();
    this.opened = undefined;
    return Promise.resolve();
  }

  private tablesOf({ states }: Stored): LanceTables {
    return new LanceTables(this.path, this.name, states, (touched) => this.record({ touched }));
  }

  private async record(changes: Partial<Stored>): Promise<void> {
    if (this.opened === undefined) throw new GraphfeedError("service_unavailable", "the sink has been closed");
    const { checkpoint, ...output } = { ...this.stored, ...changes };
    await this.log.write({ checkpoint, output: { ...output, id: randomUUID() } });
    this.stored = { checkpoint, ...output };
  }

  private read(
    { checkpoint, output = { tables: [], states: [], touched: [] } }: CheckpointRecord,
    afresh: boolean,
  ): Stored {
    const [tables, { states, touched }] = [storedTables(output.tables), output];
    if (tables !== undefined && areStates(states) && areTouched(touched))
      return { checkpoint, tables, states, touched };
    if (afresh) return this.read({}, false);
    throw this.log.damaged();
  }

  /** To a writer that has been fenced, its successor's work looks like a conflict in Lance or a table that was tampered with. */
  private async fenced<T>(work: (mirror: Mirror, tables: LanceTables) => Promise<T>): Promise<T> {
    if (this.opened === undefined) throw new GraphfeedError("service_unavailable", "the sink has been closed");
    try {
      return await work(this.opened.mirror, this.opened.tables);
    } catch (error) {
      await this.log.requireClaim();
      if (!(error instanceof LanceFailure)) throw error;
      const cause = typeof error.cause === "string" ? error.cause : error.problem;
      throw new GraphfeedError(error.code, `Lance could not write to the mirror: ${cause}`, error.details);
    }
  }
}

/** A table that is announced is read as it was before that. Any other is read as it is now, with all that others did to it. */
async function pinned(store: LanceTables, { tables, touched }: Stored): Promise<Map<string, Manifest | undefined>> {
  const [bases, manifests] = [new Map(touched), new Map<string, Manifest | undefined>()];
  for (const name of new Set([...tables.map((table) => table.name), ...bases.keys()])) {
    const [table, base] = [store.table(name), bases.get(name)];
    manifests.set(
      name,
      base === undefined ? await table.newest() : base === 0 ? undefined : await table.folder.manifest(base),
    );
  }
  return manifests;
}

function areStates(value: unknown): value is TableState[] {
  return Array.isArray(value) && value.every((state: Partial<TableState> | null) => typeof state?.stamp === "string");
}

function areTouched(value: unknown): value is Touched[] {
  return Array.isArray(value) && value.every(Array.isArray);
}
