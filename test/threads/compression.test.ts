import { expect, it } from "vitest";
import { decompress, loadCodec, zstdTask } from "../../connectors/kafka/compression.js";
import { spareThreads, threadTask } from "../../connectors/threads/thread-pool.js";

const events = (count) =>
  Buffer.from(Array.from({ length: count }, (_, n) => `{"id":${n},"name":"n${n % 97}"}`).join());

it.each(["gzip", "lz4", "zstd"])(
  "%s gives a small and a large Kafka batch the same bytes on any thread",
  async (name) => {
    const codec = await loadCodec(name);
    for (const plain of [events(10), events(40_000).subarray(61)]) {
      const packed = Buffer.from(await codec.compressAside(plain));
      expect(packed.equals(codec.compress(plain))).toBe(true);
      expect((await decompress(codec.number, packed)).equals(plain)).toBe(true);
    }
  },
);

it("only a large zstd batch goes to a thread, and a thread can compress it", async () => {
  const { compressAside } = await loadCodec("zstd");
  const waits = await Promise.all(
    [events(10), events(40_000)].map(async (plain) => {
      const packed = compressAside(plain);
      return (await packed) !== packed;
    }),
  );
  expect(waits).toEqual([false, spareThreads() > 0]);
  const onThread = await threadTask("connectors/kafka/compression.js", "zstdTask")({ value: events(100) });
  expect(Buffer.from(onThread)).toEqual(Buffer.from((await zstdTask(events(100))).value));
});
