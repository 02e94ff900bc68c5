/** Tells damage to a dataset from the other reasons why a read of it goes wrong. */
import { Suspect } from "../../../connectors/lance/dataset-files.js";
import { LanceFailure } from "../../../connectors/lance/lance-failure.js";
import type { ObjectStore } from "../../../connectors/objects/object-store.js";
import { isTransient } from "../../../connectors/objects/transient.js";
import { GraphfeedError } from "../../../feed/errors.js";
import { Unretained } from "../../../feed/source.js";
import { damagedStore } from "./frame.js";
import { MISSING, type VerifiedFiles } from "./verified-files.js";

/** A file of a segment is gone, as after a cleanup. That is a gap to a reader, and damage to a writer, which reads only a head. */
export class SegmentGone extends Unretained {
  constructor(readonly file: string) {
    super(`${file} is gone`);
  }
}

export function recordKey(dataset: string): string {
  return `data/${dataset}.windows`;
}

export function folderKey(dataset: string): string {
  return `data/${dataset}.lance`;
}

/**
 * Runs a read of a dataset. If it suspects files, they are compared whole with the record, and only a difference that
 * stays is damage. If they are sound, the read is tried once more.
 */
export async function diagnosed<T>(
  objects: ObjectStore,
  dataset: string,
  files: VerifiedFiles,
  read: () => Promise<T>,
): Promise<T> {
  // Cleanup removes the record before the files.
  const damage = async (problem: string, key: string): Promise<Error> =>
    (await objects.read(recordKey(dataset))) === undefined
      ? new SegmentGone(recordKey(dataset))
      : damagedStore(problem, key);

  for (let earlier: Suspect | undefined; ;) {
    try {
      return await read();
    } catch (error) {
      if (!(error instanceof Suspect)) throwUnexplained(error);
      files.forget();
      const [fault] = await files.faults(error.files).catch(throwUnexplained);
      if (fault !== undefined) {
        const [key, problem] = [`${folderKey(dataset)}/${fault[0]}`, fault[1]];
        throw problem === MISSING ? new SegmentGone(key) : await damage(`a file of a segment ${problem}`, key);
      }
      if (earlier !== undefined) {
        const finding = findingOf(error, files);
        if (finding === undefined || finding !== findingOf(earlier, files)) throwUnexplained(error);
        throw await damage(`a segment is not as it was written: ${finding}`, folderKey(dataset));
      }
      earlier = error;
    }
  }
}

/** Where no checksum vouches for the files, Lance's word is all there is. */
function findingOf({ finding, cause }: Suspect, { hasChecksums }: VerifiedFiles): string | undefined {
  return !hasChecksums && cause instanceof LanceFailure && cause.kind === "damaged" ? cause.problem : finding;
}

/** For a failure that is not known to be damage. */
export function throwUnexplained(error: unknown): never {
  const cause = error instanceof Suspect ? error.cause : error;
  const misread = cause instanceof LanceFailure && ["damaged", "missing_file"].includes(cause.kind);
  if (cause instanceof Error && !misread && (cause instanceof GraphfeedError || !isTransient(cause))) throw cause;
  throw new GraphfeedError(
    "service_unavailable",
    "the graph's data cannot be read just now",
    { reason: "storage_unavailable", remedy: { action: "retry" } },
    { cause: cause === undefined || misread ? "a file was read differently each time" : cause },
  );
}
