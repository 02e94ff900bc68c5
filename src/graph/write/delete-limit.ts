/** Guards an overwrite against a file that was cut short, which looks just like one whose rows were deleted. */
import { badRequest, GraphfeedError, quote } from "../../../feed/errors.js";
import type { LoadMode } from "./load-mode.js";

/** It throws if that many of a type's stored rows are too many to delete. */
export type DeleteLimit = (typeName: string, deleted: number, stored: number) => void;

export function deleteLimit(text: string, mode: LoadMode): DeleteLimit {
  const [, count, percent] = /^(?:(\d{1,15})|(\d{1,3}(?:\.\d+)?)%)$/.exec(text) ?? [];
  if ((count ?? percent) === undefined || Number(percent) > 100)
    throw badRequest(`--max-deletes takes a count or a share of up to 100%, such as 500 or 10%, not ${quote(text)}`);
  if (mode !== "overwrite") throw badRequest("--max-deletes applies only to --mode overwrite");
  return (typeName, deleted, stored) => {
    const limit = count === undefined ? Math.floor((stored * Number(percent)) / 100 + 1e-9) : Number(count);
    if (deleted <= limit) return;
    throw new GraphfeedError(
      "conflict",
      `the overwrite would delete ${deleted} of the ${stored} rows of ${typeName}, and --max-deletes is ${text}; nothing was written`,
      { reason: "too_many_deletes", resource_limit: { resource: "max_deletes", limit, actual: deleted } },
    );
  };
}
