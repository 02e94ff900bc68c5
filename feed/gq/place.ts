import { badRequest, type GraphfeedError } from "../errors.js";

/** A spot in the text of a schema, a query or a condition, with the type and property that an error there is about. */
export interface Place {
  readonly source: string;
  readonly offset: number;
  readonly typeName?: string;
  readonly property?: string;
}

export function schemaError(place: Place, cause: string): GraphfeedError {
  const { line, column } = locate(place);
  const { typeName, property } = place;
  const subject = [typeName, property].filter((name) => name !== undefined).join(".");
  return badRequest(`line ${line}, column ${column}: ${subject === "" ? "" : `${subject}: `}${cause}`, {
    input_error: {
      line,
      column,
      ...(typeName === undefined ? {} : { type_name: typeName }),
      ...(property === undefined ? {} : { property }),
    },
  });
}

export function locate({ source, offset }: Place): { line: number; column: number } {
  const lines = source.slice(0, offset).split(/\r\n|\r|\n/);
  // Offsets count UTF-16 units, and columns count characters.
  return { line: lines.length, column: Array.from(lines.at(-1) ?? "").length + 1 };
}
