/** A policy file. An action is allowed when some rule matches; there are no rules that deny. */
import { type Static, Type } from "../../connectors/typebox/typebox.js";
import { quote } from "../../feed/errors.js";
import { didYouMean } from "../../feed/suggest.js";
import { inFile, readUserText } from "../config/user-files.js";
import { YamlFile } from "../config/yaml-file.js";
import type { Action } from "./caller.js";

/** The scope that each action takes. Some have no route here, and are known so that Omnigraph's files load. */
const SCOPE_OF: Readonly<Record<string, "branch_scope" | "target_branch_scope" | null>> = {
  read: "branch_scope",
  export: "branch_scope",
  change: "branch_scope",
  maintain: "branch_scope",
  branch_create: "target_branch_scope",
  branch_delete: "target_branch_scope",
  branch_merge: "target_branch_scope",
  branch_claim: "target_branch_scope",
  schema_apply: "target_branch_scope",
  commit_publish: "target_branch_scope",
  commit_drop: "target_branch_scope",
  graph_list: null,
  invoke_query: null,
  admin: null,
  reclaim: null,
  config_manage: null,
};

const closed = { additionalProperties: false };
const Text = Type.String({ minLength: 1 });
const Scope = Type.Optional(Type.Enum(["any", "protected", "unprotected"]));
const Allow = Type.Object(
  {
    actors: Type.Object({ group: Text }, closed),
    actions: Type.Array(Type.Enum(Object.keys(SCOPE_OF)), { minItems: 1 }),
    branch_scope: Scope,
    target_branch_scope: Scope,
  },
  closed,
);
const Shape = Type.Object(
  {
    version: Type.Enum([1]),
    groups: Type.Optional(Type.Record(Type.String(), Type.Array(Text, { minItems: 1 }))),
    protected_branches: Type.Optional(Type.Array(Text)),
    rules: Type.Optional(Type.Array(Type.Object({ id: Text, allow: Allow }, closed))),
  },
  closed,
);

export class Policy {
  private readonly groups: ReadonlyMap<string, readonly string[]>;

  /** A server's file holds only `graph_list`, and a source's everything else. */
  static async read(path: string, kind: "source" | "server"): Promise<Policy> {
    const text = await readUserText(path, "the policy");
    return inFile(path, () => {
      const file = new YamlFile(text);
      const policy = new Policy(file.read(Shape));
      policy.check(file, kind);
      return Promise.resolve(policy);
    });
  }

  private constructor(private readonly content: Static<typeof Shape>) {
    this.groups = new Map(Object.entries(content.groups ?? {}));
  }

  /** A check that names no branch passes only a rule for any branch. */
  allows(actor: string, action: Action, branch?: string): boolean {
    const isProtected = branch === undefined ? undefined : this.content.protected_branches?.includes(branch) === true;
    return this.scopes(actor, action).some((scope) => scope === "any" || (scope === "protected") === isProtected);
  }

  /** On some branch or other. */
  mayAllow(actor: string, action: Action): boolean {
    return this.scopes(actor, action).length > 0;
  }

  private scopes(actor: string, action: Action): string[] {
    return (this.content.rules ?? [])
      .filter(({ allow }) => allow.actions.includes(action) && this.groups.get(allow.actors.group)?.includes(actor))
      .map(({ allow }) => allow.branch_scope ?? allow.target_branch_scope ?? "any");
  }

  private check(file: YamlFile, kind: "source" | "server"): void {
    const ids = new Set<string>();
    for (const [index, { id, allow }] of (this.content.rules ?? []).entries()) {
      const refuse = (cause: string, ...keys: string[]): never => {
        throw file.error(["rules", String(index), ...keys], cause);
      };
      if (id.trim() === "" || ids.has(id))
        refuse(`a rule's id must be neither blank nor repeated, as ${quote(id)} is`, "id");
      ids.add(id);
      if (!this.groups.has(allow.actors.group))
        refuse(
          `there is no group ${quote(allow.actors.group)}${didYouMean(allow.actors.group, this.groups.keys())}`,
          "allow",
          "actors",
        );
      for (const action of allow.actions) {
        if ((action === "graph_list") !== (kind === "server"))
          refuse(`${action} does not belong in a ${kind}'s policy`, "allow", "actions");
        for (const scope of ["branch_scope", "target_branch_scope"] as const)
          if (allow[scope] !== undefined && SCOPE_OF[action] !== scope)
            refuse(`${action} takes ${SCOPE_OF[action] ?? "no scope"}, not ${scope}`, "allow", scope);
      }
    }
  }
}
