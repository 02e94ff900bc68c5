import { badRequest, quote } from "../errors.js";
import type { EntityKind, EntityType } from "../source.js";
import type { Op } from "./net.js";

export interface FilterRequest {
  readonly kind?: readonly string[] | undefined;
  readonly type?: readonly string[] | undefined;
  readonly op?: readonly string[] | undefined;
}

const KINDS: readonly EntityKind[] = ["node", "edge"];
const OPS: readonly Op[] = ["insert", "update", "delete"];

/** Values are ORed within a parameter and ANDed across them. */
export class Filter {
  private readonly kinds: readonly string[];
  private readonly types: readonly string[];
  private readonly ops: readonly string[];

  constructor(request: FilterRequest) {
    this.kinds = canonical("kind", request.kind, KINDS);
    this.types = canonical("type", request.type);
    this.ops = canonical("op", request.op, OPS);
  }

  /** What cursors and tokens are bound to. Order and repeats do not show in it. */
  get binding(): string {
    return JSON.stringify([this.kinds, this.types, this.ops]);
  }

  takesType(type: EntityType): boolean {
    if (this.kinds.length > 0 && !this.kinds.includes(type.kind)) return false;
    return this.types.length === 0 || this.types.some((name) => isNamed(type, name));
  }

  takesOp(op: Op): boolean {
    return this.ops.length === 0 || this.ops.includes(op);
  }
}

/** Edge type names resolve without regard to case. */
export function isNamed(type: Pick<EntityType, "kind" | "name">, name: string): boolean {
  return type.name === name || (type.kind === "edge" && type.name.toLowerCase() === name.toLowerCase());
}

function canonical(parameter: string, values: readonly string[] = [], allowed?: readonly string[]): string[] {
  const bad = values.find((value) => allowed?.includes(value) === false);
  if (bad !== undefined)
    throw badRequest(`${parameter} must be one of ${allowed?.join(", ") ?? ""}, not ${quote(bad)}`);
  return [...new Set(values)].sort();
}
