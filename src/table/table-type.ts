/** One version's columns as an entity type. */
import { hash } from "node:crypto";
import type { LanceColumn } from "../../connectors/lance/format/columns.js";
import { badRequest, type GraphfeedError, listed, quote } from "../../feed/errors.js";
import { item } from "../../feed/item.js";
import type { EntityType } from "../../feed/source.js";
import { didYouMean } from "../../feed/suggest.js";
import { nameText, NULL, typeText } from "../../feed/values/value-type.js";
import { memberText } from "./key-names.js";
import { type KeyFault, type KeyMember, keyOf, memberName, possibleMembers } from "./table-key.js";

export interface TableType extends EntityType {
  /** One for each property. */
  readonly columns: readonly LanceColumn[];
  /** The key that was asked for, or else the one that this version implies. */
  readonly keyNames: readonly string[];
  /** Empty when there is a `keyFault`. */
  readonly keyMembers: readonly KeyMember[];
  /** The columns that hold the members. Undefined when there is a `keyFault`. */
  readonly keyIndexes: readonly number[] | undefined;
  readonly keyFault?: KeyFault;
}

export function tableType(
  name: string,
  columns: readonly LanceColumn[],
  chosenKey: readonly string[] | undefined,
): TableType {
  const properties = columns.map(({ id, name, type = NULL, required, form }) => ({
    id: String(id),
    name,
    type,
    required,
    form,
  }));
  const id = hash("sha256", `lance table\u001f${name}`, "base64url");
  const common = { id, kind: "node" as const, name, properties, columns };
  const key = keyOf(columns, chosenKey);
  if (!Array.isArray(key))
    return { ...common, keyNames: chosenKey ?? [key.member], keyMembers: [], keyIndexes: undefined, keyFault: key };
  return {
    ...common,
    key: key.map(({ path, type }) => `${path.map(nameText).join(".")}: ${typeText(type)}`).join(", "),
    keyNames: key.map(memberName),
    idParts: key.map(({ path }) => item(path, 0)),
    keyMembers: key,
    keyIndexes: [...new Set(key.map(({ index }) => index))],
  };
}

/** Lance's ids of the columns that hold the key, and of all the fields in them. */
export function keyFieldIds({ columns, keyIndexes = [] }: TableType): number[] {
  return keyIndexes.flatMap((index) => item(columns, index).fieldIds);
}

export function missingKey({ name, columns, keyFault }: TableType, commitId: string): GraphfeedError {
  const names = possibleMembers(columns).map(({ path }) => memberText(path));
  const member = keyFault?.member ?? "";
  const problem =
    keyFault?.cause === "declaration"
      ? `declares a primary key at ${commitId} that cannot be followed: ${quote(member)} lies inside a list, a map ` +
        "or a column of an unsupported type, or its mark or position is not understood"
      : `has no column ${quote(member)} at ${commitId}${didYouMean(member, names)}`;
  return badRequest(
    `table ${name} ${problem}. ` +
      `Name the columns that identify a row with --key (key in a configuration); the columns are ${listed(names)}`,
    { reason: keyFault?.cause === "declaration" ? "unusable_primary_key" : "no_such_key_column" },
  );
}
