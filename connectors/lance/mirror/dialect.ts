/** The names, types and keys of a mirror's tables in LanceDB. */
import { type ArrowField, type ArrowForm, withoutLanceKeys } from "../../../feed/arrow/field.js";
import { type Dialect, type LaidColumn, withDigest } from "../../../feed/mirror/layout.js";
import { childTypes, typeText, type ValueType } from "../../../feed/values/value-type.js";
import { UNSELECTABLE } from "../format/columns.js";
import { quotedName } from "../sql.js";

const TABLE_NAME = /^[\w-][\w.-]{0,199}$/;

export const LANCE_DIALECT: Dialect = {
  tableName: (name) => (TABLE_NAME.test(name) ? name : withDigest(name.replace(/[^\w-]/g, "_").slice(0, 100), name)),
  columnName: (name) => (UNSELECTABLE.test(name) ? withDigest(name.replace(/[`.]/g, "_"), name) : name),
  columnsFor: ({ type, form }) => [{ suffix: "", type: lanceType(type, form && plainForm(form)) }],
  // Lance has a B-tree and exact literals only for these, and cannot merge on a name with a double quote.
  takesAsKey: ({ name, type: { kind }, form }) =>
    (kind === "int" || (kind === "string" && !form?.large && !isJson(form)) || (kind === "binary" && !!form?.bytes)) &&
    form?.dictionary === undefined &&
    !name.includes('"'),
};

/** The source's own Arrow field, under the column's name. */
export function lanceField({ name, field }: LaidColumn): ArrowField & { readonly form: ArrowForm } {
  return { name, type: field.type, form: { nullable: true, ...(field.form && plainForm(field.form)), name } };
}

/** The same text for a field that is to be written as for the column that Lance makes of it. */
export function lanceType(type: ValueType, form: ArrowForm | undefined): string {
  return [typeText(type), ...storageDetails(type, form, "")].join(" ");
}

function storageDetails(type: ValueType, form: ArrowForm | undefined, path: string): string[] {
  const { large, bytes, precision, zone = "UTC", dictionary } = form ?? {};
  const own = [
    large && "large",
    type.kind === "binary" && bytes !== undefined && `bytes=${bytes}`,
    type.kind === "decimal" && `precision=${precision ?? (type.bits === 128 ? 38 : 76)}`,
    type.kind === "timestamp" && type.zoned && `zone=${zone}`,
    dictionary && `dictionary=${dictionary.signed ? "I" : "U"}${dictionary.bits}`,
    isJson(form) && "json",
  ];
  return [
    ...own.flatMap((detail) => (typeof detail === "string" ? path + detail : [])),
    ...childTypes(type).flatMap((child, index) => storageDetails(child, form?.children?.[index], `${path}${index}.`)),
  ];
}

/** Lance cannot merge rows into a table that has a blob column, so a blob becomes an ordinary large binary. */
function plainForm(form: ArrowForm): ArrowForm {
  return form.managedBlob ? { name: form.name, nullable: form.nullable, large: true } : widened(withoutLanceKeys(form));
}

/** Lance joins the dictionaries of several fragments when it merges rows, and fails if their index type overflows. */
function widened({ dictionary, children, ...form }: ArrowForm): ArrowForm {
  const isNarrow = dictionary !== undefined && dictionary.bits < 32;
  return { ...form, dictionary: isNarrow ? { ...dictionary, bits: 32 } : dictionary, children: children?.map(widened) };
}

/** The paths of the fields that allow nulls in the first form, and not in the second. */
export function loosenedPaths(wanted: ArrowForm, stored: ArrowForm, parent = ""): string[] {
  const path = parent + quotedName(stored.name);
  const nested = (stored.children ?? []).flatMap((child, index) => {
    const counterpart = wanted.children?.[index];
    return counterpart === undefined ? [] : loosenedPaths(counterpart, child, `${path}.`);
  });
  return wanted.nullable && !stored.nullable ? [path, ...nested] : nested;
}

function isJson(form: ArrowForm | undefined): boolean {
  return form?.metadata?.some(([, value]) => value === "arrow.json") === true;
}
