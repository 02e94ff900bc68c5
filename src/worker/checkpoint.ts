import type { TypeCounts } from "../../feed/changes/counts.js";
import { GraphfeedError } from "../../feed/errors.js";
import { isOwnToken, tokenPoints } from "../../feed/paging/token.js";
import { membersOf } from "../../feed/values/json-reader.js";

/** Only a snapshot with `types` or `resync` needs format 2. Any other checkpoint is written as format 1. */
const FORMAT = 2;

/** How far a sink has got. `counts` is what it has sent of a snapshot or a commit that it stopped inside. */
export type Checkpoint = {
  /** For a remote source: the last commit that is delivered in full, or the one that a snapshot is of. */
  readonly commit?: string | undefined;
  /** For a sink that can be read back: the `type` of its filter, so that an added one can be told. */
  readonly filter_types?: readonly string[] | undefined;
} & (
  | {
      readonly phase: "snapshot";
      readonly snapshot: string;
      readonly page_token?: string;
      readonly counts?: readonly TypeCounts[];
      /** For a remote source: the cursor that the sink had before, which keeps renamed properties excluded. */
      readonly replaces?: string | undefined;
      /** Only these types are read. The others stand at the same commit already. */
      readonly types?: readonly string[] | undefined;
      /** The names that those had, as `<kind>:<name>`, under which nothing may remain. */
      readonly formers?: readonly string[] | undefined;
      /**
       * The topics are read back and corrected: `after` the rows, `instead` of them, only for the keys that they have `held`,
       * or only for those that are `gone`, which is what follows the rows.
       */
      readonly resync?: "after" | "instead" | "held" | "gone" | undefined;
    }
  | { readonly phase: "stream"; readonly cursor: string }
  | { readonly phase: "commit"; readonly page_token: string; readonly counts: readonly TypeCounts[] }
);

export type SnapshotCheckpoint = Checkpoint & { readonly phase: "snapshot" };

const REQUIRED = new Map([
  ["snapshot", "snapshot"],
  ["stream", "cursor"],
  ["commit", "page_token"],
]);

export function writeCheckpoint(checkpoint: Checkpoint): string {
  const isNewer = checkpoint.phase === "snapshot" && (checkpoint.types ?? checkpoint.resync) !== undefined;
  return JSON.stringify(Object.assign({ format: 1 }, checkpoint, { format: isNewer ? FORMAT : 1 }));
}

/** A damaged checkpoint is an error. It never means "start again" or "start now". */
export function readCheckpoint(text: string): Checkpoint {
  const fields = membersOf(text);
  const format = fields.get("format");
  if (typeof format === "number" && format > FORMAT) {
    throw new GraphfeedError(
      "conflict",
      `the checkpoint has format ${format}, from a newer graphfeed; this one reads format ${FORMAT}`,
    );
  }
  const required = REQUIRED.get(String(fields.get("phase")));
  if ((format !== 1 && format !== FORMAT) || required === undefined || typeof fields.get(required) !== "string")
    throw damaged();
  if (fields.has("page_token") && !Array.isArray(fields.get("counts"))) throw damaged();
  return JSON.parse(text) as Checkpoint;
}

/** The commit after which a stored checkpoint stands. Undefined inside a commit or a snapshot. */
export function commitOfCheckpoint(text: string): string | undefined {
  const { cursor, commit } = Object.fromEntries(membersOf(text));
  if (typeof cursor !== "string") return undefined;
  return typeof commit === "string" ? commit : isOwnToken(cursor) ? tokenPoints(cursor).at.id : undefined;
}

function damaged(): GraphfeedError {
  return new GraphfeedError(
    "conflict",
    "the checkpoint is damaged. Restore the last good one, or choose a position with graphfeed sink reset",
    { reason: "damaged_checkpoint" },
  );
}
