import { isNamed } from "../../../feed/changes/filter.js";
import { quote } from "../../../feed/errors.js";
import type { GraphApi } from "../../client/api.js";
import { note } from "../output.js";

/** A filter may name a type of the past or the future, so this is no error. More often it is a typo. */
export async function noteUnknownTypes(
  graph: GraphApi,
  { branch, type }: { readonly branch?: string | undefined; readonly type?: readonly string[] | undefined },
): Promise<void> {
  if (type === undefined) return;
  const types = (await graph.snapshot(branch)).datasets.map(({ entity_kind, type_name }) => ({
    kind: entity_kind,
    name: type_name,
  }));
  for (const name of type.filter((given) => !types.some((known) => isNamed(known, given))))
    note(`warning: there is no type ${quote(name)} now; the types are ${types.map((known) => known.name).join(", ")}`);
}
