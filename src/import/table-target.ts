/** The type that a table's rows are of, and which of its parts each column is. */
import { badRequest, type GraphfeedError, listed, quote } from "../../feed/errors.js";
import { didYouMean } from "../../feed/suggest.js";
import type { PropertyType, TypeDefinition } from "../graph/schema/definition.js";
import { BadValue } from "../graph/write/value-input.js";
import type { FileOptions } from "./file-options.js";

/** A property, an endpoint or the id. */
export interface Part {
  readonly name: string;
  readonly type: PropertyType;
  readonly nullable: boolean;
  /** It is an id, or goes into one. */
  readonly identifies: boolean;
  /** Its key in a record, if that is outside `data`. */
  readonly outerKey?: string;
}

/** A column that is loaded. */
export interface Bound {
  readonly part: Part;
  readonly index: number;
  readonly header: string;
}

/** Makes a refusal that names its place in the file. */
export type Refuse = (cause: string) => GraphfeedError;

const TEXT: PropertyType = { form: "scalar", scalar: "String" };

export function isText({ type }: Pick<Part, "type">): boolean {
  return type.form === "scalar" && type.scalar === "String";
}

export class TableTarget {
  readonly parts: readonly Part[];
  private readonly keyed: boolean;
  private readonly byName = new Map<string, Part>();
  /** Undefined for a name that two parts share. */
  private readonly byFoldedName = new Map<string, Part | undefined>();

  /** The parts that `--rename` gives to columns, by the columns' folded names. */
  private readonly renamed = new Map<string, { readonly column: string; readonly part: Part }>();

  /** `name` may start with `node:` or `edge:`, since a node type and an edge type can share one. */
  static named(types: readonly TypeDefinition[], name: string, renames: readonly string[] = []): TableTarget {
    const [, kind, bare = ""] = /^(?:(node|edge):)?(.*)$/s.exec(name) ?? [];
    const candidates = types.filter((type) => kind === undefined || type.kind === kind);
    const exact = candidates.filter((type) => type.name === bare);
    const [type, rival] =
      exact.length > 0
        ? exact
        : candidates.filter((other) => other.kind === "edge" && other.name.toLowerCase() === bare.toLowerCase());
    const names = candidates.map((other) => other.name);
    if (type === undefined)
      throw badRequest(`there is no type ${quote(name)}; the schema has ${listed(names)}${didYouMean(bare, names)}`);
    if (rival !== undefined)
      throw badRequest(`${bare} is both a node type and an edge type; pass --type node:${bare} or --type edge:${bare}`);
    return new TableTarget(type, renames);
  }

  private constructor(
    readonly type: TypeDefinition,
    renames: readonly string[],
  ) {
    const key = type.constraints.flatMap((constraint) => (constraint.rule === "key" ? constraint.fields : []));
    const outer = (name: string, outerKey: string, nullable: boolean): Part => ({
      name,
      outerKey,
      type: TEXT,
      nullable,
      identifies: true,
    });
    this.keyed = key.length > 0;
    this.parts = [
      ...(type.kind === "edge" ? [outer("from", "from", false), outer("to", "to", false)] : []),
      ...type.properties.map((property) => ({ ...property, identifies: key.includes(property.name) })),
      outer(type.properties.some(({ name }) => name === "id") ? "@id" : "id", "id", this.keyed),
    ];
    for (const part of this.parts) {
      this.byName.set(part.name, part);
      this.byFoldedName.set(folded(part.name), this.byFoldedName.has(folded(part.name)) ? undefined : part);
    }
    for (const text of renames) {
      if (text.lastIndexOf("=") < 1) throw badRequest(`--rename takes <column>=<property>, not ${quote(text)}`);
      // A column's name may hold "=", and a property's cannot.
      const [column, name] = [text.slice(0, text.lastIndexOf("=")), text.slice(text.lastIndexOf("=") + 1)];
      const [part, names] = [this.ownPartNamed(name), namesOf(this.parts)];
      if (part === undefined)
        throw badRequest(
          `--rename: ${type.name} has no property ${quote(name)}${didYouMean(name, names)}; it has ${listed(names)}`,
        );
      if (this.renamed.has(folded(column))) throw badRequest(`--rename names the column ${quote(column)} twice`);
      this.renamed.set(folded(column), { column, part });
    }
  }

  /** Case, spaces, `_` and `-` count only where two parts differ by nothing else. */
  partNamed(header: string): Part | undefined {
    return this.renamed.get(folded(header))?.part ?? this.ownPartNamed(header);
  }

  partsNamed(cells: readonly string[]): Set<Part> {
    return new Set(cells.flatMap((cell) => this.partNamed(cell) ?? []));
  }

