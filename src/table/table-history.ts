/** A table's versions as commits. A commit's depth is its version; a branch inherits its parent's up to its fork. */
import { hash } from "node:crypto";
import { LRUCache } from "lru-cache";
import type { Manifest } from "../../connectors/lance/format/manifest.js";
import { pathIn } from "../../connectors/lance/table-files.js";
import { branchRoot, TableFolder } from "../../connectors/lance/table-folder.js";
import { TableHandles } from "../../connectors/lance/table-handles.js";
import { TableRefs, type VersionRef } from "../../connectors/lance/table-refs.js";
import { GraphfeedError, listed, noSuchBranch, quote } from "../../feed/errors.js";
import { Malformed } from "../../feed/malformed.js";
import type { Commit } from "../../feed/source.js";
import { MAIN } from "../../feed/wire.js";
import type { KeptCopy } from "./kept-copy.js";
import { type TablePin, unreadable } from "./table-pin.js";
import { type TableType, tableType } from "./table-type.js";

const HEAD_ATTEMPTS = 3;

export interface TableCommit extends Commit {
  /** One, or none for the origin and for a commit that is gone. */
  readonly pins: readonly TablePin[];
}

export interface TablePlace {
  readonly root: string;
  readonly name: string;
  readonly key: readonly string[] | undefined;
  readonly copy: KeptCopy | undefined;
}

/** The part of a history that was made on one branch: the versions after `fork`. */
interface Stretch {
  readonly branch: string;
  readonly fork: number;
}

interface Located {
  readonly branch: string;
  readonly handles: TableHandles;
  /** Absent when the version is gone. */
  readonly manifest?: Manifest;
}

export class TableHistory {
  private readonly refs: TableRefs;
  private readonly branches = new LRUCache<string, TableHandles>({ max: 16 });
  private readonly types = new WeakMap<Manifest, TableType>();

  constructor(private readonly place: TablePlace) {
    this.refs = new TableRefs(place.root);
  }

  async head(branch: string): Promise<{ life: string; commit: TableCommit; pin: TablePin }> {
    const life = branch === MAIN ? "" : (await this.refs.branch(branch))?.life;
    if (life === undefined) {
      const names = listed(await this.branchNames());
      throw noSuchBranch(branch, `; table ${this.place.name} has ${names}`);
    }
    // The newest version that is listed may be cleaned up before it is read.
    for (let attempt = 0; attempt < HEAD_ATTEMPTS; attempt++) {
      const commit = await this.commitAt(branch, await this.handles(branch).folder.newest());
      const [pin] = commit.pins;
      if (pin !== undefined) return { life: life === "" ? "0" : hash("sha256", life).slice(0, 12), commit, pin };
    }
    throw new GraphfeedError(
      "not_found",
      `table ${this.place.name} has no version on ${quote(branch)}: it was dropped, or is being created`,
      { reason: branch === MAIN ? "no_such_table" : "no_such_branch" },
    );
  }

  async branchNames(): Promise<string[]> {
    return [MAIN, ...(await this.refs.names("branches"))].sort();
  }

  /** Every depth before the first version gives the origin. */
  async commitAt(branch: string, depth: number): Promise<TableCommit> {
    const lineage = await this.lineage(branch);
    let pin: TablePin | undefined;
    try {
      pin = await this.pinIn(lineage, depth);
    } catch (error) {
      throw unreadable(`v${depth} of table ${this.place.name}`, error);
    }
    const common = { depth, version: depth, mergedParent: undefined, actor: undefined };
    if (pin === undefined) {
      const absent = { ...common, parent: undefined, branch, time: 0, pins: [] };
      const origin = await this.originDepth(branch);
      return depth > origin
        ? { ...absent, gone: true, id: `v${depth}` }
        : { ...absent, origin: true, id: "v0", depth: origin, version: 0 };
    }
    const earlier = await this.pinIn(lineage, depth - 1).catch(unlessMalformed);
    const parent = earlier?.state ?? ((await isFirst(pin)) ? undefined : `v${depth - 1}`);
    return { ...common, id: pin.state, parent, branch: pin.branch, time: pin.manifest.time, pins: [pin] };
  }

  /** Undefined when the version is gone or damaged. */
  pinAt(branch: string, depth: number): Promise<TablePin | undefined> {
    return this.lineage(branch)
      .then((lineage) => this.pinIn(lineage, depth))
      .catch(unlessMalformed);
  }

