/** What a sink provides that keeps typed rows, such as a database, in place of encoded messages. */
import type { ShownType, TypedBlock } from "./blocks.js";
import { GraphfeedError, quote } from "./errors.js";
import type { Batches, EntityKind, Row } from "./source.js";
import { qualifiedName } from "./wire.js";

/** The most rows that a comparison names for each type. */
export const MAX_EXAMPLES = 10;

/**
 * What is written here becomes final with the sink's next `deliver`, which has no messages. The worker delivers only
 * between two commits, or after a whole snapshot. If the sink is closed before that, the writes do not count.
 */
export interface BlockWriter {
  write(block: TypedBlock): Promise<void>;

  /** Makes the output hold the snapshot's rows and no others. It returns what it had to write for that. */
  replace(snapshot: Snapshot): Promise<TypeDifferences[]>;

  /** How much longer the written blocks should wait for more before they are delivered. */
  waitMs(caughtUp: boolean): number;

  /** Throws `Diverged` if the output is no longer as the last delivery left it, as far as that is cheap to see. */
  requireIntact?(): Promise<void>;
}

/** All rows at one commit. */
export interface Snapshot extends Pick<TypedBlock, "cause" | "version"> {
  readonly types: readonly ShownType[];
  /** Each type once. Its rows must be read to their end before the next type is asked for. */
  readonly contents: AsyncIterable<{ readonly type: ShownType; readonly rows: Batches<Row> }>;
}

export interface Differences {
  /** In the source. */
  rows: number;
  missing: number;
  extra: number;
  different: number;
  readonly examples: Example[];
}

export interface TypeDifferences extends Readonly<Differences> {
  readonly kind: EntityKind;
  readonly name: string;
}

export interface Example {
  /** Null for a row whose key is null, and where the table's columns are at fault and not one row. */
  readonly id: string | null;
  readonly problem: "missing" | "extra" | "different";
  /** For `different`: the destination's columns that differ. */
  readonly columns?: readonly string[];
}

/**
 * A snapshot from a server that sends only JSON identifies its types by their names, and its changes by ids. This gives a
 * block's types the identities that a sink has recorded from such a snapshot.
 */
export function withRecordedIds(block: TypedBlock, isRecorded: (typeId: string) => boolean): TypedBlock {
  const identified = <T extends { readonly type: ShownType }>(part: T): T => {
    const id = qualifiedName(part.type);
    return isRecorded(id) ? { ...part, type: { ...part.type, id } } : part;
  };
  return { ...block, schema: block.schema.map(identified), runs: block.runs.map(identified) };
}

export function noDifferences(rows = 0): Differences {
  return { rows, missing: 0, extra: 0, different: 0, examples: [] };
}

export function addDifference(differences: Differences, example: Example): void {
  differences[example.problem]++;
  if (differences.examples.length < MAX_EXAMPLES) differences.examples.push(example);
}

/** Changes cannot be applied to the output as it is. The worker then gives it a snapshot of the head. */
export class Diverged extends GraphfeedError {
  constructor(message: string) {
    super("conflict", message, { reason: "mirror_diverged" });
  }
}

/** A value that the destination cannot hold exactly. */
export class RefusedValue extends GraphfeedError {
  constructor(typeName: string, id: string, column: string, problem: string) {
    super(
      "conflict",
      `the column ${quote(column)} of ${typeName} ${quote(id)} ${problem}. Fix the row in the source, or exclude the column`,
      { reason: "value_refused" },
    );
  }
}
