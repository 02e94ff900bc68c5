import { readFileSync } from "node:fs";
import { createSecureContext } from "node:tls";
import { badRequest, messageOf } from "../../feed/errors.js";
import { fileError } from "../objects/file-error.js";
import type { Security } from "./security.js";
import type { KafkaSettings } from "./settings.js";

export const PEM_KEYS = ["ca", "cert", "key"] as const;

/** A certificate or key is given as a file's path, or as its own text. */
export function isPem(given: string): boolean {
  return given.includes("-----BEGIN");
}

export function readTls(ssl: KafkaSettings["ssl"]): Security["tls"] {
  if (typeof ssl !== "object") return ssl === true ? {} : undefined;
  const [ca, cert, key] = PEM_KEYS.map((name) => (ssl[name] === undefined ? undefined : pemOf(name, ssl[name])));
  try {
    const secureContext = createSecureContext({ ca, cert, key, passphrase: ssl.passphrase });
    return { secureContext, servername: ssl.servername, rejectUnauthorized: ssl.verify !== false };
  } catch (error) {
    throw badRequest(`kafka.ssl's cert, key and passphrase cannot be used together: ${messageOf(error)}`);
  }
}

function pemOf(name: string, given: string): string {
  if (isPem(given)) return given;
  let bytes: Buffer;
  try {
    bytes = readFileSync(given);
  } catch (error) {
    // A key that was pasted without its first line is no path, and must not be repeated as one.
    throw fileError(`read kafka.ssl.${name}`, name === "key" ? "(its path is not shown)" : given, error);
  }
  // PEM is ASCII, so this undoes a BOM, CRLF and UTF-16 alike.
  const text = bytes.toString("latin1").replace(/[^\n -~]/g, "");
  if (!isPem(text))
    throw badRequest(`kafka.ssl.${name}, ${given}, is not in PEM form; convert it with openssl or keytool`);
  return text;
}
