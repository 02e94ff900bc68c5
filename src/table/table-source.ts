import { watchFolder } from "../../connectors/objects/watch-folder.js";
import { NOTHING_HIDDEN } from "../../feed/changes/intervals.js";
import { mapBatches } from "../../feed/changes/merge.js";
import { NEVER_SAME, sameIn } from "../../feed/changes/net.js";
import { GraphfeedError, hasCode } from "../../feed/errors.js";
import { Malformed } from "../../feed/malformed.js";
import {
  type Batches,
  type Change,
  type Commit,
  type Head,
  type Interval,
  type Kinship,
  type Meter,
  type Property,
  type Row,
  type RuleChange,
  type Source,
  Unretained,
} from "../../feed/source.js";
import { MAIN } from "../../feed/wire.js";
import { findKey, keyBinding } from "./cursor-key.js";
import { fastWays, type TableInterval } from "./derive.js";
import type { KeyPolicy } from "./key-policy.js";
import { KeyedRows, visibleRows, type Workspace } from "./keyed-rows.js";
import { matchColumns } from "./match-columns.js";
import { Result, Results } from "./results.js";
import { areWide } from "./row-file.js";
import { soughtRows } from "./sought-rows.js";
import { type TableCommit, TableHistory, type TablePlace } from "./table-history.js";
import { hiddenIndexesOf, readFailure, type TablePin, unreadable } from "./table-pin.js";
import { missingKey } from "./table-type.js";

/** Someone else's table as the feed reads it. The commits and pins that it is asked about are those that it handed out. */
export class TableSource implements Source {
  meter?: Meter;
  private readonly history: TableHistory;
  private readonly results = new Results();

  constructor(
    private readonly place: TablePlace,
    private readonly policy: KeyPolicy,
  ) {
    this.history = new TableHistory(place);
  }

  head(branch: string): Promise<Omit<Head, "commit"> & { commit: TableCommit }> {
    return this.reading(async () => {
      const { life, commit, pin } = await this.history.head(branch);
      const keyNames = await this.keyNames(pin);
      const key = (): string => {
        if (keyNames === undefined) throw missingKey(pin.type, pin.state);
        return keyBinding(keyNames);
      };
      // A table has no identity of its own. One that is made again is told by the fingerprints in its commit ids.
      const source = `lance table ${this.place.name}`;
      return {
        source,
        branch,
        life,
        key,
        findKey: (matches) => findKey(pin.type.columns, matches),
        lacksKey: pin.type.keyFault !== undefined,
        commit,
      };
    });
  }

  watch(branch: string, wake: () => void): () => void {
    return watchFolder(this.history.versionsFolder(branch), wake);
  }

  branches(): Promise<string[]> {
    return this.reading(() => this.history.branchNames());
  }

  commit(id: string, branch = MAIN): Promise<TableCommit | undefined> {
    return this.reading(() => this.history.named(id, branch));
  }

  ancestor(commit: Commit, depth: number): Promise<TableCommit> {
    return this.reading(() => this.history.commitAt(commit.branch, depth));
  }

  retained(tip: Commit): Promise<number[]> {
    return this.reading(() => this.history.retained(tip.branch, tip.depth));
  }

  messageOf({ pins }: TableCommit): Promise<string | undefined> {
    return this.reading(async () => (await pins[0]?.operation())?.message);
  }

  match(from: TablePin, to: TablePin): Promise<Kinship> {
    return this.reading(() => matchColumns(this.history, from, to));
  }

  /** A table's only rule is that a column cannot be null. */
  async ruleChanges({ pins: [from] }: TableCommit, { pins: [to] }: TableCommit): Promise<RuleChange[]> {
    if (from === undefined || to === undefined || from.type === to.type) return [];
    const about = { type_kind: to.type.kind, type_name: to.type.name, rule: "required" };
    return [...(await this.match(from, to)).match]
      .filter(([now, was]) => (now.required === true) !== (was.required === true))
      .map(([{ name, required }]) => ({ change: required ? "added" : "removed", ...about, property_name: name }));
  }

