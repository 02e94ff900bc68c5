/** What a reader does about duplicate and null keys, and what it remembers in order to find them. */
import { LRUCache } from "lru-cache";
import { isSecond } from "../../feed/view/filter.js";
import { IndexTrust } from "./index-trust.js";
import { KeyDigests } from "./key-digests.js";
import type { TableOptions } from "./table-options.js";
import type { TablePin } from "./table-pin.js";

export type SkipListener = (message: string, rows: number) => void;

export class KeyPolicy {
  /** Of several rows with one key, the one stored last counts. Otherwise they are refused. */
  readonly lastWins: boolean;
  readonly skipsNullKeys: boolean;
  /** Absent when keys are assumed unique. */
  readonly digests: KeyDigests | undefined;
  readonly indexes = new IndexTrust();
  private readonly reported = new LRUCache<string, true>({ max: 1024 });

  constructor(
    options: TableOptions,
    private readonly onSkipped: SkipListener = (message) => process.emitWarning(message, "GraphfeedWarning"),
  ) {
    this.lastWins = isSecond("on_duplicate_key", options.on_duplicate_key, "fail", "last");
    this.skipsNullKeys = isSecond("on_null_key", options.on_null_key, "fail", "skip");
    this.digests = options.assume_unique_keys === true && !this.lastWins ? undefined : new KeyDigests();
  }

  /** Reports the rows of a version that were left out for a null key, but not again when a retry or another reader meets them. */
  skipped({ type, state }: TablePin, rows: number): void {
    const report = `${state} ${rows}`;
    if (rows === 0 || this.reported.has(report)) return;
    this.reported.set(report, true);
    const count = rows === 1 ? "1 row" : `${rows} rows`;
    this.onSkipped(
      `skipped ${count} of table ${type.name} with a null in the key (${type.key ?? ""}) at ${state}`,
      rows,
    );
  }
}
