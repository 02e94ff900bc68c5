/**
 * The SQL that writes and compares rows. The source's rows are first copied to a temporary table, whose columns are named
 * by their positions, so no name of a user's can clash with one that is added here.
 */
import { MAX_EXAMPLES } from "../../feed/block-sink.js";
import type { LaidColumn, Layout } from "../../feed/mirror/layout.js";
import { quoted } from "./session.js";

export const STAGE = "pg_temp.graphfeed_stage";
export const DIFFERING = "pg_temp.graphfeed_differing";

export function stagedName(index: number): string {
  return `c${index}`;
}

export class RowStatements {
  private readonly names: string[];
  private readonly keyNames: string[];

  /** `table` is its quoted and qualified name. */
  constructor(
    private readonly layout: Layout,
    private readonly table: string,
  ) {
    this.names = layout.columns.map(({ name }) => quoted(name));
    this.keyNames = layout.key.map(({ name }) => quoted(name));
  }

  /** The keys are in the first columns of `source`, or in those that `nameOf` gives. */
  delete(source: string, nameOf = stagedName): string {
    const matches = this.keyNames.map((name, index) => `t.${name} = s.${nameOf(index)}`);
    return `delete from ${this.table} t using ${source} s where ${matches.join(" and ")}`;
  }

  /** Undefined for a table that has only its key. */
  update(source: string): string | undefined {
    const { names, keyNames } = this;
    const equation = (name: string): string => `${name} = s.${stagedName(names.indexOf(name))}`;
    const others = names.filter((name) => !keyNames.includes(name));
    if (others.length === 0) return undefined;
    return `update ${this.table} t set ${others.map(equation).join()} from ${source} s
      where ${keyNames.map((name) => `t.${equation(name)}`).join(" and ")}`;
  }

  /** It passes over the rows whose key the table has. */
  insert(source: string): string {
    const { names, keyNames } = this;
    return `insert into ${this.table} (${names.join()}) select ${names.map((_, index) => stagedName(index)).join()} from ${source} s
      on conflict (${keyNames.join()}) do nothing`;
  }

  /**
   * Rows are paired by a join and compared by their stored bytes. Neither depends on a collation's order, and `*=` tells
   * 0 from -0 and needs no equality operator, which json lacks.
   */
  findDiffering(): string {
    const { columns, key } = this.layout;
    const staged = (column: LaidColumn): string => `s.${stagedName(columns.indexOf(column))}`;
    const held = ({ name }: LaidColumn): string => `t.${quoted(name)}`;
    const same = (some: readonly LaidColumn[]): string =>
      `row(${some.map(staged).join()})::record *= row(${some.map(held).join()})::record`;
    const absent = (side: typeof held): string => key.map((member) => `${side(member)} is null`).join(" and ");
    return `create temporary table ${DIFFERING} on commit drop as
      select s.*, ${key.map((member, index) => `coalesce(${held(member)}, ${staged(member)}) as k${index}`).join()},
        case when ${absent(held)} then 'missing' when ${absent(staged)} then 'extra' else 'different' end as problem,
        array[${columns.map((column) => same([column])).join()}] as equal
      from ${STAGE} s full join ${this.table} t on ${key.map((member) => `${held(member)} = ${staged(member)}`).join(" and ")}
      where not ${same(columns)}`;
  }

  countDiffering(): string {
    return `select problem, count(*) from ${DIFFERING} group by problem`;
  }

  /** Some of each problem, so that many of one do not hide another. */
  examples(): string {
    const members = this.layout.key.flatMap(({ suffix }, index) =>
      suffix === "" ? `to_json(k${index}) #>> '{}'` : [],
    );
    const ofEach = ["different", "missing", "extra"].map(
      (problem) =>
        `(select row_number() over () as place, array[${members.join()}] as members, problem, equal
          from ${DIFFERING} where problem = '${problem}' limit ${MAX_EXAMPLES})`,
    );
    return `${ofEach.join(" union all ")} order by place, problem limit ${MAX_EXAMPLES}`;
  }

  repair(): string {
    const rows = (problem: string): string => `(select * from ${DIFFERING} where problem = '${problem}')`;
    const deletion = this.delete(rows("extra"), (index) => `k${index}`);
    return [deletion, this.update(rows("different")) ?? [], this.insert(rows("missing"))].flat().join("; ");
  }
}