  async *rows(pin: TablePin, floor: string, hidden = NOTHING_HIDDEN, ids?: readonly string[]): Batches<Row> {
    const source = visibleRows(pin, hidden);
    const { policy } = this;
    async function* inserts(space: Workspace): Batches<Change> {
      const rows = new KeyedRows(source, space, policy);
      await rows.add(ids === undefined ? source.all() : source.selected(await soughtRows(pin, ids)));
      yield* mapBatches(rows.sorted(), (row) => ({ id: row.id, before: undefined, after: row }));
      policy.skipped(pin, rows.skipped);
    }
    const changes = await this.results.read(`${sideKey(pin, hidden)} ${JSON.stringify(ids)}`, floor, () => {
      const { rows, rowBytes } = source.size();
      return Result.of({
        types: [[], source.types],
        wide: areWide(ids?.length ?? rows, rowBytes),
        same: NEVER_SAME,
        candidates: inserts,
      });
    });
    if (changes !== undefined) yield* mapBatches(changes, (change) => change.after);
  }

  async changes(
    older: TableCommit,
    newer: TableCommit,
    interval: Interval,
    floor: string,
  ): Promise<Batches<Change> | undefined> {
    const [[from], [to]] = [older.pins, newer.pins];
    if (from === undefined || to === undefined) return undefined;
    const { pairs, hidden, ids } = interval;
    const key = [sideKey(from, hidden), sideKey(to, hidden), JSON.stringify([pairs, ids])].join(" ");
    return this.results.read(key, floor, () => this.derive({ from, to, pairs, hidden, ids }));
  }

  async hold(commit: TableCommit): Promise<TableCommit> {
    const { copy } = this.place;
    const [pin] = commit.pins;
    if (copy === undefined || commit.origin) return commit;
    if (pin !== undefined) {
      await copy
        .hold(pin, async (depth) => (await this.history.locateLive(copy.branch, depth)).manifest?.fingerprint)
        .catch((error: unknown) => {
          throw readFailure(pin, error);
        });
      const kept = await this.ancestor(commit, commit.depth);
      if (kept.id === commit.id) return kept;
    }
    throw new Unretained(`${commit.id} is past the source's retention`);
  }

  async release(depth: number): Promise<void> {
    await this.place.copy?.release(depth);
  }

  private async derive(interval: TableInterval): Promise<Result | undefined> {
    const { from, to, hidden } = interval;
    const [before, after] = [visibleRows(from, hidden), visibleRows(to, hidden)];
    const [types, same] = [[before.types, after.types] as const, sameIn(interval.pairs)];
    const rowBytes = Math.max(before.size().rowBytes, after.size().rowBytes);
    const ways = await this.reading(() => fastWays(this.history, interval, this.policy));
    for (const [index, { rows, ...way }] of ways.entries()) {
      try {
        return await Result.of({ types, wide: areWide(interval.ids?.length ?? rows, rowBytes), same, ...way });
      } catch (error) {
        // Only the last way's gaps and duplicates count. An earlier one reads versions between the ends, or leaves those to it.
        const between = index < ways.length - 1 && (error instanceof Unretained || hasCode(error, "conflict"));
        if (!between && !(error instanceof Malformed) && !hasCode(error, "internal")) throw error;
      }
    }
    this.meter?.fellBack();
    return undefined;
  }

  /** When the newest version has lost the key, what came before it can still be read. */
  private async keyNames(head: TablePin): Promise<readonly string[] | undefined> {
    if (head.type.keyIndexes !== undefined) return head.type.keyNames;
    const [oldest = 0] = await this.history.retained(head.branch, head.manifest.version);
    const type = (await this.history.pinAt(head.branch, oldest))?.type;
    return type?.keyIndexes && type.keyNames;
  }

  private async reading<T>(read: () => Promise<T>): Promise<T> {
    try {
      return await read();
    } catch (error) {
      throw error instanceof GraphfeedError ? error : unreadable(`the history of table ${this.place.name}`, error);
    }
  }
}

function sideKey(pin: TablePin, hidden: ReadonlySet<Property>): string {
  return `${pin.state}/${hiddenIndexesOf(pin, hidden).join()}`;
}
