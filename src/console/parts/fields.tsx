/** The controls that change the address. */
import type { VNode } from "preact";
import { MAIN } from "../../../feed/wire.js";
import { amend } from "../shell/route.js";
import { useSession } from "../shell/session.js";
import { plainName } from "./stored-text.js";

/** A page belongs to its filters and its ends. */
export const FIRST_PAGE = { page: undefined, skipped: undefined };

export interface Filters {
  readonly kind: readonly string[];
  readonly type: readonly string[];
  readonly op: readonly string[];
}

export function filtersIn(params: URLSearchParams): Filters {
  return { kind: params.getAll("kind"), type: params.getAll("type"), op: params.getAll("op") };
}

export function isFiltered({ kind, type, op }: Filters): boolean {
  return kind.length + type.length + op.length > 0;
}

export function ClearFilters(): VNode {
  return (
    <button onClick={() => amend({ kind: undefined, type: undefined, op: undefined, ...FIRST_PAGE })}>
      Clear filters
    </button>
  );
}

interface ChoiceProps {
  readonly label: string;
  readonly param: string;
  readonly options: readonly string[];
  /** What no choice is called. */
  readonly none?: string | undefined;
  readonly fallback?: string | undefined;
}

function Choice({ label, param, options, none, fallback = "" }: ChoiceProps): VNode {
  const given = useSession().route.params.getAll(param);
  // A link may hold several values, or one that is not on offer.
  const value = given.length === 0 ? fallback : given.join(", ");
  return (
    <label class="field">
      <span>{label}</span>
      <select
        aria-label={label}
        value={value}
        onChange={(event) => amend({ [param]: event.currentTarget.value || undefined, ...FIRST_PAGE })}
      >
        {none !== undefined && <option value="">{none}</option>}
        {[...new Set([...options, value])].filter(Boolean).map((option) => (
          <option key={option} value={option}>
            {plainName(option)}
          </option>
        ))}
      </select>
    </label>
  );
}

/** Without `none`, no choice means main. A token that may not list the branches can still type a name. */
export function BranchChoice({ label, param, none }: Pick<ChoiceProps, "label" | "param" | "none">): VNode {
  const { branches, route } = useSession();
  const fallback = none === undefined ? MAIN : "";
  if (branches) return <Choice {...{ label, param, none, fallback }} options={branches} />;
  return (
    <label class="field">
      <span>{label}</span>
      <input
        key={route.params.get(param)}
        defaultValue={route.params.get(param) ?? fallback}
        spellcheck={false}
        onChange={(event) => amend({ [param]: event.currentTarget.value.trim() || undefined, ...FIRST_PAGE })}
      />
    </label>
  );
}

export function FilterFields({ types }: { types: readonly string[] }): VNode {
  const { op } = filtersIn(useSession().route.params);
  const toggle = (one: string): void =>
    amend({ op: op.includes(one) ? op.filter((other) => other !== one) : [...op, one], ...FIRST_PAGE });
  return (
    <>
      <Choice label="Type" param="type" options={types} none="all" />
      <Choice label="Kind" param="kind" options={["node", "edge"]} none="all" />
      <div class="toggles" role="group" aria-label="Show only these operations">
        {["insert", "update", "delete"].map((one) => (
          <button aria-pressed={op.includes(one)} onClick={() => toggle(one)}>
            {one}s
          </button>
        ))}
      </div>
    </>
  );
}
