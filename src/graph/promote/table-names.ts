/** Where a type's promoted table is, within the graph's folder. */
import type { GraphType } from "../schema/catalog.js";

export function tableName({ kind, name }: Pick<GraphType, "kind" | "name">): string {
  return `${kind}.${name}`;
}

export function tableKey(name: string): string {
  return `tables/${name}.lance`;
}
