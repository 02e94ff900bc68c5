/** From the values of a line to a record, for lines shaped like one that the general reader has accepted. */
import { GraphfeedError } from "../../../../feed/errors.js";
import { item } from "../../../../feed/item.js";
import { JsonReader, JsonSyntaxError, readJson } from "../../../../feed/values/json-reader.js";
import type { Value } from "../../../../feed/values/value-type.js";
import type { Field, GraphType } from "../../schema/catalog.js";
import { tupleText } from "../../schema/entity-id.js";
import { newId } from "../../store/new-id.js";
import { namedIn, type TypeIntents } from "../intents.js";
import { type InputRecord, MAX_ID_BYTES, type PropertyReader, readersOf, readProperty } from "../record-reader.js";
import { DECIMAL, type LineValues, NULL, OTHER, PLAIN_STRING, WHOLE } from "./line-values.js";

const ABSENT = -1;

/** One field, and which of the line's values it has. */
interface Slot {
  readonly field: Field;
  readonly value: number;
  /** None for an endpoint. */
  readonly reader: PropertyReader | undefined;
  /** The form that needs no check but of its bounds, or `OTHER`. `DECIMAL` takes whole numbers too. */
  readonly form: number;
  readonly least: number;
  readonly most: number;
  /** Set for each line: the value, where the general reader had to be asked for it. */
  read: Value | undefined;
}

/** `text` is the line that gave `record`. Undefined for a shape that is left to the general reader. */
export function planOf(
  text: string,
  record: InputRecord,
  intents: TypeIntents,
): { texts: string[]; plan: RecordPlan } | undefined {
  const { type } = record;
  const reader = new JsonReader(text);
  const texts: string[] = [];
  const places = new Map<string, number>();
  let done = 0;
  const cutOut = (name: string): void => {
    const value = reader.raw();
    places.set(name, texts.length);
    texts.push(text.slice(done, reader.offset - value.length));
    done = reader.offset;
  };
  reader.members((key) => {
    if (key === "data" && !reader.atEnd() && text[reader.offset] === "{") reader.members((name) => cutOut(`.${name}`));
    else if (["id", "from", "to"].includes(key)) cutOut(key);
    else reader.value();
  });
  texts.push(text.slice(done));

  const slots = type.fields.map((field) => {
    const label = type.endpoints.find((endpoint) => endpoint.field === field)?.label;
    return slotOf(type, field, places.get(label ?? `.${field.name}`) ?? ABSENT, label === undefined);
  });
  const id = places.get("id") ?? ABSENT;
  const placed = slots.filter(({ value }) => value !== ABSENT).length + (id === ABSENT ? 0 : 1);
  return placed === places.size ? { texts, plan: new RecordPlan(record, slots, id, intents) } : undefined;
}

function slotOf(type: GraphType, field: Field, value: number, isProperty: boolean): Slot {
  const reader = isProperty ? readersOf(type).get(field.name) : undefined;
  const declared = field.definition.type;
  const scalar = declared.form === "scalar" && (reader?.rules.length ?? 0) === 0 ? declared.scalar : undefined;
  const slot = (form: number, least = -Infinity, most = Infinity): Slot => ({
    field,
    value,
    reader,
    form,
    least,
    most,
    read: undefined,
  });
  if (type.keyFields?.includes(field) === true && (scalar !== "String" || type.keyFields.length > 1))
    return slot(OTHER);
  if (scalar === "I32") return slot(WHOLE, -(2 ** 31), 2 ** 31 - 1);
  if (scalar === "U32") return slot(WHOLE, 0, 2 ** 32 - 1);
  return slot(scalar === "String" ? PLAIN_STRING : scalar === "F64" || scalar === "F32" ? DECIMAL : OTHER);
}

export class RecordPlan {
  private readonly type: GraphType;
  private readonly deletes: boolean;
  private readonly named: Uint8Array;
  /** The value whose text is the id, unless that must be worked out. */
  private readonly idText: number;
  private readonly derivesId: boolean;

