/** Checks a value against a TypeBox schema, and says in plain words what is wrong. It never repeats a value. */
import { Compile, type TSchema } from "../../connectors/typebox/typebox.js";
import { quote } from "../../feed/errors.js";
import { didYouMean } from "../../feed/suggest.js";

export interface Mismatch {
  /** The keys and indexes that lead to the fault. */
  readonly path: readonly string[];
  readonly cause: string;
}

const TYPE_NAMES: Readonly<Record<string, string>> = {
  object: "an object of keys and values",
  array: "a list, such as [a, b]",
  string: "a string",
  integer: "a whole number",
  number: "a number",
  boolean: "true or false",
};

export function shapeCheck(schema: TSchema): (value: unknown) => Mismatch | undefined {
  const validator = Compile(schema);
  return (value) => {
    if (validator.Check(value)) return undefined;
    const errors = validator.Errors(value);
    // A mistyped key also shows as a missing one, and the typo is the better thing to report.
    const error = errors.find(({ keyword }) => keyword === "additionalProperties") ?? errors[0];
    const path = (error?.instancePath.split("/").slice(1) ?? []).map((key) =>
      key.replaceAll("~1", "/").replaceAll("~0", "~"),
    );
    const subject = path.length === 0 ? "the top level" : path.join(".");
    switch (error?.keyword) {
      case "additionalProperties": {
        const key = error.params.additionalProperties[0] ?? "";
        const known = keysAt(schema, error.schemaPath);
        return {
          path: [...path, key],
          cause: `unknown key ${quote([...path, key].join("."))}; known here: ${known.join(", ") || "none"}${didYouMean(key, known)}`,
        };
      }
      case "required":
        return { path, cause: `${[...path, error.params.requiredProperties[0]].join(".")} is required` };
      case "enum": {
        const allowed = error.params.allowedValues.map(String);
        const given = valueAt(value, path);
        const hint =
          typeof given !== "string" ? "" : allowed.includes(given) ? ", without quotes" : didYouMean(given, allowed);
        return { path, cause: `${subject} must be one of ${allowed.join(", ")}${hint}` };
      }
      case "type":
        return {
          path,
          cause: `${subject} must be ${[error.params.type]
            .flat()
            .map((type) => TYPE_NAMES[type] ?? "of another type")
            .join(", or ")}`,
        };
      case "minLength":
      case "minItems":
        return { path, cause: `${subject} must not be empty` };
      default:
        return { path, cause: `${subject} ${error?.message ?? "is not valid"}` };
    }
  };
}

function keysAt(schema: TSchema, pointer: string): string[] {
  return Object.keys(valueAt(schema, [...pointer.split("/").slice(1), "properties"]) ?? {});
}

function valueAt(root: unknown, path: readonly string[]): unknown {
  let node = root;
  for (const step of path) node = new Map(Object.entries(node ?? {})).get(step);
  return node;
}