  /** A branch wins over a version, and that over a tag. A version without its fingerprint is one of `branch`. */
  async named(name: string, branch: string): Promise<TableCommit | undefined> {
    const others = await this.refs.names("branches");
    if (name === MAIN || others.includes(name)) return (await this.head(name)).commit;
    const [, digits, fingerprint] = /^v([1-9]\d{0,14})(-[0-9a-f]{12})?$/.exec(name) ?? [];
    const depth = Number(digits);
    let gone: TableCommit | undefined;
    for (const candidate of fingerprint === undefined ? [branch] : new Set([branch, MAIN, ...others])) {
      if (digits === undefined || !(await this.handles(candidate).folder.reaches(depth))) continue;
      const commit = await this.commitAt(candidate, depth);
      if (commit.origin) continue;
      if (commit.gone) gone ??= { ...commit, id: name };
      else if (fingerprint === undefined || commit.id === name) return commit;
    }
    const tag = gone === undefined ? await this.refs.tag(name) : undefined;
    return tag === undefined ? gone : this.commitAt(tag.branch, tag.version);
  }

  /** Rising. */
  async retained(branch: string, upTo: number): Promise<number[]> {
    const depths = new Set(await this.place.copy?.versions());
    let last = upTo;
    for (const stretch of await this.lineage(branch)) {
      for (const version of await this.handles(stretch.branch).folder.versions())
        if (version <= last) depths.add(version);
      last = Math.min(last, stretch.fork);
    }
    return [...depths].filter((depth) => depth <= upTo).sort((a, b) => a - b);
  }

  /** Whether `from` lies on the chain of `to`. */
  async precedes(from: TablePin, to: TablePin): Promise<boolean> {
    const { version } = from.manifest;
    return version < to.manifest.version && (await this.pinAt(to.branch, version))?.state === from.state;
  }

  /** A version as the table itself has it, whatever the copy holds. */
  async locateLive(branch: string, depth: number): Promise<Located> {
    return this.locate(await this.lineage(branch), depth);
  }

  versionsFolder(branch: string): string {
    return pathIn(branchRoot(this.place.root, branch), "_versions");
  }

  /** The depth just before the table's first version, or zero if it is not known which that was. */
  private async originDepth(branch: string): Promise<number> {
    if ((await this.pinAt(branch, 1)) !== undefined) return 0;
    const [oldest = 0] = await this.retained(branch, Infinity);
    const pin = await this.pinAt(branch, oldest);
    return pin !== undefined && (await isFirst(pin)) ? oldest - 1 : 0;
  }

  private async pinIn(lineage: readonly Stretch[], depth: number): Promise<TablePin | undefined> {
    if (depth === 0) return undefined;
    const { name, key, copy } = this.place;
    const { branch, handles, manifest: live } = await this.locate(lineage, depth);
    const kept = await copy?.handles.folder.manifest(depth);
    const usesCopy = copy !== undefined && kept !== undefined && (live ?? kept).fingerprint === kept.fingerprint;
    const manifest = usesCopy ? kept : live;
    if (manifest === undefined) return undefined;
    const type = this.types.get(manifest) ?? tableType(name, manifest.columns, key);
    this.types.set(manifest, type);
    return {
      type,
      state: `v${depth}-${manifest.fingerprint}`,
      branch,
      manifest,
      handles: usesCopy ? copy.handles : handles,
      live: live !== undefined,
      operation: async () => live && handles.folder.operation(live),
    };
  }

  /** A branch starts with a clone of the version that it forked from, which stands in if the parent has lost that. */
  private async locate(lineage: readonly Stretch[], depth: number): Promise<Located> {
    const own = lineage.find(({ fork }) => depth > fork)?.branch ?? MAIN;
    for (const branch of [own, ...lineage.filter(({ fork }) => fork === depth).map((stretch) => stretch.branch)]) {
      const handles = this.handles(branch);
      const manifest = await handles.folder.manifest(depth);
      if (manifest !== undefined) return { branch, handles, manifest };
    }
    return { branch: own, handles: this.handles(own) };
  }

  /** Newest first. */
  private async lineage(tip: string): Promise<Stretch[]> {
    const lineage: Stretch[] = [];
    for (let branch: string | undefined = tip; branch !== undefined;) {
      if (lineage.some((stretch) => stretch.branch === branch)) throw new Malformed("a branch is its own ancestor");
      const parent: VersionRef | undefined = branch === MAIN ? undefined : (await this.refs.branch(branch))?.parent;
      lineage.push({ branch, fork: parent?.version ?? 0 });
      branch = parent?.branch;
    }
    return lineage;
  }

  private handles(branch: string): TableHandles {
    const { root } = this.place;
    const handles =
      this.branches.get(branch) ?? new TableHandles(root, branch, new TableFolder(branchRoot(root, branch)));
    this.branches.set(branch, handles);
    return handles;
  }
}

/** A clone starts at the number of the version that it was made from. So does a branch, but that has its parent's history. */
async function isFirst(pin: TablePin): Promise<boolean> {
  return pin.manifest.version === 1 || (pin.branch === MAIN && (await pin.operation())?.kind === "clone");
}

function unlessMalformed(error: unknown): undefined {
  if (!(error instanceof Malformed)) throw error;
}
