/**
 * A sink's `mask`. The view stage marks what is to be masked, since it follows renames. The sink's own process then puts
 * an HMAC in the place of each marked value, so the secret never reaches the source's server.
 */
import { createHmac } from "node:crypto";
import {
  fieldsOf,
  type IdMask,
  type Masks,
  type ShownField,
  type ShownImage,
  type ShownType,
  type TypeChanges,
  type TypedBlock,
  type TypeSteps,
} from "../blocks.js";
import { copyRows } from "../changes/gather-rows.js";
import { declaredType } from "../changes/schema-steps.js";
import { memo } from "../memo.js";
import type { EntityType, Row } from "../source.js";
import { keyText } from "../values/cell-json.js";
import { ColumnBuilder } from "../values/column-builder.js";
import { type Column, isNull } from "../values/column.js";
import { STRING } from "../values/value-type.js";
import type { Meaning } from "./meaning.js";

const ENDS = ["@src", "@dst"];

/** `all` has the meanings of every type at the same commit, since an edge holds the ids of two nodes. */
export function masksOf(before: Meaning | undefined, after: Meaning, all: readonly Meaning[]): Masks {
  const namesIn = ({ masked }: Meaning): string[] => masked.map(({ name }) => name);
  const endsOf = ({ endpointTypes = [] }: EntityType): IdMask[] =>
    endpointTypes.map((name) => {
      const node = all.find(({ type }) => type.kind === "node" && type.name === name);
      return node !== undefined && idMaskOf(node);
    });
  const idMaskOf = (meaning: Meaning): IdMask => {
    const { idParts = [] } = meaning.type;
    const parts = idParts.map((name) => endsOf(meaning.type)[ENDS.indexOf(name)] ?? namesIn(meaning).includes(name));
    return parts.length > 1 && parts.some(Boolean) ? parts : (parts[0] ?? false);
  };
  return {
    id: idMaskOf(after),
    endpoints: endsOf(after.type),
    before: namesIn(before ?? after),
    after: namesIn(after),
  };
}

export class Masker {
  /** A masked value is text, whatever it was. */
  readonly type = memo((type: ShownType): ShownType => {
    const masks = marksIn(type);
    const imageOf = ({ endpoints, properties }: ShownImage, names: readonly string[]): ShownImage => ({
      endpoints,
      properties: properties.map((field) => {
        const { name, form } = field;
        return names.includes(name)
          ? { ...field, type: STRING, form: form && { name, nullable: form.nullable } }
          : field;
      }),
    });
    const losesKey = type.key?.some((part) => masks.after.some((name) => part.startsWith(`${name}.`))) === true;
    const [before, after] = [imageOf(type.before, masks.before), imageOf(type.after, masks.after)];
    return { ...type, key: losesKey ? undefined : type.key, before, after, masks: undefined };
  });

  constructor(private readonly secret: string) {}

  text(value: string): string {
    return createHmac("sha256", this.secret).update(value).digest("hex");
  }

  /** A secret for another purpose. Its input starts with a byte that no text has, so no masked value can ever equal it. */
  protected derived(purpose: string): Buffer {
    return createHmac("sha256", this.secret).update(Uint8Array.of(0xff)).update(purpose).digest();
  }

  block({ schema, runs, ...rest }: TypedBlock): TypedBlock {
    return { ...rest, schema: schema.map((steps) => this.steps(steps)), runs: runs.map((run) => this.run(run)) };
  }

  steps({ type: marked, steps }: TypeSteps): TypeSteps {
    const type = this.type(marked);
    const retyped = steps.map((step) => {
      if (step.kind !== "add_property" || !marksIn(marked).after.includes(step.property_name)) return step;
      return { ...step, property_type: declaredType({ type: STRING, required: !step.property_type.endsWith("?") }) };
    });
    return { type, steps: retyped };
  }

  run({ type: marked, changes }: TypeChanges): TypeChanges {
    const type = this.type(marked);
    const { id: idMask, endpoints, ...names } = marksIn(marked);
    const [before, after] = (["before", "after"] as const).map((side) => {
      const image = marked[side];
      const maskOf = (field: ShownField): IdMask =>
        endpoints[image.endpoints.indexOf(field)] ?? names[side].includes(field.name);
      const rows = changes.map((change) => change[side]);
      return fieldsOf(image).some(maskOf)
        ? copyRows(rows, fieldsOf(image), (column, field) => this.column(column, maskOf(field)))
        : rows;
    });
    const masked = changes.map(({ id: plain, changed }, at) => {
      const id = this.id(plain, idMask);
      const renamed = (row: Row | undefined): Row | undefined => row && { id, columns: row.columns, at: row.at };
      return { id, before: renamed(before?.[at]), after: renamed(after?.[at]), changed };
    });
    return { type, changes: masked };
  }

  private column(column: Column, mask: IdMask): Column {
    if (mask === false) return column;
    const texts = new ColumnBuilder(STRING);
    for (let at = 0; at < column.length; at++)
      texts.append(isNull(column, at) ? null : this.id(keyText(column, at), mask));
    return texts.finish();
  }

  /** The id of a key with several members is a JSON list of their texts, and stays one. */
  private id(id: string, mask: IdMask): string {
    if (typeof mask === "boolean") return mask ? this.text(id) : id;
    // Another server may spell its ids in another way.
    if (!id.startsWith('["')) return this.text(id);
    const members = JSON.parse(id) as string[];
    return JSON.stringify(members.map((member, index) => this.id(member, mask[index] ?? true)));
  }
}

function marksIn({ masks }: ShownType): Masks {
  if (masks === undefined) throw new TypeError("the feed has not marked what is to be masked");
  return masks;
}
