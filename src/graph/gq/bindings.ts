import { badRequest, listed, quote } from "../../../feed/errors.js";
import type { Json, JsonObject } from "../../../feed/values/json-reader.js";
import type { Value } from "../../../feed/values/value-type.js";
import type { PropertyType } from "../schema/definition.js";
import { schemaError } from "../schema/place.js";
import { BadValue, valueReader } from "../write/value-input.js";
import type { Declaration, Operand } from "./syntax.js";

/** What a query's operands stand for. A parameter is only ever a value, never text of the query. */
export class Bindings {
  private readonly now = new Date().toISOString();

  constructor(
    { name, params }: Declaration,
    private readonly given: JsonObject,
  ) {
    const unknown = [...given.keys()].find((key) => !params.has(key));
    if (unknown !== undefined)
      throw badRequest(`query ${name} has no parameter ${quote(unknown)}; it has ${listed([...params.keys()])}`);
    for (const [param, { type, nullable }] of params) {
      const json = given.get(param) ?? null;
      if (json === null && !nullable) throw badRequest(`query ${name} needs the parameter ${param}`);
      try {
        if (json !== null) valueReader(type)(json);
      } catch (error) {
        throw error instanceof BadValue ? badRequest(`parameter ${param}: ${error.message}`) : error;
      }
    }
  }

  json(operand: Operand): Json {
    if (operand.form === "now") return this.now;
    return operand.form === "literal" ? operand.json : (this.given.get(operand.name) ?? null);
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
