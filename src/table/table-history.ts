/** A table's versions as commits. A commit's depth is its version; a branch inherits its parent's up to its fork. */
import { hash } from "node:crypto";
import { join } from "node:path";
import { LRUCache } from "lru-cache";
import { Malformed } from "../../connectors/lance/format/malformed.js";
import type { Manifest } from "../../connectors/lance/format/manifest.js";
import { TableFolder } from "../../connectors/lance/table-folder.js";
import { TableHandles } from "../../connectors/lance/table-handles.js";
import { TableRefs } from "../../connectors/lance/table-refs.js";
import { GraphfeedError, listed, quote } from "../../feed/errors.js";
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

export class TableHistory {
  private readonly refs: TableRefs;
  private readonly branches = new LRUCache<string, TableHandles>({ max: 16 });
  private readonly types = new WeakMap<Manifest, TableType>();

  constructor(private readonly place: TablePlace) {
    this.refs = new TableRefs(place.root);
  }

  head(branch: string): { life: string; commit: TableCommit; pin: TablePin } {
    const life = branch === MAIN ? "" : this.refs.branch(branch)?.life;
    if (life === undefined) {
      const names = listed(this.branchNames());
      throw new GraphfeedError(
        "not_found",
        `there is no branch ${quote(branch)}; table ${this.place.name} has ${names}`,
      );
    }
    // The newest version that is listed may be cleaned up before it is read.
    for (let attempt = 0; attempt < HEAD_ATTEMPTS; attempt++) {
      const commit = this.commitAt(branch, this.newest(branch));
      const [pin] = commit.pins;
      if (pin !== undefined) return { life: life === "" ? "0" : hash("sha256", life).slice(0, 12), commit, pin };
    }
    throw new GraphfeedError(
      "not_found",
      `table ${this.place.name} has no version on ${quote(branch)}: it was dropped, or is being made`,
    );
  }

  branchNames(): string[] {
    return [MAIN, ...this.refs.names("branches")].sort();
  }

  commitAt(branch: string, depth: number): TableCommit {
    const lineage = this.lineage(branch);
    let pin: TablePin | undefined;
    try {
      pin = this.pinIn(lineage, depth);
    } catch (error) {
      throw unreadable(`v${depth} of table ${this.place.name}`, error);
    }
    const common = { depth, version: depth, mergedParent: undefined, actor: undefined };
    if (pin === undefined) {
      const absence = depth === 0 ? { origin: true as const } : { gone: true as const };
      return { ...common, ...absence, id: `v${depth}`, parent: undefined, branch, time: 0, pins: [] };
    }
    const parent = depth === 1 ? undefined : (soundPin(() => this.pinIn(lineage, depth - 1))?.state ?? `v${depth - 1}`);
    return { ...common, id: pin.state, parent, branch: pin.branch, time: pin.manifest.time, pins: [pin] };
  }

  /** Undefined when the version is gone or damaged. */
  pinAt(branch: string, depth: number): TablePin | undefined {
    return soundPin(() => this.pinIn(this.lineage(branch), depth));
  }

  /** A branch wins over a version, and that over a tag. A version without its fingerprint is one of `branch`. */
  named(name: string, branch: string): TableCommit | undefined {
    const others = this.refs.names("branches");
    if (name === MAIN || others.includes(name)) return this.head(name).commit;
    const [, digits, fingerprint] = /^v([1-9]\d{0,14})(-[0-9a-f]{12})?$/.exec(name) ?? [];
    const depth = Number(digits);
    let gone: TableCommit | undefined;
    for (const candidate of fingerprint === undefined ? [branch] : new Set([branch, MAIN, ...others])) {
      if (!(depth <= this.newest(candidate))) continue;
      const commit = this.commitAt(candidate, depth);
      if (commit.gone) gone ??= { ...commit, id: name };
      else if (fingerprint === undefined || commit.id === name) return commit;
    }
    const tag = gone === undefined ? this.refs.tag(name) : undefined;
    return tag === undefined ? gone : this.commitAt(tag.branch, tag.version);
  }

  /** Rising. */
  retained(branch: string, upTo: number): number[] {
    const depths = new Set(this.place.copy?.versions());
    let last = upTo;
    for (const stretch of this.lineage(branch)) {
      for (const version of this.handles(stretch.branch).folder.versions()) if (version <= last) depths.add(version);
      last = Math.min(last, stretch.fork);
    }
    return [...depths].filter((depth) => depth <= upTo).sort((a, b) => a - b);
  }

  /** Whether `from` lies on the chain of `to`. */
  precedes(from: TablePin, to: TablePin): boolean {
    const { version } = from.manifest;
    return version < to.manifest.version && this.pinAt(to.branch, version)?.state === from.state;
  }

  /** The fingerprint that the table itself has for a version, whatever the copy holds. */
  liveFingerprint(branch: string, depth: number): string | undefined {
    return this.locate(this.lineage(branch), depth).manifest?.fingerprint;
  }

  private newest(branch: string): number {
    return this.handles(branch).folder.versions().at(-1) ?? 0;
  }

  private pinIn(lineage: readonly Stretch[], depth: number): TablePin | undefined {
    if (depth === 0) return undefined;
    const { name, key, copy } = this.place;
    const { branch, handles, manifest: live } = this.locate(lineage, depth);
    const kept = copy?.handles.folder.manifest(depth);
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
      operation: () => live && handles.folder.operation(live),
    };
  }

  /** A branch starts with a clone of the version that it forked from, which stands in if the parent has lost that. */
  private locate(
    lineage: readonly Stretch[],
    depth: number,
  ): { branch: string; handles: TableHandles; manifest?: Manifest } {
    const own = lineage.find(({ fork }) => depth > fork)?.branch ?? MAIN;
    for (const branch of [own, ...lineage.filter(({ fork }) => fork === depth).map((stretch) => stretch.branch)]) {
      const handles = this.handles(branch);
      const manifest = handles.folder.manifest(depth);
      if (manifest !== undefined) return { branch, handles, manifest };
    }
    return { branch: own, handles: this.handles(own) };
  }

  /** Newest first. */
  private lineage(tip: string): Stretch[] {
    const lineage: Stretch[] = [];
    for (let branch: string | undefined = tip; branch !== undefined;) {
      if (lineage.some((stretch) => stretch.branch === branch)) throw new Malformed("a branch is its own ancestor");
      const parent: { branch: string; version: number } | undefined =
        branch === MAIN ? undefined : this.refs.branch(branch)?.parent;
      lineage.push({ branch, fork: parent?.version ?? 0 });
      branch = parent?.branch;
    }
    return lineage;
  }

  versionsFolder(branch: string): string {
    return join(this.folderOf(branch), "_versions");
  }

  private folderOf(branch: string): string {
    return branch === MAIN ? this.place.root : join(this.place.root, "tree", branch);
  }

  private handles(branch: string): TableHandles {
    const handles =
      this.branches.get(branch) ?? new TableHandles(this.place.root, branch, new TableFolder(this.folderOf(branch)));
    this.branches.set(branch, handles);
    return handles;
  }
}

function soundPin(find: () => TablePin | undefined): TablePin | undefined {
  try {
    return find();
  } catch (error) {
    if (error instanceof Malformed) return undefined;
    throw error;
  }
}
