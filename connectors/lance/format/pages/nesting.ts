/**
 * Lance stores only the leaves of lists and structs. A row is a sequence of entries, each with two levels. The repetition
 * level tells which lists start anew at the entry, and the definition level where on the way down a null or an empty list
 * takes the place of a value.
 */
import { item } from "../../../../feed/item.js";
import { expect } from "../../../../feed/malformed.js";
import type { Cell, Ending, Parent } from "./page.js";

/** By the number of a `RepDefLayer`: whether it is a list's, and what each definition level that it takes means. */
const LAYERS = new Map<number, { isList: boolean; gaps: readonly Ending["kind"][] }>([
  [1, { isList: false, gaps: [] }],
  [2, { isList: true, gaps: [] }],
  [3, { isList: false, gaps: ["null"] }],
  [4, { isList: true, gaps: ["null"] }],
  [5, { isList: true, gaps: ["empty"] }],
  [6, { isList: true, gaps: ["null", "empty"] }],
]);

/** What the levels of one page mean. */
export class Nesting {
  /** The repetition level that starts a row, which is the number of lists. */
  readonly rowStart: number;
  /** Entries up to this definition level take a place among the values, even if they are null. */
  readonly lastStored: number;
  /** By definition level. */
  private readonly endings: Ending[];
  /** By repetition level: the depth of the outermost column that the entry adds a cell to. */
  private readonly firstDepths: number[] = [];

  /** `layers` go from the leaf outwards. */
  constructor(layers: readonly number[], parents: readonly Parent[]) {
    expect(layers.length === parents.length + 1, "a page is nested otherwise than its column");
    this.endings = [{ depth: parents.length, kind: "value" }];
    let lastStored: number | undefined;
    for (const [index, number] of layers.entries()) {
      const [layer, depth] = [LAYERS.get(number), parents.length - index];
      expect(layer?.isList === (parents[depth] === "list"), "a page is nested otherwise than its column");
      if (layer.isList) {
        lastStored ??= this.lastLevel;
        this.firstDepths.push(depth + 1);
      }
      for (const kind of layer.gaps) this.endings.push({ depth, kind });
    }
    this.lastStored = lastStored ?? this.lastLevel;
    this.rowStart = this.firstDepths.push(0) - 1;
  }

  get lastLevel(): number {
    return this.endings.length - 1;
  }

  /** Whether, in a page without any value, every row can only be one entry of the last level. */
  get hasOneGap(): boolean {
    return this.lastLevel === 1 && (this.rowStart === 0 || item(this.endings, 1).depth < this.outermostItems);
  }

  /** At level 0, the cell must hold the value. */
  enter(repetition: number, level: number, cell: Cell): void {
    const [firstDepth, ending] = [this.firstDepths[repetition], this.endings[level]];
    expect(firstDepth !== undefined && ending !== undefined && firstDepth <= ending.depth, "a level is out of range");
    cell.onEntry(firstDepth, ending);
  }

  private get outermostItems(): number {
    return item(this.firstDepths, this.rowStart - 1);
  }
}
