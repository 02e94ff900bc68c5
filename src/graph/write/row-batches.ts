/** A load's input from a file that has typed columns. */
import type { Column } from "../../../feed/values/column.js";
import type { TypeDefinition } from "../schema/definition.js";

/** Rows whose values are all valid for their properties' types, and are stored as a graph stores them. */
export interface TypedRows {
  readonly length: number;
  /** By the property's name, or by "@src", "@dst" or "@id". */
  readonly columns: ReadonlyMap<string, Column>;
}

/** Rows of one type in two forms, which must mean the same. It can be used only until the next part is asked for. */
export interface RowBatch {
  readonly type: TypeDefinition;
  readonly length: number;
  /** The rows from the first on, a slice at a time. It ends early where it meets a fault or a very large row. */
  typed(): Iterable<TypedRows>;
  /** A line for each row from this one on. */
  jsonl(firstRow: number): Iterable<Buffer>;
}

/** It is JSONL to any reader. A load in this process takes the parts instead, and so need not parse its batches. */
export class BatchedJsonl implements AsyncIterable<Buffer> {
  /** Text that comes before a batch must end with a line feed. */
  constructor(readonly parts: AsyncIterable<Buffer | RowBatch>) {}

  async *[Symbol.asyncIterator](): AsyncGenerator<Buffer> {
    for await (const part of this.parts) yield* "jsonl" in part ? part.jsonl(0) : [part];
  }
}
