import { item } from "../item.js";
import type { EntityKind, EntityType, Interval } from "../source.js";
import type { CellStyle } from "../values/cell-json.js";
import { isVector, STRING, type ValueType } from "../values/value-type.js";

const PAIR = ["key", "value"];

export interface ImageField {
  readonly name: string;
  readonly type: ValueType;
  readonly required?: true;
}

/** What one type's images hold in a block, for a reader that turns them into typed values. */
export interface ImageTypes {
  readonly kind: EntityKind;
  readonly id: string;
  readonly name: string;
  /** The properties that identify a row, when the reader sees them and they stand for its id. */
  readonly key?: readonly string[];
  readonly before: readonly ImageField[];
  readonly after: readonly ImageField[];
}

export function imageTypes({ type, from, hidden }: Interval, style: CellStyle): ImageTypes {
  const fieldsOf = ({ properties }: EntityType): ImageField[] =>
    properties
      .filter((property) => !hidden.has(property))
      .map(({ name, type: stored, required }) => ({
        name,
        type: shownType(stored, style),
        ...(required === true && { required }),
      }));
  const [before, after] = [fieldsOf(from?.type ?? type), fieldsOf(type)];
  const { kind, id, name, keyNames: key } = type;
  const keyed = key?.every((part) => [before, after].every((side) => side.some((field) => field.name === part)));
  return { kind, id, name, ...(keyed === true && { key }), before, after };
}

function shownType(type: ValueType, style: CellStyle): ValueType {
  if (style.digestsVectors === true && isVector(type)) return STRING;
  switch (type.kind) {
    case "int":
    case "duration":
      return style.quotesInt64 === true && (type.kind === "duration" || type.bits === 64) ? STRING : type;
    case "list":
      return { ...type, of: shownType(type.of, style) };
    case "struct":
      return {
        ...type,
        fields: type.fields.map(({ name, type: of }, index) => ({
          name: type.pair ? item(PAIR, index) : name,
          type: shownType(of, style),
        })),
      };
    default:
      return type;
  }
}
