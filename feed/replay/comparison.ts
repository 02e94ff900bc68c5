/** Compares what topics replay to with a snapshot of the source. Both are sorted by key, in bounded memory. */
import { addDifference, type Differences, type Example, noDifferences, type TypeDifferences } from "../block-sink.js";
import type { ShownType, SnapshotPage } from "../blocks.js";
import { mapBatches } from "../changes/merge.js";
import type { Sorter, SortSpace } from "../changes/sorter.js";
import { item } from "../item.js";
import type { EntityMessage } from "../sink.js";
import type { Batches, Row } from "../source.js";
import { numberAt, textAt } from "../values/column.js";
import { NUMBER, STRING, type Value } from "../values/value-type.js";
import { qualifiedName } from "../wire.js";
import { type Correction, type Image, type RecordFormat, REFERENCE } from "./record-format.js";
import type { Replay, StoredTopic, TypeName } from "./replay.js";

const STANDINGS = ["settled", "moved", "later", "source"] as const;
type Standing = (typeof STANDINGS)[number];
type LastRows = Partial<Record<Standing, Row>>;

/** In place of a shape's number, where there is no row. */
const NO_ROW = -1;
const IMAGE_COLUMNS = [NUMBER, STRING];

export interface Sides {
  readonly replay: Replay<EntityMessage>;
  readonly format: RecordFormat;
  /** The source's. */
  readonly types: readonly ShownType[];
  /** Only these types are compared, by the kinds and the names that they have or had. */
  readonly only?: readonly string[] | undefined;
  /** The differences that count. */
  readonly problems: readonly Example["problem"][];
  /** An event that was sent without its images counts as right, as long as its row exists. */
  readonly trustsReferences: boolean;
}

export type KeyedCorrection = Omit<Correction, "isLast"> & { readonly key: Buffer };

/** Gives a number to each thing that many rows share. */
class Numbering<T> {
  readonly things: T[] = [];
  private readonly numbers = new Map<string, number>();

  of(text: string, make: () => T): number {
    let number = this.numbers.get(text);
    if (number === undefined) this.numbers.set(text, (number = this.things.push(make()) - 1));
    return number;
  }
}

export class Comparison {
  /** The topics whose oldest records are gone. */
  readonly incomplete: string[] = [];
  /** The topics that are no present type's, and so are to hold nothing. */
  readonly retired: string[] = [];
  private readonly topics = new Numbering<string>();
  private readonly shapes = new Numbering<string>();
  private readonly tallies = new Numbering<TypeName & Differences>();
  /** By topic and key: standing, type, image, and the source's id. */
  private readonly entries: Sorter;
  /** By type and key: key, type, id, and both images. Deletes come first, since a row may come back under another key. */
  private readonly found: Sorter;

  constructor(
    private readonly sides: Sides,
    private readonly space: SortSpace,
  ) {
    this.entries = space.sorter([NUMBER, NUMBER, ...IMAGE_COLUMNS, STRING]);
    this.found = space.sorter([STRING, NUMBER, STRING, ...IMAGE_COLUMNS, ...IMAGE_COLUMNS]);
    for (const type of sides.types) this.typeNumber(type);
  }

  get differenceCount(): number {
    return this.found.count;
  }

  async addTopic(topic: StoredTopic, signal: AbortSignal | undefined): Promise<void> {
    const { replay, format, types, only } = this.sides;
    const owners = types.filter((type) => replay.topicOf(type) === topic.name);
    const owner = owners[0] ?? topic.type;
    if (owners.length === 0 && topic.type !== undefined) {
      if (only?.includes(qualifiedName(topic.type)) === false) return;
      this.retired.push(topic.name);
    }
    if (topic.isIncomplete) this.incomplete.push(topic.name);
    const start = this.keyStart(topic.name);
    for await (const records of topic.records()) {
      signal?.throwIfAborted();
      await format.learn?.(records);
      for (const { key, value, standing } of records) {
        const entity = topic.type === undefined ? format.entityOf(key) : { type: owner };
        const type = entity && (entity.type ?? owner);
        if (type === undefined || only?.includes(qualifiedName(type)) === false) continue;
        const image = value === null || standing === "later" ? undefined : format.imageOf(value);
        this.add(start + key.toString("latin1"), standing, this.typeNumber(type), image, "");
      }
      await this.space.relieve();
    }
  }

