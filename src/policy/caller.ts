import { GraphfeedError, quote } from "../../feed/errors.js";

export type Action =
  | "read"
  | "export"
  | "change"
  | "branch_create"
  | "branch_delete"
  | "branch_merge"
  | "schema_apply"
  | "commit_publish"
  | "commit_drop"
  | "graph_list";

/** Who is asking one source, and what they may do there. */
export interface Caller {
  readonly actor: string | undefined;
  readonly lacksPolicy?: boolean;
  allows(action: Action, branch?: string): boolean;
}

/** Whoever can open the storage can do anything with it. */
export function owner(actor?: string): Caller {
  return { actor, allows: () => true };
}

export function demand(caller: Caller, action: Action, branch?: string): void {
  if (caller.allows(action, branch)) return;
  const where = branch === undefined ? "" : ` on branch ${quote(branch)}`;
  const hint = caller.lacksPolicy === true ? "; without a policy a token allows only reading" : "";
  throw new GraphfeedError(
    "forbidden",
    `this needs ${quote(action)}${where}, which no rule of the policy gives ${quote(caller.actor ?? "")}${hint}`,
  );
}
