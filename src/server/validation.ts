import { isUtf8 } from "node:buffer";
import type { FastifySchemaCompiler } from "fastify";
import { type TSchema, Type } from "../../connectors/typebox/typebox.js";
import { badRequest, messageOf, quote } from "../../feed/errors.js";
import { MAX_BODY_BYTES } from "../client/protocol.js";
import { shapeCheck } from "../config/shape-check.js";

const [QUOTE, BACKSLASH, COMMA, BRACKET, BRACE] = [0x22, 0x5c, 0x2c, 0x5b, 0x7b];

/** Fastify's own validator converts freely: it would read a null branch as "", and drop an unknown parameter. */
export const strictValidator: FastifySchemaCompiler<TSchema> = ({ schema, httpPart }) => {
  // Headers are described for the document, and checked where they are used.
  if (httpPart === "headers") return () => true;
  const check = shapeCheck(schema);
  const isQuery = httpPart === "querystring";
  return (given: unknown) => {
    if (Buffer.isBuffer(given)) return true;
    try {
      const value = isQuery ? typedQuery(schema, given) : withoutNulls(given ?? {});
      const mismatch = check(value);
      return mismatch === undefined
        ? { value }
        : { error: badRequest(`in the ${isQuery ? "query" : "body"}, ${mismatch.cause}`) };
    } catch (error) {
      if (error instanceof Error) return { error };
      throw error;
    }
  };
};

/** Clients write an option that is not set as null. */
function withoutNulls(body: unknown): unknown {
  if (typeof body !== "object" || body === null || Array.isArray(body)) return body;
  return Object.fromEntries(Object.entries(body).filter(([, value]) => value !== null));
}

function typedQuery(schema: TSchema, query: unknown): unknown {
  const parameters = new Map(Object.entries(Type.IsObject(schema) ? schema.properties : {}));
  return Object.fromEntries(
    Object.entries(query ?? {}).map(([name, value]: [string, unknown]) => {
      const parameter = parameters.get(name);
      if (parameter === undefined) return [name, value];
      if (Type.IsArray(parameter)) return [name, [value].flat()];
      if (typeof value !== "string") throw badRequest(`the parameter ${quote(name)} may be given once`);
      if (Type.IsBoolean(parameter) && ["true", "false"].includes(value)) return [name, value === "true"];
      if (Type.IsNumber(parameter) && /^-?\d{1,30}(\.\d{1,30})?$/.test(value)) return [name, Number(value)];
      return [name, Type.IsInteger(parameter) && /^-?\d{1,30}$/.test(value) ? Number(value) : value];
    }),
  );
}

/** Fastify's own parser turns bytes that are not UTF-8 into U+FFFD, which would then be stored. */
export function parseBody(body: Buffer): unknown {
  if (!isUtf8(body)) throw badRequest("the body is not valid UTF-8");
  if (body.length > MAX_BODY_BYTES && separators(body) > MAX_BODY_BYTES)
    throw badRequest("the body has too many JSON values; give the records as one string in data, or use /load/ndjson");
  try {
    return body.length === 0 ? {} : JSON.parse(body.toString().replace(/^\uFEFF/, ""));
  } catch (error) {
    throw badRequest(`the body is not valid JSON: ${messageOf(error)}`);
  }
}

/** Outside strings. A large body is one long string; as millions of values it would take seconds and gigabytes to parse. */
function separators(body: Buffer): number {
  let count = 0;
  let inString = false;
  for (let at = 0; at < body.length; at++) {
    const byte = body[at];
    if (byte === QUOTE) inString = !inString;
    else if (inString && byte === BACKSLASH) at++;
    else if (!inString && (byte === COMMA || byte === BRACKET || byte === BRACE)) count++;
  }
  return count;
}
