/** The way to Lance's own library: loading it, connecting, and telling what its errors mean. */
import { createRequire } from "node:module";
import type * as Lance from "@lancedb/lancedb";
import type * as Arrow from "apache-arrow";
import { messageOf } from "../../feed/errors.js";
import { isS3, s3Settings } from "../objects/s3-address.js";
import { isTransient } from "../objects/transient.js";

/** Lance's defaults are several gigabytes. */
const INDEX_CACHE_BYTES = 64n << 20n;
const METADATA_CACHE_BYTES = 32n << 20n;

// Both load on first use: they take a third of a second, and a poll of small commits needs neither. Lance requires
// Arrow's CommonJS build, so an `import` of Arrow would load a second copy with classes of its own.
const require = createRequire(import.meta.url);

export function lance(): typeof Lance {
  return require("@lancedb/lancedb") as typeof Lance;
}

export function arrow(): typeof Arrow {
  return require("apache-arrow") as typeof Arrow;
}

export function connectTo(absolutePath: string): Promise<Lance.Connection> {
  const { connect, Session } = lance();
  const { endpoint, region } = isS3(absolutePath) ? s3Settings() : {};
  const storageOptions = {
    ...(region !== undefined && { aws_region: region }),
    ...(endpoint !== undefined && { aws_endpoint: endpoint, allow_http: String(endpoint.startsWith("http:")) }),
  };
  return connect(absolutePath, { session: new Session(INDEX_CACHE_BYTES, METADATA_CACHE_BYTES), storageOptions });
}

/** Lance's errors have no codes. A denied or timed-out read must not match. */
export function isMissingFile(error: unknown): boolean {
  return !isTransient(error) && /\bNot found: |\bwas not found\b|No such file or directory/.test(messageOf(error));
}