  /** The messages are the page's rows, as the sink would send them. */
  async addRows({ block }: SnapshotPage, messages: readonly EntityMessage[]): Promise<void> {
    const { replay, format } = this.sides;
    let next = 0;
    for (const { type, changes } of block.runs) {
      const [start, number] = [this.keyStart(replay.topicOf(type)), this.typeNumber(type)];
      item(this.tallies.things, number).rows += changes.length;
      for (const message of messages.slice(next, (next += changes.length))) {
        const image = format.imageOf(message.value ?? message.json);
        this.add(start + replay.keyOf(message).toString("latin1"), "source", number, image, message.id);
      }
    }
    await this.space.relieve();
  }

  /** Call it once, after both sides have been added. */
  async finish(): Promise<TypeDifferences[]> {
    // A key may have any number of records, and only the last of each standing is kept.
    let [key, last]: [string | undefined, LastRows] = [undefined, {}];
    for await (const rows of this.entries.sorted()) {
      for (const row of rows) {
        if (row.id !== key) {
          this.judge(last);
          [key, last] = [row.id, {}];
        }
        last[item(STANDINGS, numberIn(row, 0))] = row;
      }
      await this.space.relieve();
    }
    this.judge(last);
    const { length } = this.sides.types;
    return this.tallies.things.filter(({ extra }, index) => index < length || extra > 0);
  }

  corrections(): Batches<KeyedCorrection> {
    return mapBatches(this.found.sorted(), (row): KeyedCorrection => {
      const [held, after] = [this.imageAt(row, 3), this.imageAt(row, 5)];
      const changed = held && this.changedColumns(held, after ?? held);
      return {
        key: Buffer.from(textIn(row, 0), "latin1"),
        type: item(this.tallies.things, numberIn(row, 1)),
        id: textIn(row, 2),
        op: after === undefined ? "delete" : changed === undefined ? "insert" : "update",
        before: changed && held,
        after,
        changed: changed ?? [],
      };
    });
  }

  private judge({ settled, moved, later, source }: LastRows): void {
    const { problems, trustsReferences } = this.sides;
    const stored = settled ?? moved;
    const [held, wanted, entry] = [
      stored && this.imageAt(stored, 2),
      source && this.imageAt(source, 2),
      source ?? stored,
    ];
    if (entry === undefined || (held?.shape === wanted?.shape && held?.text === wanted?.text)) return;
    const problem = held === undefined ? "missing" : wanted === undefined ? "extra" : "different";
    if (later !== undefined || !problems.includes(problem)) return;
    if (wanted !== undefined && held?.shape === REFERENCE.shape && trustsReferences) return;
    const columns = held && wanted && this.changedColumns(held, wanted);
    if (columns?.length === 0) return;

    const [key, type] = [entry.id.slice(entry.id.indexOf(" ") + 1), numberIn(entry, 1)];
    const id = source ? textIn(source, 4) : (this.sides.format.entityOf(Buffer.from(key, "latin1"))?.id ?? key);
    addDifference(item(this.tallies.things, type), { id, problem, ...(columns && { columns }) });
    const order = `${Number(wanted !== undefined)} ${type} ${key}`;
    this.found.add(order, [key, type, id, ...this.cellsOf(held), ...this.cellsOf(wanted)]);
  }

  /** Undefined if the topic's image cannot be read. */
  private changedColumns(held: Image, wanted: Image): string[] | undefined {
    const { format } = this.sides;
    const [theirs, ours] = [format.columnsOf(held), format.columnsOf(wanted)];
    if (theirs === undefined || ours === undefined) return undefined;
    return [...new Set([...ours.keys(), ...theirs.keys()])].filter((name) => ours.get(name) !== theirs.get(name));
  }

  private add(key: string, standing: Standing, type: number, image: Image | undefined, id: string): void {
    this.entries.add(key, [STANDINGS.indexOf(standing), type, ...this.cellsOf(image), id]);
  }

  private cellsOf(image: Image | undefined): Value[] {
    return image === undefined ? [NO_ROW, ""] : [this.shapes.of(image.shape, () => image.shape), image.text];
  }

  private imageAt(row: Row, column: number): Image | undefined {
    const shape = this.shapes.things[numberIn(row, column)];
    return shape === undefined ? undefined : { shape, text: textIn(row, column + 1) };
  }

  private keyStart(topic: string): string {
    return `${this.topics.of(topic, () => topic)} `;
  }

  private typeNumber({ kind, name }: TypeName): number {
    return this.tallies.of(qualifiedName({ kind, name }), () => ({ kind, name, ...noDifferences() }));
  }
}

function numberIn({ columns, at }: Row, column: number): number {
  return numberAt(item(columns, column), at);
}

function textIn({ columns, at }: Row, column: number): string {
  return textAt(item(columns, column), at);
}
