import { LRUCache } from "lru-cache";
import type { ObjectStore } from "../../../connectors/objects/object-store.js";
import { memo } from "../../../feed/memo.js";
import type { Commit, Pin } from "../../../feed/source.js";
import { Catalog, type GraphType, type StoredSchema } from "../schema/catalog.js";
import { branchFolder, type BranchLog, markKey } from "./branch-log.js";
import { damagedStore, type Formats, type Frame, Frames } from "./frame.js";
import type { Packs } from "./packs.js";
import type { CommitRecord } from "./records.js";

const CACHE_BYTES = 16 << 20;
export const ULID = /^[0-9A-HJKMNP-TV-Z]{26}$/;
const RECORD_FORMATS: Formats<CommitRecord> = {
  newest: 2,
  of: ({ pinsOver, changes }) =>
    pinsOver !== undefined || changes.some(({ segment }) => segment.amended !== undefined) ? 2 : 1,
};
const SCHEMA_FORMATS: Formats<StoredSchema> = {
  newest: 2,
  of: ({ types }) => (types.some(({ twins }) => twins !== undefined) ? 2 : 1),
};

export interface GraphPin extends Pin {
  readonly type: GraphType;
  readonly rows: number;
  readonly version: number;
}

export interface GraphCommit extends Commit {
  /** In the order of the catalog's types. */
  readonly pins: readonly GraphPin[];
  readonly record: CommitRecord;
  readonly catalog: Catalog;
  /** Its inline segments. */
  readonly payload: Buffer;
}

const placesIn = memo(({ types }: Catalog) => new Map(types.map(({ key }, index) => [key, index])));

/** Of a type among the catalog's, or -1. */
export function placeOf(catalog: Catalog, key: string): number {
  return placesIn(catalog).get(key) ?? -1;
}

export function pinOf({ pins, catalog }: GraphCommit, { key }: Pick<GraphType, "key">): GraphPin | undefined {
  return pins[placeOf(catalog, key)];
}

/** For a commit that does not have the type. */
export function emptyPin(type: GraphType): GraphPin {
  return { type, state: "", rows: 0, version: 0 };
}

/** Commit records and the schemas that they name. Both are uniquely named, and only cleanup changes a record. */
export class CommitLog {
  private readonly records: Frames<CommitRecord>;
  private readonly schemas: Frames<StoredSchema>;
  private readonly catalogs = new LRUCache<string, Catalog>({ max: 32 });
  private readonly commits = new LRUCache<string, GraphCommit>({
    maxSize: CACHE_BYTES,
    sizeCalculation: ({ payload, pins, record }) => 8192 + payload.length + 8 * pins.length + 200 * record.pins.length,
  });

  constructor(
    private readonly objects: ObjectStore,
    private readonly branches: BranchLog,
    private readonly packs: Packs,
  ) {
    this.records = new Frames(objects, "a commit's record", RECORD_FORMATS, ({ id }) => `commits/${id}`);
    this.schemas = new Frames(objects, "a schema", SCHEMA_FORMATS);
  }

  /** A commit that a slot or another commit names. */
  async require(id: string): Promise<GraphCommit> {
    return this.commits.get(id) ?? this.remember(await this.requireFrame(id));
  }

  /** As it is stored now, whatever is cached. */
  async requireFrame(id: string): Promise<Frame<CommitRecord>> {
    const frame = await this.frame(id);
    if (frame === undefined) throw damagedStore("a commit's record is missing", `commits/${id}`);
    return frame;
  }

  /** A record's file is removed only once a pack has it, so the packs are listed after the file was missed. */
  private async frame(id: string): Promise<Frame<CommitRecord> | undefined> {
    const { packs } = this;
    return (
      (await packs.find(id)) ?? (await this.records.read(`commits/${id}`)) ?? packs.searching(() => packs.find(id))
    );
  }

  /** The id is a user's text. A record whose writer lost its race, or died, is no commit. */
  async published(id: string): Promise<GraphCommit | undefined> {
    const commit = await this.stored(id);
    const slot = commit && (await this.branches.slot(commit.branch, commit.record.slot));
    return slot?.commit === id ? commit : undefined;
  }

  /** Any record, whatever has become of it. */
  async stored(id: string): Promise<GraphCommit | undefined> {
    if (!ULID.test(id)) return undefined;
    const known = this.commits.get(id);
    if (known !== undefined) return known;
    const frame = await this.frame(id);
    return frame && this.remember(frame);
  }

  /** As `stored`, but none for the record of a writer so slow that cleanup took its new schema first. */
  async usable(id: string): Promise<GraphCommit | undefined> {
    try {
      return await this.stored(id);
    } catch (error) {
      const record = (await this.frame(id))?.header;
      if (record === undefined) return undefined;
      if ((await this.schemas.read(`schemas/${record.schema}`)) !== undefined) throw error;
      if (record.kind !== "published" && (await this.objects.read(markKey(record))) !== undefined) throw error;
      if ((await this.branches.slot(record.branch, record.slot))?.commit === id) throw error;
      return undefined;
    }
  }

