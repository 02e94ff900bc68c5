import { badRequest, listed, quote } from "../../../feed/errors.js";
import { didYouMean } from "../../../feed/suggest.js";
import { type Json, JsonNumber, type JsonObject, writeJson } from "../../../feed/values/json-reader.js";
import type { Value } from "../../../feed/values/value-type.js";
import type { PropertyType } from "../schema/definition.js";
import { schemaError } from "../../../feed/gq/place.js";
import { BadValue, valueReader } from "../write/value-input.js";
import type { Declaration, Operand } from "./syntax.js";

/** A short query can name a long parameter many times, and each use is a copy. */
const MAX_REPEATED = 32 << 20;

/** What a query's operands stand for. A parameter is only ever a value, never text of the query. */
export class Bindings {
  private readonly now = new Date().toISOString();

  private readonly values = new Map<string, Json>();

  constructor({ name, params, uses }: Declaration, given: JsonObject) {
    const unknown = [...given.keys()].find((key) => !params.has(key));
    if (unknown !== undefined)
      throw badRequest(
        `query ${name} has no parameter ${quote(unknown)}${didYouMean(unknown, params.keys())}; it has ${listed([...params.keys()])}`,
      );
    for (const [param, { type, nullable }] of params) {
      const json = withIntegers(given.get(param) ?? null, type);
      if (json === null && !nullable) throw badRequest(`query ${name} needs the parameter ${param}`);
      try {
        if (json !== null) valueReader(type)(json);
      } catch (error) {
        throw error instanceof BadValue ? badRequest(`parameter ${param}: ${error.message}`) : error;
      }
      this.values.set(param, json);
    }
    limitRepeats(uses, this.values);
  }

  json(operand: Operand): Json {
    if (operand.form === "now") return this.now;
    return operand.form === "literal" ? operand.json : (this.values.get(operand.name) ?? null);
  }

  value(operand: Operand, type: PropertyType): Value {
    const json = this.json(operand);
    try {
      return json === null ? null : valueReader(type)(json);
    } catch (error) {
      throw error instanceof BadValue ? schemaError(operand.place, error.message) : error;
    }
  }
}

/** A client whose numbers are doubles sends an integer as a decimal string. */
function withIntegers(json: Json, type: PropertyType): Json {
  if (Array.isArray(json)) return json.map((element) => withIntegers(element, type));
  const isInteger = "scalar" in type && /^[IU]\d/.test(type.scalar);
  return isInteger && typeof json === "string" && /^-?(0|[1-9]\d*)$/.test(json) ? new JsonNumber(json) : json;
}

function limitRepeats(uses: Declaration["uses"], values: JsonObject): void {
  const sizes = new Map<string, number>();
  let repeated = 0;
  for (const { name, place } of uses) {
    const size = sizes.get(name);
    if (size === undefined) sizes.set(name, Buffer.byteLength(writeJson(values.get(name) ?? null)));
    else if ((repeated += size) > MAX_REPEATED)
      throw schemaError(place, `a query may repeat at most ${MAX_REPEATED >> 20} MiB of its parameters; split it`);
  }
}
