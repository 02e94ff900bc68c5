/** Turns blocks into the files of a change log. Finished files are staged, and the sink makes them appear. */
import {
  type BlockWriter,
  noDifferences,
  type Snapshot,
  type TypeDifferences,
  withRecordedIds,
} from "../../feed/block-sink.js";
import { shapeText, type ShownChange, type ShownType, type TypedBlock } from "../../feed/blocks.js";
import { changeColumns, changeFields, stepMetadata, typeMetadata } from "../../feed/encode/arrow-columns.js";
import { GraphfeedError } from "../../feed/errors.js";
import type { Batches, Row } from "../../feed/source.js";
import { columnOfValues } from "../../feed/values/column-builder.js";
import type { Column } from "../../feed/values/column.js";
import { STRING } from "../../feed/values/value-type.js";
import type { ObjectStore } from "../objects/object-store.js";
import { openNameless } from "../objects/temp-spill.js";
import { type LogFolder, type LogFolders, nextFile } from "./log-folders.js";
import { ParquetSpool } from "./parquet-spool.js";
import { VanishedRows } from "./vanished-rows.js";

export interface Rolling {
  /** Of a file's rows before compression. */
  readonly maxBytes: number;
  readonly maxMs: number;
}

interface OpenFile {
  readonly type: ShownType;
  readonly spool: ParquetSpool;
  readonly first: number;
  last: number;
}

const NO_IMAGE = { endpoints: [], properties: [] };

export class ChangeLog implements BlockWriter {
  private readonly open = new Map<LogFolder, OpenFile>();
  private hasFullFile = false;
  private begunAt: number | undefined;
  private deliveredAt = -Infinity;

  /** `commit` is the last one in the log. */
  constructor(
    private readonly objects: ObjectStore,
    private readonly folders: LogFolders,
    private readonly rolling: Rolling,
    private readonly stage: (key: string, content: Buffer) => Promise<void>,
    public commit: string | undefined,
  ) {}

  /** A file has one schema, and its schema steps come before its rows. */
  async write(given: TypedBlock): Promise<void> {
    const block = withRecordedIds(given, (id) => this.folders.all.some(({ typeId }) => typeId === id));
    for (const { type, steps } of block.continues ? [] : block.schema)
      await this.nextFile(await this.folders.of(type), type, block, stepMetadata(block, steps));
    for (const { type, changes } of block.runs) await this.add(await this.folders.of(type), type, block, changes);
    this.commit = block.cause.graph_commit_id;
    if (block.cursor === undefined) return;
    const dropped = block.schema.filter(({ steps }) => steps[0]?.kind === "drop_type");
    for (const { type } of dropped) (await this.folders.of(type)).typeId = null;
  }

  /** Every row is logged as an insert, and each row that the log has and the snapshot lacks as a delete. */
  async replace({ cause, version, types, contents }: Snapshot): Promise<TypeDifferences[]> {
    // After a lost checkpoint the log's last commit is not known, and readers must still be able to tell a repeated row.
    const blockFor = ({ number }: LogFolder): TypedBlock => {
      const coalesced_from = number === 0 ? undefined : (this.commit ?? cause.graph_commit_id);
      return { cause: { ...cause, coalesced_from }, version, continues: false, schema: [], runs: [] };
    };
    const gone = this.folders.all.filter(({ typeId }) => typeId !== null && !types.some(({ id }) => id === typeId));
    for (const folder of gone) folder.typeId = null;
    const results: TypeDifferences[] = [];
    for await (const { type, rows } of contents) {
      const folder = await this.folders.of(type);
      const block = blockFor(folder);
      await this.nextFile(folder, type, block);
      results.push(await this.logState(folder, type, block, rows));
    }
    for (const folder of gone.filter(({ typeId }) => typeId === null)) {
      const type = { kind: folder.kind, id: "", name: folder.typeName, before: NO_IMAGE, after: NO_IMAGE };
      results.push(await this.logState(folder, type, blockFor(folder), []));
    }
    this.commit = cause.graph_commit_id;
    return results;
  }

