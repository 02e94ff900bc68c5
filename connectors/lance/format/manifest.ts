/** One version of a dataset. Field numbers are those of Lance's `table.proto`. */
import { hash } from "node:crypto";
import { decoding, expect } from "../../../feed/malformed.js";
import { type LanceColumn, readColumns } from "./columns.js";
import { type FragmentList, FragmentReader } from "./fragment-list.js";
import { type Fragment, hasOnly } from "./fragments.js";
import { type IndexEntry, readIndexes } from "./indexes.js";
import { Message, type Repeated } from "./message.js";

export const MANIFEST = {
  fields: 1,
  fragments: 2,
  version: 3,
  auxiliaryData: 4,
  indexSection: 6,
  time: 7,
  readerFlags: 9,
  transactionFile: 12,
  writer: 13,
  basePaths: 18,
  branch: 20,
  oldInlineTransaction: 21,
  inlineTransaction: 23,
};
/** Metadata, configuration, the writer's flags and the counters of ids. */
const HARMLESS_FIELDS = [5, 8, 10, 11, 14, 15, 16, 19, 24];
export const BASE_PATH = { id: 1, isDatasetRoot: 3, path: 4 };

/** Deletion files, stable row ids, v2 files, configuration, base paths, no transaction files; then those about indexes and file versions. */
const KNOWN_FLAGS = [0, 1, 2, 3, 4, 5, 7, 8, 9, 13].reduce((flags, bit) => flags | (1n << BigInt(bit)), 0n);
export const FOOTER_BYTES = 16;

export interface BasePath {
  readonly path: string;
  readonly isDatasetRoot: boolean;
}

export class Manifest {
  readonly version: number;
  /** Microseconds since 1970 UTC. */
  readonly time: number;
  /** Differs between two tables' versions of one number. Stored cursors depend on how it is made. */
  readonly fingerprint: string;
  readonly columns: readonly LanceColumn[];
  readonly transactionFile: string;
  /** Without the fragments. */
  readonly message: Message;
  private readonly encoded: Buffer;
  private readonly encodedFragments: Repeated = { field: MANIFEST.fragments, starts: [], ends: [] };
  private decodedFragments: FragmentList | undefined;
  private foundOpaque: boolean | undefined;

  /** This and every accessor throw `Malformed`. The manifests of one table are read sooner with one `fragmentReader`. */
  static read(file: Buffer, fragmentReader = new FragmentReader()): Manifest {
    return decoding("a manifest", () => new Manifest(file, fragmentReader));
  }

  private constructor(
    readonly file: Buffer,
    private readonly fragmentReader: FragmentReader,
  ) {
    expect(
      file.length > FOOTER_BYTES && file.toString("latin1", file.length - 4) === "LANC",
      "a manifest has no footer",
    );
    const start = this.messageStart;
    const encoded = (this.encoded = sized(file, start));
    expect(start + 4 + encoded.length === file.length - FOOTER_BYTES, "a manifest has the wrong length");
    this.message = new Message(encoded, 0, encoded.length, this.encodedFragments);
    this.version = this.message.number(MANIFEST.version);
    this.transactionFile = this.message.text(MANIFEST.transactionFile);
    const stamp = this.message.message(MANIFEST.time);
    const [seconds, nanoseconds] = [stamp.number(1), stamp.number(2)];
    this.time = seconds * 1e6 + Math.floor(nanoseconds / 1000);
    expect(Number.isSafeInteger(this.time), "a manifest's time is out of range");
    this.fingerprint = hash("sha256", `${this.transactionFile} ${seconds} ${nanoseconds}`).slice(0, 12);
    this.columns = sharedColumns(this.message);
  }

  get bytes(): number {
    return this.file.length;
  }

  get wholeMessage(): Message {
    return new Message(this.encoded);
  }

  /** In the order of a scan. */
  get fragments(): readonly Fragment[] {
    return this.fragmentList.fragments;
  }

  get liveRows(): number {
    return this.fragmentList.liveRows;
  }

  private get fragmentList(): FragmentList {
    const { fragmentReader, encoded, encodedFragments } = this;
    return (this.decodedFragments ??= decoding("a manifest", () => fragmentReader.read(encoded, encodedFragments)));
  }

  /** Its fragments, as far as they are read here, may not tell all about its rows. */
  get opaque(): boolean {
    const { message, fragmentList } = this;
    return (this.foundOpaque ??=
      !hasOnly(message, MANIFEST, HARMLESS_FIELDS) ||
      // Writers from before this field miscounted rows.
      !message.has(MANIFEST.writer) ||
      (message.bigint(MANIFEST.readerFlags) & ~KNOWN_FLAGS) !== 0n ||
      fragmentList.opaque);
  }

  /**
   * Whether its writer's compactions can be taken at their word. Lance before 0.21 moved nulls to other rows when it
   * compacted, and before 11 it lost blobs that followed a null or empty one.
   */
  get compactsFaithfully(): boolean {
    const writer = decoding("a manifest", () => this.message.message(MANIFEST.writer).text(2));
    const [major = 0, minor = 0] = writer.split(".").map(Number);
    return this.columns.some(({ blob }) => blob !== undefined) ? major >= 11 : major > 0 || minor >= 21;
  }

  get inlineTransaction(): Buffer | undefined {
    const field = [MANIFEST.inlineTransaction, MANIFEST.oldInlineTransaction].find((known) => this.message.has(known));
    return field === undefined
      ? undefined
      : decoding("a transaction", () => sized(this.file, this.message.number(field)));
  }

  /** The indexes on any of these fields. */
  indexesOn(fieldIds: readonly number[]): IndexEntry[] {
    return decoding("a list of indexes", () => readIndexes(this.indexSection, fieldIds));
  }

  get indexSection(): Message {
    const { file, message } = this;
    return new Message(
      message.has(MANIFEST.indexSection) ? sized(file, message.number(MANIFEST.indexSection)) : undefined,
    );
  }

  /** Where two manifests agree in this, a fragment that both have names the same files in both. */
  get basePathsText(): string {
    return decoding("a manifest", () => JSON.stringify(this.message.encodings(MANIFEST.basePaths)));
  }

  basePath(id: number): BasePath {
    return decoding("a manifest", () => {
      const base = this.message.messages(MANIFEST.basePaths).find((entry) => entry.number(BASE_PATH.id) === id);
      expect(base !== undefined, "a file names an unknown base path");
      return { path: base.text(BASE_PATH.path), isDatasetRoot: base.number(BASE_PATH.isDatasetRoot) !== 0 };
    });
  }

  /** Where the message starts in the file. Before it lie the sections that it names by their positions. */
  get messageStart(): number {
    return Number(this.file.readBigUInt64LE(this.file.length - FOOTER_BYTES));
  }
}

/** Successive versions nearly always have one schema. */
let latestSchema: { encodings: readonly string[]; columns: readonly LanceColumn[] } = { encodings: [], columns: [] };

function sharedColumns(manifest: Message): readonly LanceColumn[] {
  const encodings = manifest.encodings(MANIFEST.fields);
  const known = latestSchema.encodings;
  if (encodings.length !== known.length || encodings.some((encoding, index) => encoding !== known[index]))
    latestSchema = { encodings, columns: readColumns(manifest.messages(MANIFEST.fields)) };
  return latestSchema.columns;
}

/** The bytes that follow a 32-bit length. */
function sized(file: Buffer, start: number): Buffer {
  const end = start + 4 + file.readUInt32LE(start);
  expect(end <= file.length, "a section runs past the end of its manifest");
  return file.subarray(start + 4, end);
}
