/** The controls that change the address. */
import type { VNode } from "preact";
import { useLayoutEffect, useRef } from "preact/hooks";
import { MAIN } from "../../../feed/wire.js";
import { amend, type Params } from "../shell/route.js";
import { useSession } from "../shell/session.js";
import { plainName } from "./stored-text.js";

/** The conditions of several types are typed with semicolons between them, which do not count inside quotes. */
const CONDITION = /(?:"(?:[^"\\]|\\.)*"|`[^`]*`|[^;])+/g;

/** A page belongs to its filters and its ends. */
export const FIRST_PAGE = { page: undefined, skipped: undefined };

export interface Filters {
  readonly kind: readonly string[];
  readonly type: readonly string[];
  readonly op: readonly string[];
  readonly where: readonly string[];
  readonly include: readonly string[];
}

export function filtersIn(params: URLSearchParams): Filters {
  const all = (name: keyof Filters): string[] => params.getAll(name);
  return { kind: all("kind"), type: all("type"), op: all("op"), where: all("where"), include: all("include") };
}

export const NO_FILTERS = filtersIn(new URLSearchParams());

export function isFiltered({ kind, type, op, where, include }: Filters): boolean {
  return [kind, type, op, where, include].some((values) => values.length > 0);
}

export function ClearFilters(): VNode {
  return <button onClick={() => amend({ ...NO_FILTERS, ...FIRST_PAGE })}>Clear filters</button>;
}

interface TextProps {
  readonly label: string;
  readonly value: string;
  readonly placeholder: string;
  /** Without one, the text is also taken when the field is left. */
  readonly button?: string;
  readonly onSubmit: (text: string) => void;
}

export function TextField({ label, value, placeholder, button, onSubmit }: TextProps): VNode {
  const field = useRef<HTMLInputElement>(null);
  const submit = (event: Event): void => {
    event.preventDefault();
    onSubmit(field.current?.value ?? "");
  };
  useLayoutEffect(() => {
    if (field.current !== null) field.current.value = value;
  }, [value]);
  return (
    <form class="field wide" onSubmit={submit} onChange={button === undefined ? submit : undefined}>
      <span aria-hidden="true">{label}</span>
      <input ref={field} aria-label={label} placeholder={placeholder} spellcheck={false} />
      {button !== undefined && <button>{button}</button>}
    </form>
  );
}

interface ChoiceProps {
  readonly label: string;
  readonly param: string;
  readonly options: readonly string[];
  /** What no choice is called. */
  readonly none?: string | undefined;
  readonly fallback?: string | undefined;
  /** What else a choice changes in the address. */
  readonly resets?: Params | undefined;
}

function Choice({ label, param, options, none, fallback = "", resets }: ChoiceProps): VNode {
  const given = useSession().route.params.getAll(param);
  // A link may hold several values, or one that is not on offer.
  const value = given.length === 0 ? fallback : given.join(", ");
  return (
    <label class="field">
      <span>{label}</span>
      <select
        aria-label={label}
        value={value}
        onChange={(event) => amend({ [param]: event.currentTarget.value || undefined, ...resets, ...FIRST_PAGE })}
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
export function BranchChoice({ label, param, none, resets }: Omit<ChoiceProps, "options" | "fallback">): VNode {
  const { branches, route } = useSession();
  const fallback = none === undefined ? MAIN : "";
  if (branches) return <Choice {...{ label, param, none, fallback, resets }} options={branches} />;
  return (
    <label class="field">
      <span>{label}</span>
      <input
        key={route.params.get(param)}
        defaultValue={route.params.get(param) ?? fallback}
        spellcheck={false}
        onChange={(event) =>
          amend({ [param]: event.currentTarget.value.trim() || undefined, ...resets, ...FIRST_PAGE })
        }
      />
    </label>
  );
}

export function FilterFields({ types }: { types: readonly string[] }): VNode {
  const { op, where, include } = filtersIn(useSession().route.params);
  const choose = (param: string, values: readonly string[]): void =>
    amend({ [param]: values.map((value) => value.trim()).filter(Boolean), ...FIRST_PAGE });
  const [type = "Type"] = types;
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
      <TextField
        label="Where"
        value={where.join("; ")}
        placeholder={`${type}: price > 10`}
        onSubmit={(text) => choose("where", text.match(CONDITION) ?? [])}
      />
      <TextField
        label="Include"
        value={include.join(", ")}
        placeholder={`${type}.price`}
        onSubmit={(text) => choose("include", text.split(","))}
      />
    </>
  );
}
