/** One branch of one promoted table: what our log says that it holds, and whether its versions bear that out. */
import type { Manifest } from "../../../connectors/lance/format/manifest.js";
import { branchRoot, TableFolder } from "../../../connectors/lance/table-folder.js";
import { TableRefs } from "../../../connectors/lance/table-refs.js";
import { NumberedLog } from "../../../connectors/objects/numbered-log.js";
import { GraphfeedError } from "../../../feed/errors.js";
import { Malformed } from "../../../feed/malformed.js";
import { MAIN } from "../../../feed/wire.js";
import type { ProcessId } from "../../process/process-id.js";
import { branchFolder } from "../store/branch-log.js";
import { emptyPin, type GraphPin } from "../store/commit-log.js";
import { Frames } from "../store/frame.js";
import type { GraphStore } from "../store/graph-store.js";
import { tableKey } from "./table-names.js";
import { sameShape } from "./table-shape.js";

/** A type as a commit has it. With `empty`, its columns and no rows. */
export interface PinName {
  readonly commit: string;
  readonly type: string;
  readonly empty?: true;
}

export interface Move {
  readonly to: PinName;
  /** The table is written anew, and not edited. */
  readonly rewrite: boolean;
  /** The ids below it are done. Absent until the first link is. */
  readonly floor?: string | undefined;
}

/** A stored format. */
export interface PromotionRecord {
  /** The last version of the table that is accounted for, or 0. */
  readonly version: number;
  readonly fingerprint?: string | undefined;
  /** What the table holds, or held when `move` began. */
  readonly at?: PinName | undefined;
  /** While it is set, the table may have versions of ours that are not recorded. */
  readonly move?: Move | undefined;
  /** The version of main's table that this branch is being forked from. */
  readonly fork?: number | undefined;
  readonly promoter?: (ProcessId & { readonly id: string; readonly until: number }) | undefined;
  readonly blocked?: string | undefined;
}

export type ForkStart = Pick<PromotionRecord, "fork" | "at">;

/** `foreign` names a version that changed rows and is not ours. After `unsure`, only the rows can tell. */
export type Audit = { readonly head: Manifest | undefined } & (
  { readonly verdict: "sound" | "unsure" } | { readonly verdict: "foreign"; readonly reason: string }
);

/** Another promoter has the table. */
export class Busy extends GraphfeedError {
  constructor(table: string) {
    super("service_unavailable", `another process is promoting ${table}; try again when it has ended`);
  }
}

export function promotionsOf(branch: string): string {
  return `promotions/${branchFolder(branch)}`;
}

export class PromotedTable {
  readonly key: string;
  readonly root: string;
  private readonly folder: TableFolder;
  private readonly log: NumberedLog;
  private readonly records: Frames<PromotionRecord>;

  constructor(
    readonly store: GraphStore,
    readonly name: string,
    readonly branch: string,
  ) {
    this.key = tableKey(name);
    this.root = store.objects.locate(this.key);
    this.folder = new TableFolder(branchRoot(this.root, branch));
    this.log = new NumberedLog(store.objects, `${promotionsOf(branch)}/${name}`);
    this.records = new Frames(store.objects, "a promotion's record");
  }

  newest(): Promise<{ number: number; record?: PromotionRecord }> {
    return this.log.newest(async (key) => (await this.records.read(key))?.header);
  }

  /** False when another promoter has written since `last`. */
  append(last: number, record: PromotionRecord): Promise<boolean> {
    return this.log.append(last, (key) => this.records.create(key, record));
  }

  async fingerprint(version: number): Promise<string | undefined> {
    await this.folder.newest();
    return (await this.folder.manifest(version))?.fingerprint;
  }

  async pin({ commit, type, empty }: PinName): Promise<GraphPin> {
    const pin = (await this.store.commits.require(commit)).pins.find((one) => one.type.key === type);
    if (pin === undefined) throw new RangeError(`commit ${commit} has no type ${type}`);
    return empty ? emptyPin(pin.type) : pin;
  }

  async holds({ at, move }: PromotionRecord, wanted: GraphPin): Promise<boolean> {
    if (at === undefined || move !== undefined) return false;
    const pin = await this.pin(at);
    const sameRows = pin.state === wanted.state || pin.rows + wanted.rows === 0;
    return sameRows && sameShape(pin.type, wanted.type);
  }

  /** Looks at the versions since the record's. `ours` are those that the caller has just made. */
  async audit(record: PromotionRecord, ours: readonly number[] = []): Promise<Audit> {
    try {
      return await this.explain(record, ours);
    } catch (error) {
      // Damage to one table must fail neither a snapshot nor the promotion of the others.
      if (error instanceof Malformed)
        return { head: undefined, verdict: "foreign", reason: "a manifest of the table is damaged" };
      throw error;
    }
  }

  /** A damaged one does too. Lance forks in two steps, and a fork that has its version but no name does not. */
  async exists(): Promise<boolean> {
    return (await this.folder.newest()) > 0 && (this.branch === MAIN || (await this.forks()).includes(this.branch));
  }

  /** The table's Lance branches, whoever made them. */
  forks(): Promise<string[]> {
    return new TableRefs(this.root).names("branches");
  }

  private async explain({ version, fingerprint, move }: PromotionRecord, ours: readonly number[]): Promise<Audit> {
    const { folder } = this;
    const head = await folder.manifest(await folder.newest());
    if (head === undefined) return { head, verdict: "sound" };
    let last = await folder.manifest(version);
    if (version > 0 && last?.fingerprint !== fingerprint) return { head, verdict: "unsure" };
    for (let next = version + 1; next <= head.version; next++) {
      const manifest = await folder.manifest(next);
      if (manifest === undefined && (version > 0 || move !== undefined)) return { head, verdict: "unsure" };
      const explained =
        manifest !== undefined &&
        (ours.includes(next) || (last !== undefined && (await this.keepsRows(last, manifest))));
      if (!explained && move !== undefined) return { head, verdict: "unsure" };
      if (!explained)
        return {
          head,
          verdict: "foreign",
          reason: `version ${manifest?.version ?? head.version} of the table was written by something other than graphfeed promote`,
        };
      last = manifest;
    }
    return { head, verdict: "sound" };
  }

  /** An index build leaves the files alone, and a compaction says that it is one. */
  private async keepsRows(before: Manifest, after: Manifest): Promise<boolean> {
    const content = ({ columns, fragments }: Manifest): string =>
      JSON.stringify([
        columns.map(({ id, name }) => [id, name]),
        fragments.map(({ files, deletions }) => [files.map(({ name }) => name), deletions?.name]),
      ]);
    const kind = (await this.folder.operation(after))?.kind;
    return kind === "rewrite" || (kind !== "unknown" && content(before) === content(after));
  }
}
