/** The way to Lance's own library: loading it, and connecting so that none of its errors gets out untranslated. */
import type * as Lance from "@lancedb/lancedb";
import type * as Arrow from "apache-arrow";
import { asNoSpace } from "../objects/no-space.js";
import { isS3 } from "../objects/s3-address.js";
import { forgetCredentials } from "../objects/s3-client.js";
import { LanceFailure, lanceFailure } from "./lance-failure.js";
import { loadPackage } from "./packages.js";
import { s3Options } from "./s3-options.js";

export { isMissingFile, LanceFailure } from "./lance-failure.js";

/** Lance's defaults are several gigabytes. */
const INDEX_CACHE_BYTES = 64n << 20n;
const METADATA_CACHE_BYTES = 32n << 20n;

/** It loads on first use, as Arrow does: they take a tenth of a second, and a poll of small commits needs neither. */
export function lance(): typeof Lance {
  // Lance would print its own warnings to standard error, in the middle of our log.
  process.env.LANCEDB_LOG ??= "off";
  return loadPackage("@lancedb/lancedb") as typeof Lance;
}

/** Every call on a handle needs it, and `require` searches for the package each time. */
let loadedArrow: typeof Arrow | undefined;

export function arrow(): typeof Arrow {
  return (loadedArrow ??= loadPackage("apache-arrow") as typeof Arrow);
}

/**
 * Every call on the connection, and on each table, query or stream that comes from it, fails with a `LanceFailure`.
 * On S3 they all keep the credentials of this moment, so whatever outlasts one call belongs in `OpenTables`.
 * `dataPlace` is where the tables' manifests point, if that is another store.
 */
export async function connectTo(absolutePath: string, dataPlace = absolutePath): Promise<Lance.Connection> {
  const storageOptions = await storageOptionsOf(dataPlace);
  const { connect, Session } = lance();
  const session = new Session(INDEX_CACHE_BYTES, METADATA_CACHE_BYTES);
  // Tables are opened by their folders. Otherwise Lance would first list `__manifest`, which a reader may not be allowed to.
  const namespaceClientProperties = { manifest_enabled: "false" };
  return guarded(connect(absolutePath, { session, storageOptions, namespaceClientProperties }), absolutePath);
}

export async function storageOptionsOf(absolutePath: string): Promise<Record<string, string>> {
  return isS3(absolutePath) ? s3Options(absolutePath) : {};
}

/** The same value, with the errors of a promise or of a handle's methods translated. Data is returned as it is. */
function guarded<T>(value: T, folder: string): T;
function guarded(value: unknown, folder: string): unknown {
  if (value instanceof Promise)
    return value.then(
      (result: unknown) => guarded(result, folder),
      (error: unknown) => fail(error, folder),
    );
  if (!isHandle(value)) return value;
  return new Proxy(value, {
    get(handle, name) {
      const member: unknown = Reflect.get(handle, name);
      if (typeof member !== "function") return guarded(member, folder);
      return (...parameters: unknown[]) => {
        try {
          // On the handle itself: a native method refuses a proxy as its `this`.
          return guarded<unknown>(Reflect.apply(member, handle, parameters), folder);
        } catch (error) {
          return fail(error, folder);
        }
      };
    },
  });
}

function isHandle(value: unknown): value is object {
  if (typeof value !== "object" || value === null || Array.isArray(value) || ArrayBuffer.isView(value)) return false;
  const { Schema, Table } = arrow();
  const isData = [Date, Map, Schema, Table].some((type) => value instanceof type);
  return !isData && Object.getPrototypeOf(value) !== Object.prototype;
}

function fail(error: unknown, folder: string): never {
  const failure = lanceFailure(error);
  if (failure instanceof LanceFailure && failure.refusedCredentials) forgetCredentials();
  throw asNoSpace(failure, folder);
}