  /** Within one life of a branch, slots and depths rise together. So this costs one step for each fork on the way. */
  async ancestor(id: string, depth: number): Promise<GraphCommit> {
    let commit = await this.require(id);
    while (commit.depth > depth) {
      const { branch, slot, life, kind, parent = "" } = commit.record;
      if (kind === "unattached" || commit.depth === depth + 1) {
        commit = await this.require(parent);
        continue;
      }
      commit = await this.atSlot(branch, Math.max(life, slot - (commit.depth - depth)));
    }
    return commit;
  }

  /** A packed commit is not cached: a reader that catches up needs each once, and the cache would only burden the garbage collector. */
  private async atSlot(branch: string, slot: number): Promise<GraphCommit> {
    const folder = branchFolder(branch);
    const entry = this.packs.inLastBlock(folder, slot) ?? (await this.packs.entry(folder, slot));
    if (entry?.commit === undefined) return this.require((await this.branches.requireSlot(branch, slot)).commit);
    const { header: record } = entry.commit;
    const catalog = record.pinsOver === undefined ? this.catalogs.peek(record.schema) : undefined;
    return catalog === undefined ? this.require(record.id) : commitOf(entry.commit, catalog, undefined);
  }

  async write(record: CommitRecord, payload: Buffer = Buffer.alloc(0)): Promise<GraphCommit> {
    await this.records.create(`commits/${record.id}`, record, payload);
    return this.remember({ header: record, payload });
  }

  /** Only for a record that its writer knows will never be named. */
  async discard(id: string): Promise<void> {
    this.commits.delete(id);
    await this.objects.remove(`commits/${id}`);
  }

  /** For a record in a file of its own. False if there is no such file. */
  async reclaim(id: string, dropsPayload: boolean): Promise<boolean> {
    const frame = await this.records.read(`commits/${id}`);
    if (frame === undefined) return false;
    const { header, payload } = reclaimed(frame, dropsPayload);
    if (header !== frame.header) await this.records.replace(`commits/${id}`, header, payload);
    this.commits.delete(id);
    return true;
  }

  forget(): void {
    this.commits.clear();
  }

  async writeSchema(id: string, schema: StoredSchema): Promise<void> {
    await this.schemas.create(`schemas/${id}`, schema);
  }

  private async remember(frame: Frame<CommitRecord>): Promise<GraphCommit> {
    const { id, schema, pinsOver } = frame.header;
    const catalog = await this.catalog(schema);
    const commit = commitOf(frame, catalog, pinsOver === undefined ? undefined : await this.require(pinsOver));
    this.commits.set(id, commit);
    return commit;
  }

  private async catalog(id: string): Promise<Catalog> {
    const catalog = this.catalogs.get(id) ?? new Catalog(id, (await this.schemas.require(`schemas/${id}`)).header);
    this.catalogs.set(id, catalog);
    return catalog;
  }
}

/** What cleanup leaves of a record. Lineage stays, so that a gap can name its commit. The payload may still be part of a later state. */
export function reclaimed(frame: Frame<CommitRecord>, dropsPayload: boolean): Frame<CommitRecord> {
  const { header, payload } = frame;
  if (header.reclaimed === true && (!dropsPayload || payload.length === 0)) return frame;
  // A layout that ends in the payload cannot be read without it, and is most of the record. It gives way to a
  // dataset that never exists. Any real segment might still be in a reader's memory, and pass for the whole state.
  const gone = { dataset: header.id, rows: 0, bytes: 0 };
  const changes = header.changes.map((change) => {
    const last = change.layout.at(-1);
    return dropsPayload && last !== undefined && "commit" in last && last.commit === header.id
      ? { ...change, layout: [gone] }
      : change;
  });
  return { header: { ...header, changes, reclaimed: true }, payload: dropsPayload ? Buffer.alloc(0) : payload };
}

/** `under` is the commit that the record names as `pinsOver`. */
function commitOf(
  { header: record, payload }: Frame<CommitRecord>,
  catalog: Catalog,
  under: GraphCommit | undefined,
): GraphCommit {
  const { id, parent, mergedParent, branch, actor, time, depth, generation } = record;
  const pins = pinsIn(record, catalog, under);
  return { id, parent, mergedParent, branch, actor, time, depth, generation, pins, record, catalog, payload };
}

function pinsIn(record: CommitRecord, catalog: Catalog, under: GraphCommit | undefined): GraphPin[] {
  const listed = record.pins.map(([key, state, rows, version]) => ({ type: catalog.type(key), state, rows, version }));
  if (under === undefined) return listed;
  // A catalog that was evicted and read again has other objects for its types, and readers compare those.
  const pins =
    under.catalog === catalog
      ? [...under.pins]
      : under.pins.map((pin) => ({ ...pin, type: catalog.type(pin.type.key) }));
  for (const pin of listed) pins[placeOf(catalog, pin.type.key)] = pin;
  return pins;
}
