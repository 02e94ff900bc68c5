/** Files that are not text, known by their first bytes, so that a refusal can name them. */

/** Enough for every signature. Tar's is the last. */
export const SIGNATURE_BYTES = 265;

/** A file's magic, or a stream's first word. Before Arrow 0.15 a stream began with its schema's size and a small offset. */
const ARROW = /^(4152524f57310000|ffffffff|.[4c]....00(0[48c]|1[04])000000)/;
/** The magic, and the first byte of a page or of a footer. */
const PARQUET = /^504152(31|45)15/;
const AS_CSV = "save the sheet as CSV UTF-8";
const UNPACK = "unpack it first";

const KINDS: readonly (readonly [kind: string, hex: RegExp, advice: string])[] = [
  ["compressed with gzip", /^1f8b/, UNPACK],
  ["Arrow", ARROW, "load it with graphfeed load --type <name>"],
  ["a zip archive or a workbook (xlsx, ods, numbers)", /^504b0(304|506)/, `${AS_CSV}, or unpack the archive`],
  ["an Excel workbook (xls)", /^d0cf11e0/, AS_CSV],
  ["Parquet", PARQUET, "load it with graphfeed load --type <name>"],
  ["Feather of version 1", /^4645413100/, "write it again as version 2"],
  ["Avro", /^4f626a01/, "write it as Arrow or CSV"],
  ["an SQLite database", /^53514c69746520666f726d6174203300/, "export the table with sqlite3 -csv -header"],
  ["compressed with zstd", /^28b52ffd/, `${UNPACK}, as with zstd -dc`],
  ["compressed with bzip2", /^425a683[1-9]314159265359/, `${UNPACK}, as with bzip2 -dc`],
  ["compressed with xz", /^fd377a585a00/, `${UNPACK}, as with xz -dc`],
  ["compressed with lz4", /^04224d18/, `${UNPACK}, as with lz4 -dc`],
  ["a 7z archive", /^377abcaf271c/, UNPACK],
  ["a tar archive", /^.{514}7573746172(00|202000)/, UNPACK],
  ["a PDF document", /^255044462d3[12]2e/, "save it as plain text"],
  ["rich text (RTF)", /^7b5c72746631/, "save it as plain text"],
  ["UTF-32 or not text", /^(0000|fffe0000|..000000)/, "save it as UTF-8"],
];

/** What the file is and the way on, or undefined if it may be text. */
export function notText(start: Buffer): string | undefined {
  const hex = start.toString("hex", 0, SIGNATURE_BYTES);
  const found = KINDS.find(([, signature]) => signature.test(hex));
  return found && `the file is ${found[0]}; ${found[2]}`;
}

export function isArrow(start: Buffer): boolean {
  return ARROW.test(start.toString("hex", 0, 8));
}

export function isParquet(start: Buffer): boolean {
  return PARQUET.test(start.toString("hex", 0, 8));
}
