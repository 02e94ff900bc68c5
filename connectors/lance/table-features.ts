/** Names what a version uses that the Lance in graphfeed lacks. Lance decides whether it can read a version; this says why not. */
import { MANIFEST, type Manifest } from "./format/manifest.js";
import { LanceFailure } from "./library.js";

/** By their bits in a manifest's flags for readers. */
const SUPPORTED_FLAGS = [0, 1, 2, 3, 4, 5, 7, 8];
const FEATURES = new Map([
  [6, "data overlay files"],
  [11, "row ids in data files"],
  [12, "a fragment tree"],
  [19, "inline deletions"],
]);
const NEWEST_FILE_FORMAT = { major: 2, minor: 2 };

/** Whether Lance got the bytes and could make nothing of them, as far as its error tells. */
export function failsToDecode(error: unknown): error is LanceFailure {
  return error instanceof LanceFailure && ["unsupported", "damaged", "unknown"].includes(error.kind);
}

export function newerFlags({ message }: Manifest): string[] {
  const flags = message.bigint(MANIFEST.readerFlags);
  return Array.from({ length: 64 }, (_, bit) => bit)
    .filter((bit) => ((flags >> BigInt(bit)) & 1n) === 1n && !SUPPORTED_FLAGS.includes(bit))
    .map((bit) => FEATURES.get(bit) ?? `the feature flag ${1n << BigInt(bit)}`);
}

/** The features that explain a failure to read this version. */
export function newerFeatures(manifest: Manifest, error: unknown): string[] {
  if (!failsToDecode(error)) return [];
  const formats = manifest.fragments
    .flatMap(({ files }) => files.map(({ format }) => format))
    .filter(({ major, minor }) => (major - NEWEST_FILE_FORMAT.major || minor - NEWEST_FILE_FORMAT.minor) > 0)
    .map(({ major, minor }) => `file format ${major}.${minor}`);
  return [...(error.kind === "unsupported" ? newerFlags(manifest) : []), ...new Set(formats)];
}
