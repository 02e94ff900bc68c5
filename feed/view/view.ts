/**
 * The view stage: what one reader sees of a type and of its changes. Polls, diffs, snapshots and exports all pass through
 * it, so no encoder can show a hidden property.
 */
import {
  endpointsOf,
  fieldsOf,
  type ShownChange,
  type ShownField,
  type ShownImage,
  type ShownType,
} from "../blocks.js";
import { copyRows } from "../changes/gather-rows.js";
import { NOTHING_HIDDEN, type ViewedInterval } from "../changes/intervals.js";
import { samePair } from "../changes/net.js";
import { item } from "../item.js";
import { memo } from "../memo.js";
import type { Change, Commit, EntityType, Pin, Property, Row } from "../source.js";
import type { ValueType } from "../values/value-type.js";
import type { Filter } from "./filter.js";
import { hiddenBy, meaningAt } from "./meaning.js";
import { isRestyled, restyle, styledType, type ValueStyle } from "./value-style.js";

export type ViewOptions = Pick<Filter, "style" | "listsChanged">;

/** Most readers hide nothing, and making these anew would cost more than reading a small commit. */
const wholeImage = memo((type: EntityType) => imageOf(type, NOTHING_HIDDEN, {}));
const wholeType = memo((type: EntityType) => typeOf(type, wholeImage(type), wholeImage(type)));

/** One type's rows. */
export class RowView {
  readonly image: ShownImage;
  /** Some values are shown in another form than they are stored in. */
  readonly restyles: boolean;

  constructor(
    private readonly type: EntityType,
    hidden: ReadonlySet<Property>,
    style: ValueStyle,
  ) {
    const styled = style.digestsVectors === true || style.quotesInt64 === true;
    this.image = hidden.size === 0 && !styled ? wholeImage(type) : imageOf(type, hidden, style);
    this.restyles =
      styled && this.image.properties.some((field) => isRestyled(item(type.properties, field.index).type, style));
  }

  show<R extends Row | undefined>(rows: readonly R[]): readonly R[] {
    if (!this.restyles) return rows;
    const stored = ({ index, type }: ShownField): ValueType => this.type.properties[index]?.type ?? type;
    return copyRows(
      rows,
      fieldsOf(this.image).map((field) => ({ ...field, type: stored(field), shown: field.type })),
      (column, { shown }) => restyle(column, shown),
    );
  }
}

/** One type's changes between two commits. Each image follows the schema of its own side. */
export class ChangeView {
  readonly type: ShownType;
  private readonly before: RowView;
  private readonly after: RowView;

  constructor(
    readonly interval: Pick<ViewedInterval, "type" | "hidden" | "pairs" | "masks"> & {
      readonly from?: Pick<Pin, "type"> | undefined;
    },
    private readonly options: ViewOptions,
  ) {
    const { type, from, hidden, masks } = interval;
    this.after = new RowView(type, hidden, options.style);
    this.before = from === undefined || from.type === type ? this.after : new RowView(from.type, hidden, options.style);
    const isWhole = this.before === this.after && this.after.image === wholeImage(type);
    const shown = isWhole ? wholeType(type) : typeOf(type, this.before.image, this.after.image);
    this.type = masks === undefined ? shown : { ...shown, masks };
  }

  show(changes: readonly Change[]): readonly ShownChange[] {
    const { listsChanged } = this.options;
    if (!listsChanged && !this.before.restyles && !this.after.restyles) return changes;
    if (!this.before.restyles && !this.after.restyles)
      return changes.map((change) => ({
        id: change.id,
        before: change.before,
        after: change.after,
        changed: this.changedIn(change),
      }));
    const before = this.before.show(changes.map((change) => change.before));
    const after = this.after.show(changes.map((change) => change.after));
    return changes.map((change, at) => ({
      id: change.id,
      before: before[at],
      after: after[at],
      changed: listsChanged ? this.changedIn(change) : undefined,
    }));
  }

  /** For an update, the properties that differ. */
  changedIn({ before, after }: Change): string[] | undefined {
    if (before === undefined || after === undefined) return undefined;
    const { pairs, type } = this.interval;
    const names: string[] = [];
    for (const pair of pairs) {
      const name = type.properties[pair.to]?.name;
      if (name !== undefined && !samePair(pair, before, after)) names.push(name);
    }
    return names;
  }
}

/** The types that a reader takes at a commit. */
export function typesAt({ pins }: Commit, filter: Filter): ShownType[] {
  return pins
    .filter(({ type }) => filter.takesType(type))
    .map(({ type }) => {
      const hidden = filter.namesProperties ? new Set(hiddenBy(meaningAt(filter, type))) : NOTHING_HIDDEN;
      return new ChangeView({ type, hidden, pairs: [] }, filter).type;
    });
}

function imageOf(type: EntityType, hidden: ReadonlySet<Property>, style: ValueStyle): ShownImage {
  const properties = type.properties.flatMap((property, index): ShownField[] => {
    const { name, required, form } = property;
    if (hidden.has(property)) return [];
    const plainForm = form && isRestyled(property.type, style) ? { name, nullable: form.nullable } : form;
    return [{ name, type: styledType(property.type, style), required, form: plainForm, index }];
  });
  const endpoints = endpointsOf(type.kind).map((field, end) => ({ ...field, index: type.properties.length + end }));
  return { endpoints, properties };
}

function typeOf({ kind, id, name, keyNames: key }: EntityType, before: ShownImage, after: ShownImage): ShownType {
  return { kind, id, name, key, before, after };
}
