import { badRequest, type GraphfeedError } from "../../../feed/errors.js";
import type { GraphType } from "../schema/catalog.js";

/** Stands for the line of a removal that no record asks for: a row that an overwrite leaves out. */
export const NO_LINE = 0;

/** Refuses a load, naming the line and, where they are known, the type and the property. */
export function inputError(line: number, cause: string, type?: GraphType, property?: string): GraphfeedError {
  const subject = type === undefined ? "" : `${type.name}${property === undefined ? "" : `.${property}`}: `;
  if (line === NO_LINE) return badRequest(`${subject}${cause}, after the overwrite removes what the file leaves out`);
  return badRequest(`line ${line}: ${subject}${cause}`, {
    input_error: { line, ...(type && { type_name: type.name }), ...(property !== undefined && { property }) },
  });
}
