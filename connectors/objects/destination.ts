/** The folder or S3 prefix that a sink writes files to. */
import { join } from "node:path";
import { requireCreatable } from "./durable-files.js";
import { fileError } from "./file-error.js";
import { LocalStore } from "./local-store.js";
import type { ObjectStore } from "./object-store.js";
import { isS3 } from "./s3-address.js";
import { S3Store } from "./s3-store.js";

/** Holds the checkpoints of the sinks that write there. Readers of Parquet and Lance pass over a name like this. */
export const OWN_FOLDER = "_graphfeed";

export interface MovingStore extends ObjectStore {
  /** Gives an object another key, under which it appears whole. One that is absent counts as moved. */
  move(from: string, to: string): Promise<void>;
}

export function storeAt(place: string): MovingStore {
  return isS3(place) ? new S3Store(place) : new LocalStore(place);
}

/** It writes nothing. A bucket's rights show only when they are used. */
export async function requireWritable(place: string): Promise<void> {
  if (isS3(place)) return;
  await requireCreatable(join(place, OWN_FOLDER)).catch((error: unknown) =>
    Promise.reject(fileError("write to", place, error)),
  );
}