  /** A quiet source's commit appears at once, and a busy one's files come once in `maxMs`. */
  waitMs(caughtUp: boolean): number {
    const { begunAt, deliveredAt } = this;
    if (this.hasFullFile || (caughtUp && begunAt === undefined)) return 0;
    const since = caughtUp ? deliveredAt : (begunAt ?? performance.now());
    return Math.max(0, since + this.rolling.maxMs - performance.now());
  }

  /** Stages every file that is still open. */
  async finish(): Promise<void> {
    for (const folder of [...this.open.keys()]) await this.endFile(folder);
    if (this.begunAt !== undefined) this.deliveredAt = performance.now();
    [this.begunAt, this.hasFullFile] = [undefined, false];
  }

  async close(): Promise<void> {
    for (const { spool } of this.open.values()) await spool.close();
  }

  private async logState(
    folder: LogFolder,
    type: ShownType,
    block: TypedBlock,
    rows: Batches<Row> | [],
  ): Promise<TypeDifferences> {
    const [vanished, counts] = [new VanishedRows(), noDifferences()];
    try {
      for (const key of (await this.folders.filesIn(folder.name)).map((name) => `${folder.name}/${name}`)) {
        const content = await this.objects.read(key);
        if (content !== undefined) await vanished.addLogged(this.objects.locate(key), content);
      }
      for await (const batch of rows) {
        await vanished.addPresent(batch);
        await this.add(
          folder,
          type,
          block,
          batch.map((after) => ({ id: after.id, before: undefined, after })),
        );
        counts.rows = counts.missing += batch.length;
      }
      for await (const ids of vanished.ids()) {
        await this.add(
          folder,
          type,
          block,
          ids.map((id) => ({ id, before: undefined, after: undefined })),
          asDeletes,
        );
        counts.extra += ids.length;
      }
      return { kind: type.kind, name: type.name, ...counts };
    } finally {
      await vanished.close();
    }
  }

  private async add(
    folder: LogFolder,
    type: ShownType,
    block: TypedBlock,
    changes: readonly ShownChange[],
    adjust = (columns: Column[]) => columns,
  ): Promise<void> {
    if (changes.length === 0) return;
    let file = this.open.get(folder);
    if (file === undefined || shapeText(file.type) !== shapeText(type)) file = await this.nextFile(folder, type, block);
    file.last = versionIn(folder, block, file.last);
    for (const columns of changeColumns(type, [{ block, changes }], file.spool.batchRows))
      await file.spool.add(adjust(columns));
    if (file.spool.bytes < this.rolling.maxBytes) return;
    await this.endFile(folder);
    this.hasFullFile = true;
  }

  private async nextFile(folder: LogFolder, type: ShownType, block: TypedBlock, metadata = {}): Promise<OpenFile> {
    await this.endFile(folder);
    const first = versionIn(folder, block, folder.version);
    const spool = new ParquetSpool(changeFields(type), { ...typeMetadata(type), ...metadata }, "changes");
    const file = { type, spool, first, last: first };
    this.open.set(folder, file);
    this.begunAt ??= performance.now();
    return file;
  }

  private async endFile(folder: LogFolder): Promise<void> {
    const file = this.open.get(folder);
    if (file === undefined) return;
    const [{ spool, first, last }, output] = [file, await openNameless()];
    try {
      await spool.writeTo(output, await spool.mark());
      await this.stage(nextFile(folder, first, last), await output.readFile());
      this.open.delete(folder);
    } finally {
      await Promise.all([output.close(), spool.close()]);
    }
  }
}

/** Readers order the log by its versions, so those must never fall. */
function versionIn({ name }: LogFolder, { version = 0 }: TypedBlock, last: number): number {
  if (version >= last) return version;
  throw new GraphfeedError(
    "conflict",
    `the change log in ${name} has reached version ${last}, and cannot go back to version ${version}. Choose another folder`,
    { reason: "log_ahead" },
  );
}

/** The log cannot tell what such a row held last, so it has no image. */
function asDeletes([ops, ...others]: Column[]): Column[] {
  return [columnOfValues(STRING, Array<string>(ops?.length ?? 0).fill("delete")), ...others];
}
