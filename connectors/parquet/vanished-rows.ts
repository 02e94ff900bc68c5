/** Finds the rows that a change log still holds and a new snapshot lacks. */
import { ByteStream } from "../../feed/values/byte-stream.js";
import type { FlatTable } from "../../feed/arrow/flatbuffer.js";
import { streamMessages } from "../../feed/arrow/stream-messages.js";
import { BatchReader } from "../../feed/arrow/reader.js";
import { groupById, mapBatches } from "../../feed/changes/merge.js";
import { SortSpace } from "../../feed/changes/sorter.js";
import { GraphfeedError } from "../../feed/errors.js";
import { item } from "../../feed/item.js";
import type { Batches } from "../../feed/source.js";
import { textsOf } from "../../feed/values/column.js";
import { BYTE, STRING } from "../../feed/values/value-type.js";
import { TempSpill } from "../objects/temp-spill.js";
import { ParquetFault } from "./conversion-thread.js";
import { parquetAsArrow } from "./read-parquet.js";

/** What is known of an id at one point. The sort is stable, so its last entry tells whether it needs a delete. */
const [SETTLED, LOGGED] = [0, 1];

export class VanishedRows {
  private readonly spill = new TempSpill();
  private readonly space = new SortSpace(this.spill);
  private readonly entries = this.space.sorter([BYTE]);

  /** Call it for each file in the order of the log, and before `addPresent`. */
  async addLogged(path: string, content: Buffer): Promise<void> {
    try {
      for await (const [ops, ids] of textColumns(new ByteStream(parquetAsArrow([content], ["_op", "_id"])))) {
        ids.forEach((id, at) => this.entries.add(id, [ops[at] === "delete" ? SETTLED : LOGGED]));
        await this.space.relieve();
      }
    } catch (error) {
      if (!(error instanceof ParquetFault)) throw error;
      throw new GraphfeedError("conflict", `${path} is damaged: ${error.message}. Restore it, or remove it`);
    }
  }

  async addPresent(rows: readonly { readonly id: string }[]): Promise<void> {
    if (this.entries.count === 0) return;
    for (const { id } of rows) this.entries.add(id, [SETTLED]);
    await this.space.relieve();
  }

  ids(): Batches<string> {
    return mapBatches(groupById(this.entries.sorted()), (group) => {
      const { id, columns, at } = item(group, group.length - 1);
      return item(columns, 0).data[at] === LOGGED ? id : undefined;
    });
  }

  close(): Promise<void> {
    return this.spill.close();
  }
}

async function* textColumns(bytes: ByteStream): AsyncGenerator<[string[], string[]]> {
  let fields: FlatTable[] | undefined;
  for await (const { header, body } of streamMessages(bytes)) {
    if (fields === undefined) {
      fields = header.tables(1);
      continue;
    }
    const columns = new BatchReader(header, body, noDictionary).columns(fields, () => STRING);
    yield [textsOf(item(columns, 0)), textsOf(item(columns, 1))];
  }
}

function noDictionary(): never {
  throw new ParquetFault("it is not a file of a change log");
}
