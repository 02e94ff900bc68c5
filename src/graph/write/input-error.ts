import { badRequest, type ErrorDetails, type GraphfeedError, quote } from "../../../feed/errors.js";
import type { GraphType } from "../schema/catalog.js";

/** Stands for the line of a removal that no record asks for: a row that an overwrite leaves out. */
export const NO_LINE = 0;

/** Refuses a load, naming the line and, where they are known, the type and the property. */
export function inputError(
  line: number,
  cause: string,
  type?: GraphType,
  property?: string,
  details?: ErrorDetails,
): GraphfeedError {
  const subject = type === undefined ? "" : `${type.name}${property === undefined ? "" : `.${property}`}: `;
  if (line === NO_LINE) return badRequest(`${subject}${cause}, after the overwrite removes what the file leaves out`);
  return badRequest(`line ${line}: ${subject}${cause}`, {
    reason: "invalid_record",
    input_error: { line, ...(type && { type_name: type.name }), ...(property !== undefined && { property }) },
    record_problem: subject + cause,
    ...details,
  });
}

export function repeatedId(type: GraphType, id: string, line: number, firstLine: number): GraphfeedError {
  const cause = `the id ${quote(id)} is on line ${firstLine} too; a load may name it once`;
  return inputError(line, cause, type, undefined, {
    reason: "repeated_id",
    repeated_id: { id, first_line: firstLine },
  });
}
