/** The places between a writer's steps, where tests put a fault. Nothing else sets the hook. */
import type { ObjectStore } from "../../../connectors/objects/object-store.js";

export type Seam =
  /** It has read what it starts from. */
  | "captured"
  /** Between two chunks of one dataset, or two removals. */
  | "chunk"
  /** One type's dataset is whole. */
  | "chained"
  | "validated"
  /** It has made the branch, or the branch's table, that it is the first to touch. */
  | "forked"
  /** Only the step that takes effect is left. */
  | "publishing"
  /** It has taken effect, and nothing is promoted yet. */
  | "published"
  /** A promoter has written to a table, and has not recorded that yet. */
  | "link"
  /** A pack is about to be stored. */
  | "packing"
  /** It is stored, and nothing that it replaces is removed yet. */
  | "packed"
  /** Between the removals of two packed commits' own files. */
  | "freed";

export const seams: { hook?: ((seam: Seam, objects: ObjectStore) => Promise<void>) | undefined } = {};
