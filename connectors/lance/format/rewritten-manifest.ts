/** A version's manifest, written again for another folder than its own. */
import { FIELD, KEY_MARK } from "./columns.js";
import { DATA_FILE, DELETION_FILE, FRAGMENT } from "./fragments.js";
import { INDEX, INDEX_SECTION } from "./indexes.js";
import { BASE_PATH, FOOTER_BYTES, MANIFEST, type Manifest } from "./manifest.js";
import { delimitedField, type Message, numberField } from "./message.js";

const BASE_PATHS_FLAG = 1n << 4n;
const { auxiliaryData, indexSection, readerFlags, branch, oldInlineTransaction, inlineTransaction } = MANIFEST;
const NOT_COPIED = [auxiliaryData, indexSection, readerFlags, branch, oldInlineTransaction, inlineTransaction];

/** For a folder that holds all of the version's files itself, and no index. */
export function standalone(manifest: Manifest): Buffer {
  const message = manifest.wholeMessage;
  const fragments = withFiles((file, base) => file.edited([base]));
  return fileOf(manifest, [
    message.edited([...NOT_COPIED, MANIFEST.basePaths], { [MANIFEST.fragments]: fragments }),
    numberField(readerFlags, Number(message.bigint(readerFlags) & ~BASE_PATHS_FLAG)),
  ]);
}

/**
 * For a folder that holds nothing else. It names the files where they are, under `rootUrl`, calls each column by its
 * `queryName`, and declares no primary key.
 */
export function standIn(manifest: Manifest, rootUrl: string, withIndexes: boolean): Buffer {
  const { wholeMessage: message, columns } = manifest;
  const rootId = 1 + Math.max(0, ...message.messages(MANIFEST.basePaths).map((base) => base.number(BASE_PATH.id)));
  const underRoot = (file: Message, base: number): Buffer =>
    file.has(base) ? file.edited([]) : Buffer.concat([file.edited([]), numberField(base, rootId)]);
  const names = new Map(columns.map(({ id, queryName }) => [id, Buffer.from(queryName)]));
  const plainField = (field: Message): Buffer => {
    const name = names.get(field.number(FIELD.id)) ?? field.bytes(FIELD.name);
    const metadata = field.messages(FIELD.metadata).filter((entry) => !entry.text(1).startsWith(KEY_MARK));
    return Buffer.concat([
      field.edited([FIELD.name, FIELD.metadata, FIELD.primaryKey, FIELD.keyPosition]),
      delimitedField(FIELD.name, name),
      ...metadata.map((entry) => delimitedField(FIELD.metadata, entry.edited([]))),
    ]);
  };
  const parts = [
    message.edited(NOT_COPIED, { [MANIFEST.fields]: plainField, [MANIFEST.fragments]: withFiles(underRoot) }),
    numberField(readerFlags, Number(message.bigint(readerFlags) | BASE_PATHS_FLAG)),
    delimitedField(
      MANIFEST.basePaths,
      numberField(BASE_PATH.id, rootId),
      numberField(BASE_PATH.isDatasetRoot, 1),
      delimitedField(BASE_PATH.path, Buffer.from(rootUrl)),
    ),
  ];
  if (!withIndexes) return fileOf(manifest, parts);
  const indexes = manifest.indexSection.edited([], {
    [INDEX_SECTION.indexes]: (index) => underRoot(index, INDEX.base),
  });
  return fileOf(manifest, [...parts, numberField(indexSection, manifest.messageStart)], withLength(indexes));
}

/** Edits a fragment's data files and its deletion file. `base` is the number of the field that names a file's base path. */
function withFiles(edit: (file: Message, base: number) => Buffer): (fragment: Message) => Buffer {
  return (fragment) =>
    fragment.edited([], {
      [FRAGMENT.files]: (file) => edit(file, DATA_FILE.base),
      [FRAGMENT.deletions]: (file) => edit(file, DELETION_FILE.base),
    });
}

/** What lay before the message stays, since the oldest format keeps dictionaries there. A new `section` follows it. */
function fileOf({ file, messageStart }: Manifest, message: readonly Buffer[], section: Buffer = Buffer.of()): Buffer {
  const footer = Buffer.from(file.subarray(-FOOTER_BYTES));
  footer.writeBigUInt64LE(BigInt(messageStart + section.length));
  return Buffer.concat([file.subarray(0, messageStart), section, withLength(Buffer.concat(message)), footer]);
}

function withLength(bytes: Buffer): Buffer {
  const length = Buffer.alloc(4);
  length.writeUInt32LE(bytes.length);
  return Buffer.concat([length, bytes]);
}
