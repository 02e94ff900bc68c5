import { tmpdir } from "node:os";
import { writingIn } from "../objects/no-space.js";
import { openNameless, TempSpill } from "../objects/temp-spill.js";
import { convert } from "./conversion-thread.js";

/** A Parquet file as an Arrow stream. Both pass through temporary files, since Parquet is read from its end. */
export async function* parquetAsArrow(
  content: AsyncIterable<Buffer> | Iterable<Buffer>,
  columns?: string[],
): AsyncGenerator<Buffer> {
  const [spill, output] = [new TempSpill(), await openNameless()];
  try {
    for await (const chunk of content) await spill.put(chunk);
    const input = await spill.descriptor();
    await writingIn(tmpdir(), () => convert({ to: "arrow", input, output: output.fd, columns }));
    await spill.close();
    yield* output.createReadStream({ start: 0, highWaterMark: 1 << 20, autoClose: false });
  } finally {
    await Promise.all([spill.close(), output.close()]);
  }
}
