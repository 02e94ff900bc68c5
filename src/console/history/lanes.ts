/** Places commits in columns, newest first, a row at a time. A row never changes when older ones are added. */

/** Each number is a column. */
export interface Drawing {
  readonly column: number;
  /** Lines from the row above that end at this commit. */
  readonly arriving: readonly number[];
  readonly passing: readonly number[];
  /** Lines to the row below, one for each parent. */
  readonly leaving: readonly number[];
}

export class Lanes {
  /** The commit that each column's line is on its way to. */
  private readonly awaited: (string | undefined)[] = [];

  /** The first column is kept for the chain that `trunk` heads. */
  constructor(private readonly trunk: string | undefined) {}

  place(id: string, parent: string | undefined, merged: string | undefined): Drawing {
    const { awaited } = this;
    const columns = (wanted: (other: string) => boolean): number[] =>
      awaited.flatMap((other, column) => (other !== undefined && wanted(other) ? column : []));
    const [arriving, passing] = [columns((other) => other === id), columns((other) => other !== id)];
    const column = id === this.trunk ? 0 : (arriving[0] ?? this.free());
    for (const ended of arriving) awaited[ended] = undefined;
    awaited[column] = parent;
    const leaving = parent === undefined ? [] : [column];
    if (merged !== undefined) {
      const lane = awaited.includes(merged) ? awaited.indexOf(merged) : this.free();
      awaited[lane] = merged;
      leaving.push(lane);
    }
    return { column, arriving, passing, leaving };
  }

  private free(): number {
    let column = 1;
    while (this.awaited[column] !== undefined) column++;
    return column;
  }
}
