/**
 * How the store's own objects are written: the line `graphfeed <format> <CRC-32 of the rest> <CRC-32 of the key>`, a
 * line of JSON, then any binary payload. Older objects lack the last word.
 * Both lines are padded so that the payload starts on a multiple of four bytes.
 */
import { crc32 } from "node:zlib";
import type { ObjectStore } from "../../../connectors/objects/object-store.js";
import { GraphfeedError } from "../../../feed/errors.js";

/** The format of every object that needs no later one. */
export const FORMAT = 1;
/** The format of a graph that may have packs, and of a pack. */
export const PACKED_FORMAT = 2;
export const MARKER = "graph.json";
const LF = 0x0a;
const READ_ATTEMPTS = 3;

export interface Frame<T> {
  readonly header: T;
  readonly payload: Buffer;
}

/** For a kind of object with fields that an earlier release would misread. Each object has the lowest format that fits it. */
export interface Formats<T> {
  readonly newest: number;
  of(header: T): number;
}

/** One kind of object. The checksum is what vouches for the header's type. */
export class Frames<T extends object> {
  constructor(
    private readonly objects: ObjectStore,
    private readonly what: string,
    private readonly formats: Formats<T> = { newest: FORMAT, of: () => FORMAT },
    /** Where a header says that it belongs, for objects that lack the checksum of their key. */
    private readonly keyOf?: (header: T) => string,
  ) {}

  create(key: string, header: T, payload: Uint8Array = new Uint8Array()): Promise<boolean> {
    return this.objects.create(key, framed(key, this.formats.of(header), header, payload));
  }

  replace(key: string, header: T, payload: Uint8Array): Promise<void> {
    return this.objects.overwrite(key, framed(key, this.formats.of(header), header, payload), true);
  }

  read(key: string): Promise<Frame<T> | undefined> {
    return this.readWith(() => this.objects.read(key), key);
  }

  /** For a frame that is a part of the object `key`, `name` is what it was framed under. */
  async readWith(
    read: (isRepeat: boolean) => Promise<Buffer | undefined>,
    key: string,
    name = key,
  ): Promise<Frame<T> | undefined> {
    // Bytes can be spoiled on their way, so only those that come twice are taken for what is stored.
    let refused: Buffer | undefined;
    for (let attempt = 0; attempt < READ_ATTEMPTS; attempt++) {
      const bytes = await read(attempt > 0);
      try {
        return bytes && this.parse(key, name, bytes);
      } catch (error) {
        if (bytes !== undefined && refused?.equals(bytes) === true) throw error;
        refused = bytes;
      }
    }
    throw new GraphfeedError("service_unavailable", `${this.what} was read differently each time`, {
      reason: "storage_unavailable",
      remedy: { action: "retry" },
    });
  }

  /** For an object that another one names, and that is never removed. */
  async require(key: string): Promise<Frame<T>> {
    const frame = await this.read(key);
    if (frame === undefined) throw damagedStore(`${this.what} is missing`, key);
    return frame;
  }

  private parse(key: string, name: string, bytes: Buffer): Frame<T> {
    const rest = bytes.subarray(bytes.indexOf(LF) + 1);
    const first = /^graphfeed (\d+) (\w*)(?: (\w+))?/.exec(bytes.toString("latin1", 0, 40));
    const format = Number(first?.[1]);
    if (format > this.formats.newest) throw newerFormat(format, this.formats.newest);
    const damaged = (): Damaged => damagedStore(`${this.what} fails its checksum`, key);
    if (parseInt(first?.[2] ?? "", 16) !== crc32(rest)) throw damaged();
    if (first?.[3] !== undefined && parseInt(first[3], 16) !== crc32(name)) throw this.misplaced(key);
    const headerEnd = rest.indexOf(LF);
    const header = JSON.parse(rest.toString("utf8", 0, headerEnd)) as T;
    // The checksum does not cover the format. One that is higher than the known fields need stands for unknown ones.
    const needed = this.formats.of(header);
    if (format !== needed) throw format > needed ? newerFormat(format, needed) : damaged();
    if (first?.[3] === undefined && (this.keyOf?.(header) ?? key) !== key) throw this.misplaced(key);
    return { header, payload: rest.subarray(headerEnd + 1) };
  }

  private misplaced(key: string): Damaged {
    return damagedStore(`${this.what} belongs under another name`, key);
  }
}

export function framed(key: string, format: number, header: object, payload: Uint8Array): Buffer {
  const rest = Buffer.concat([paddedLine(JSON.stringify(header)), payload]);
  return Buffer.concat([paddedLine(`graphfeed ${format} ${hex(crc32(rest))} ${hex(crc32(key))}`), rest]);
}

function hex(checksum: number): string {
  return checksum.toString(16).padStart(8, "0");
}

function paddedLine(text: string): Buffer {
  return Buffer.from(`${text}${" ".repeat(3 - (Buffer.byteLength(text) % 4))}\n`);
}

export function newerFormat(format: number, newest = FORMAT): GraphfeedError {
  return new GraphfeedError(
    "internal",
    `this graph has format ${format}, from a newer graphfeed; this one reads format ${newest}. Upgrade graphfeed`,
    { reason: "newer_format", remedy: { action: "upgrade" } },
  );
}

/** The file's name goes in the cause, which reaches logs and the command line but no HTTP answer. */
export class Damaged extends GraphfeedError {
  constructor(
    readonly problem: string,
    readonly file: string,
  ) {
    super(
      "internal",
      `the graph is damaged: ${problem}. Restore it from a backup`,
      { reason: "damaged", remedy: { action: "restore" } },
      { cause: new Error(file) },
    );
  }
}

export function damagedStore(problem: string, file: string): Damaged {
  return new Damaged(problem, file);
}