  /** A column with no name is left to the caller, since it does no harm while it is empty. */
  bind(headers: readonly string[], options: FileOptions, refuse: Refuse, warn: (text: string) => void): Bound[] {
    const bound: Bound[] = [];
    const unknown: string[] = [];
    const unused = [...this.renamed].find(([name]) => !headers.some((header) => folded(header) === name))?.[1].column;
    if (unused !== undefined)
      throw refuse(
        `--rename: the file has no column ${quote(unused)}${didYouMean(unused, headers)}; it has ${listed(headers)}`,
      );
    for (const [index, header] of headers.entries()) {
      const part = this.partNamed(header);
      const earlier = bound.find((other) => other.part === part);
      if (earlier !== undefined)
        throw refuse(`columns ${earlier.index + 1} and ${index + 1} are both ${earlier.part.name}; remove one`);
      if (part !== undefined) bound.push({ part, index, header: header.trim() });
      else if (header.trim() !== "") unknown.push(header.trim());
    }
    const absent = this.parts.filter((part) => !bound.some((column) => column.part === part));
    const { name } = this.type;
    const [stranger] = unknown;
    if (stranger !== undefined && options.ignoreUnknownColumns !== true)
      throw refuse(
        `${name} has no property for the column ${quote(stranger)}${didYouMean(stranger, namesOf(absent))}; it has ` +
          `${listed(namesOf(this.parts))}. Map the column with --rename <column>=<property>, or pass --ignore-unknown-columns to leave out ${listed(unknown)}`,
      );
    if (bound.length === 0) throw refuse(`no column is one of ${name}'s, which are ${listed(namesOf(this.parts))}`);
    this.checkAbsent(absent, options, refuse, warn);
    // A database's dump has ids of its own, and here the key gives the id.
    const keyGivesId = this.keyed && !absent.some(({ identifies }) => identifies);
    return keyGivesId && options.ignoreUnknownColumns === true
      ? bound.filter(({ part }) => part.outerKey !== "id")
      : bound;
  }

  private ownPartNamed(name: string): Part | undefined {
    return this.byName.get(name.trim()) ?? this.byFoldedName.get(folded(name));
  }

  private checkAbsent(absent: Part[], options: FileOptions, refuse: Refuse, warn: (text: string) => void): void {
    const { mode, allowMissingColumns } = options;
    const { name, kind } = this.type;
    const id = absent.find(({ outerKey }) => outerKey === "id");
    const others = absent.filter((part) => part !== id);
    const needed = others.filter((part) => (mode === "upsert" ? this.keyed && id && part.identifies : !part.nullable));
    if (needed.length > 0) throw refuse(`there is no column for ${listed(namesOf(needed))}, which ${name} requires`);
    if (id !== undefined && !this.keyed && mode === "overwrite")
      throw refuse(
        `${name} has no @key and the file has no column ${id.name}, so every overwrite would delete each ${kind} and insert it ` +
          `under a new id. Add a column ${id.name} that stays the same from one file to the next` +
          (kind === "edge" ? ", such as from and to joined" : ""),
      );
    if (others.length === 0 || allowMissingColumns === true || !["overwrite", "merge", "replace"].includes(mode))
      return;
    const effect = `there is no column for ${listed(namesOf(others))}, which becomes null in every row that is loaded`;
    if (mode === "overwrite") throw refuse(`${effect}; add it, or pass --allow-missing-columns`);
    warn(`${effect}; --mode upsert would leave it as it is`);
  }

  /** Makes a line of JSONL from a row. `cell` gives a bound column's JSON, and `refuse` places a fault in it. */
  recordWriter<Row, Column extends Bound>(
    columns: readonly Column[],
    cell: (column: Column, row: Row) => string,
    refuse: (row: Row, column: Column, cause: string) => GraphfeedError,
  ): (row: Row) => string {
    const outer = columns.filter(({ part }) => part.outerKey !== undefined);
    const inner = columns.filter(({ part }) => part.outerKey === undefined);
    const steps = [
      ...outer.map((column) => ({ column, before: `,"${column.part.outerKey ?? ""}":` })),
      ...inner.map((column, at) => ({ column, before: `,${at === 0 ? '"data":{' : ""}"${column.part.name}":` })),
    ];
    const start = `{"${this.type.kind === "node" ? "type" : "edge"}":"${this.type.name}"`;
    const end = inner.length > 0 ? "}}\n" : "}\n";
    return (row) => {
      let text = start;
      for (const { column, before } of steps) {
        try {
          text += before + cell(column, row);
        } catch (error) {
          throw error instanceof BadValue ? refuse(row, column, error.message) : error;
        }
      }
      return text + end;
    };
  }

  /** `unit` is what the file's records are counted in. */
  cellError(unit: "line" | "row", line: number, { header, part }: Bound, cause: string): GraphfeedError {
    return badRequest(`${unit} ${line}, column ${quote(header)}: ${cause}`, {
      input_error: { line, type_name: this.type.name, property: part.name },
    });
  }

  /** A dump that failed looks just like the dump of a table that was emptied. */
  checkRowCount(rows: number, { mode }: FileOptions, refuse: Refuse): void {
    if (rows === 0 && mode === "overwrite")
      throw refuse(
        `the file has columns but no rows, so an overwrite would delete every ${this.type.name}; ` +
          "if that is meant, delete them with graphfeed mutate",
      );
  }
}

function folded(name: string): string {
  return name
    .normalize()
    .toLowerCase()
    .replace(/[\s_-]+/g, "");
}

function namesOf(parts: readonly Part[]): string[] {
  return parts.map(({ name }) => name);
}
