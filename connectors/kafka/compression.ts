/** Kafka's codecs. Each library is loaded only when a sink writes with it, or meets it in a topic. */
import { promisify } from "node:util";
import { gunzipSync, gzip, gzipSync } from "node:zlib";
import type { Parcel } from "../threads/messages.js";
import { spareThreads, threadTask } from "../threads/thread-pool.js";

export type Compression = "none" | "gzip" | "zstd" | "lz4";

export interface Codec {
  /** In a record batch's attributes. */
  readonly number: number;
  readonly compress: (bytes: Buffer) => Uint8Array;
  /** The same, on another thread where that is worth it. */
  readonly compressAside: (bytes: Buffer) => Uint8Array | Promise<Uint8Array>;
}

const [GZIP, SNAPPY, LZ4, ZSTD] = [1, 2, 3, 4];
/** Events shrink nearly as much as at the default level, in a third of the time. */
const GZIP_OPTIONS = { level: 3 };
const ZSTD_LEVEL = 3;
/** Less is compressed in under a millisecond, which is not worth a thread. */
const ASIDE_BYTES = 256 << 10;
/** Java's snappy streams begin with this and two version numbers. Each block then follows its length. */
const SNAPPY_STREAM = Buffer.from("\x82SNAPPY\0", "latin1");

const gzipInPool = promisify(gzip);
const zstdOnThread = threadTask<typeof zstdTask>("connectors/kafka/compression.js", "zstdTask");
let zstdReady: Promise<void> | undefined;

export async function loadCodec(name: Compression = "none"): Promise<Codec | undefined> {
  switch (name) {
    case "none":
      return undefined;
    case "gzip":
      return {
        number: GZIP,
        compress: (bytes) => gzipSync(bytes, GZIP_OPTIONS),
        compressAside: (bytes) => gzipInPool(bytes, GZIP_OPTIONS),
      };
    case "lz4": {
      const { compressFrame, compressFrameSync: compress } = await import("lz4-napi");
      const compressAside: Codec["compressAside"] = (bytes) =>
        bytes.length < ASIDE_BYTES ? compress(bytes) : compressFrame(bytes);
      return { number: LZ4, compress, compressAside };
    }
    case "zstd": {
      const compress = await loadZstd();
      // A thread that cannot start, or that dies, leaves the work to this one.
      const compressAside: Codec["compressAside"] = (bytes) =>
        bytes.length < ASIDE_BYTES || spareThreads() === 0
          ? compress(bytes)
          : zstdOnThread({ value: bytes }).catch(() => compress(bytes));
      return { number: ZSTD, compress, compressAside };
    }
  }
}

async function loadZstd(): Promise<(bytes: Uint8Array) => Uint8Array> {
  const { init, compress } = await import("@bokuweb/zstd-wasm");
  await (zstdReady ??= init());
  return (bytes) => compress(bytes, ZSTD_LEVEL);
}

/** What a thread of the pool runs. */
export async function zstdTask(bytes: Uint8Array): Promise<Parcel<Uint8Array>> {
  return { value: (await loadZstd())(bytes) };
}

/** A topic's `compression.type` can make the broker store records with any codec. */
export async function decompress(codec: number, bytes: Buffer): Promise<Buffer> {
  switch (codec) {
    case 0:
      return bytes;
    case GZIP:
      return gunzipSync(bytes);
    case LZ4:
      return (await import("lz4-napi")).decompressFrameSync(bytes);
    case ZSTD: {
      const { buffer, byteOffset, length } = (await import("fzstd")).decompress(bytes);
      return Buffer.from(buffer, byteOffset, length);
    }
    case SNAPPY: {
      const { uncompress } = (await import("snappyjs")).default;
      if (!bytes.subarray(0, SNAPPY_STREAM.length).equals(SNAPPY_STREAM)) return uncompress(bytes);
      const blocks: Buffer[] = [];
      for (let at = SNAPPY_STREAM.length + 8; at < bytes.length; at += 4 + bytes.readInt32BE(at))
        blocks.push(uncompress(bytes.subarray(at + 4, at + 4 + bytes.readInt32BE(at))));
      return Buffer.concat(blocks);
    }
    default:
      throw new RangeError(`a record batch has the unknown codec ${codec}`);
  }
}
