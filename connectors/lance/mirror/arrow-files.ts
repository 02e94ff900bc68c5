/** Rows as the Arrow files that Lance's native calls take. */
import type { ArrowField } from "../../../feed/arrow/field.js";
import { DictionaryFull } from "../../../feed/arrow/layout.js";
import { ArrowWriter } from "../../../feed/arrow/writer.js";
import { item } from "../../../feed/item.js";
import type { Column } from "../../../feed/values/column.js";
import { concatenate } from "../../../feed/values/concatenate.js";

/** Each file becomes a fragment. */
const FILE_BYTES = 32 << 20;

export function emptyFile(fields: readonly ArrowField[]): Buffer {
  const writer = new ArrowWriter("file", fields);
  return Buffer.concat([...writer.emptyBatch(), ...writer.end()]);
}

/** Hands `write` one file at a time, and makes the next while that is being written. */
export async function writeFiles(
  fields: readonly ArrowField[],
  batches: AsyncIterable<{ readonly columns: readonly Column[] }> | Iterable<{ readonly columns: readonly Column[] }>,
  write: (file: Buffer) => Promise<unknown>,
): Promise<void> {
  let [writer, pieces]: [ArrowWriter, Uint8Array[]] = [new ArrowWriter("file", fields), []];
  let writing: Promise<unknown> = Promise.resolve();
  const endFile = async (): Promise<void> => {
    const file = Buffer.concat([...pieces, ...writer.end()]);
    [writer, pieces] = [new ArrowWriter("file", fields), []];
    await writing;
    (writing = write(file)).catch(() => undefined);
  };
  try {
    for await (const { columns } of batches) {
      for (let start = 0, { length } = item(columns, 0); start < length;) {
        const end = Math.min(length, start + writer.batchRows);
        try {
          pieces.push(...writer.batch(columns.map((column) => concatenate(column.type, [{ column, start, end }]))));
          start = end;
        } catch (error) {
          if (!(error instanceof DictionaryFull) || pieces.length === 0) throw error;
        }
        if (start < end || writer.mark.length >= FILE_BYTES) await endFile();
      }
    }
    if (pieces.length > 0) await endFile();
  } finally {
    await writing;
  }
}