  constructor(
    { type, deletes, values }: InputRecord,
    private readonly slots: readonly Slot[],
    private readonly givenId: number,
    private readonly intents: TypeIntents,
  ) {
    this.type = type;
    this.deletes = deletes;
    const keys = type.keyFields?.map(({ index }) => item(slots, index));
    this.derivesId = keys?.every(({ value }) => value !== ABSENT) === true;
    const key = keys?.[0];
    this.idText = !this.derivesId ? givenId : key?.form === PLAIN_STRING ? key.value : ABSENT;
    this.named = namedIn(values.map((_, index) => (item(slots, index).value === ABSENT ? undefined : null)));
  }

  /** False, with nothing appended, when the line is one for the general reader. */
  append(values: LineValues, line: number): boolean {
    const { slots, idText, givenId, intents } = this;
    const { bytes, view, forms, starts, ends, numbers } = values;
    for (let index = 0; index < slots.length; index++) {
      const slot = slots[index];
      if (slot === undefined || slot.value === ABSENT) continue;
      if (slot.form === PLAIN_STRING && forms[slot.value] === PLAIN_STRING) slot.read = undefined;
      else if (!this.check(slot, values)) return false;
    }

    const { ids, cells } = intents.filling;
    if (idText !== ABSENT && forms[idText] === PLAIN_STRING && (givenId === ABSENT || same(values, givenId, idText))) {
      const start = (starts[idText] ?? 0) + 1;
      const end = (ends[idText] ?? 0) - 1;
      if (end - start > MAX_ID_BYTES) return false;
      ids.appendFrom(view, bytes, start, end);
    } else {
      const id = this.workOutId(values);
      if (id === undefined || id.length > MAX_ID_BYTES / 3) return false;
      ids.append(id);
    }

    for (let index = 0; index < slots.length; index++) {
      const slot = slots[index];
      const cell = cells[index];
      if (slot === undefined || cell === undefined) throw new RangeError("a record has no place for a field");
      const { value, form, read } = slot;
      if (slot.field === intents.idField) cell.appendNumber(0);
      else if (value === ABSENT) cell.appendNulls(1);
      else if (read !== undefined) cell.append(read);
      else if (form === PLAIN_STRING) cell.appendFrom(view, bytes, (starts[value] ?? 0) + 1, (ends[value] ?? 0) - 1);
      else cell.appendNumber(numbers[value] ?? NaN);
    }
    intents.endRecord(line, this.deletes, this.named);
    return true;
  }

  private check(slot: Slot, values: LineValues): boolean {
    const { value, form, reader } = slot;
    const found = values.forms[value];
    slot.read = undefined;
    if ((found === WHOLE && form === WHOLE) || ((found === WHOLE || found === DECIMAL) && form === DECIMAL)) {
      const number = values.numbers[value] ?? NaN;
      return number >= slot.least && number <= slot.most;
    }
    if (found === NULL) slot.read = slot.field.definition.nullable ? null : undefined;
    else if (reader === undefined) slot.read = stringIn(values, value);
    else
      slot.read = unlessRefused(() => readProperty(0, this.type, reader, readJson(values.text(value)), this.deletes));
    return slot.read !== undefined;
  }

  private workOutId(values: LineValues): string | undefined {
    const { type, slots, givenId, idText } = this;
    if (givenId === ABSENT && type.keyFields === undefined) return newId();
    const given = givenId === ABSENT ? undefined : stringIn(values, givenId);
    if (!this.derivesId) return given;
    const derived =
      idText === ABSENT
        ? tupleText(type.keyFields ?? [], ({ index }) => item(slots, index).read)
        : stringIn(values, idText);
    return givenId === ABSENT || given === derived ? derived : undefined;
  }
}

function same({ bytes, starts, ends }: LineValues, a: number, b: number): boolean {
  return a === b || bytes.compare(bytes, starts[a], ends[a], starts[b], ends[b]) === 0;
}

function stringIn(values: LineValues, index: number): string | undefined {
  const json = unlessRefused(() => readJson(values.text(index)));
  return typeof json === "string" ? json : undefined;
}

function unlessRefused<T>(read: () => T): T | undefined {
  try {
    return read();
  } catch (error) {
    if (error instanceof JsonSyntaxError || error instanceof GraphfeedError) return undefined;
    throw error;
  }
}
