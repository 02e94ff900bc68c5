import type { VNode } from "preact";
import { useState } from "preact/hooks";
import type { SchemaStep } from "../../../feed/changes/schema-steps.js";
import type { Json } from "../../../feed/values/json-reader.js";
import { figure } from "../parts/figures.js";
import { Failure } from "../parts/notices.js";
import { Name } from "../parts/stored-text.js";
import { Value } from "../parts/value.js";
import { linkTo } from "../shell/route.js";
import { useSession } from "../shell/session.js";
import { useLoad } from "../shell/use-load.js";
import { type Change, pairsOf, textOf } from "./change.js";
import { type Range, withVectors } from "./ranges.js";

/** Of a wide row, until it is unfolded. */
const PROPERTIES = 12;
const DIGEST = /^sha256:[0-9a-f]{64}$/;
export const SIGNS: Readonly<Record<string, string>> = { insert: "+", update: "~", delete: "−" };

interface Props {
  readonly change: Change;
  readonly steps: readonly SchemaStep[];
  /** Where its vectors can be read. Without it, every value is shown as it is. */
  readonly range?: Range;
  /** The branch on which to look for its row's history. Without it, the id may be masked and leads nowhere. */
  readonly branch?: string;
}

interface Cells {
  value(value: Json | undefined, other?: Json): VNode;
  /** The button that reads vectors, if any of these is the digest of one. */
  reveal(...values: (Json | undefined)[]): VNode | false;
}

export function ChangeRow({ change: folded, steps, range, branch }: Props): VNode {
  const [open, setOpen] = useState(false);
  const [wantsVectors, setWantsVectors] = useState(false);
  const whole = useLoad(
    wantsVectors ? "vectors" : undefined,
    async (signal) => range && withVectors(range, folded, signal),
  );
  const change = whole.value ?? folded;
  // Stored text can look like a digest too, so the button claims only to show what is there.
  const isFolded = (value: Json | undefined): value is string =>
    range !== undefined && whole.value === undefined && typeof value === "string" && DIGEST.test(value);
  const reveal = ({ currentTarget: button }: { currentTarget: HTMLElement }): void => {
    // The button is about to go, and would take the focus with it.
    button.closest<HTMLElement>("[data-row]")?.focus({ preventScroll: true });
    setWantsVectors(true);
  };
  const cells: Cells = {
    value: (value, other) =>
      isFolded(value) ? (
        <span class="value digest" title={value}>
          {value.slice(0, 13)}…
        </span>
      ) : (
        <Value value={value} other={other} />
      ),
    reveal: (...values) =>
      values.some(isFolded) && (
        <button class="fold" aria-expanded={false} onClick={reveal}>
          {wantsVectors && whole.error === undefined ? "reading…" : "show"}
        </button>
      ),
  };
  const { body, hidden, label } =
    change.op === "update" ? update(change, steps, open, cells) : image(change, open, cells);
  return (
    <li class={`change ${change.op}`} data-row tabIndex={-1}>
      <div class="subject">
        <span class="sign" role="img" aria-label={change.op} title={change.op}>
          {SIGNS[change.op]}
        </span>
        <Subject change={change} branch={branch} />
      </div>
      <div class="detail">
        {body}
        {whole.error !== undefined && <Failure error={whole.error} />}
      </div>
      {hidden > 0 && (
        <button class="fold rest" data-opens aria-expanded={open} onClick={() => setOpen(!open)}>
          {open ? "fold" : `${figure(hidden)} ${label}`}
        </button>
      )}
    </li>
  );
}

/** An edge's id is left out where it only repeats its ends. */
function Subject({ change: { typeId, typeName, id, before, after }, branch }: Pick<Props, "change" | "branch">): VNode {
  const { route, branches } = useSession();
  // The commits of a deleted branch can still be opened, and have mostly been merged into main.
  const living = branches?.includes(branch ?? "") === false ? undefined : branch;
  const history = branch && linkTo(route.graph, "row", { id, of: typeId, branch: living });
  const ends = Array.from((after ?? before)?.endpoints.values() ?? [], textOf);
  const [from, to] = ends;
  const arrow = from !== undefined && to !== undefined && (
    <>
      <Name text={from} /> → <Name text={to} />
    </>
  );
  const isKeyedByEnds = arrow && id === JSON.stringify(ends);
  return (
    <div>
      <span class="type">
        <Name text={typeName} />
      </span>{" "}
      <a class="entity" href={history} title={history && "The history of this row"}>
        {isKeyedByEnds ? arrow : <Name text={id} />}
      </a>
      {arrow && !isKeyedByEnds && <div class="ends">{arrow}</div>}
    </div>
  );
}

interface Detail {
  readonly body: VNode;
  /** How many properties folding leaves out, and what they are. */
  readonly hidden: number;
  readonly label: string;
}

function image({ before, after }: Change, open: boolean, cells: Cells): Detail {
  const all = [...((after ?? before)?.properties ?? [])];
  const body = (
    <dl class="image">
      {(open ? all : all.slice(0, PROPERTIES)).map(([name, value]) => (
        <div key={name}>
          <dt>
            <Name text={name} />
          </dt>
          <dd>
            {cells.value(value)}
            {cells.reveal(value)}
          </dd>
        </div>
      ))}
    </dl>
  );
  return { body, hidden: all.length - PROPERTIES, label: "more" };
}

function update(change: Change, steps: readonly SchemaStep[], open: boolean, cells: Cells): Detail {
  const all = pairsOf(change, steps);
  const differing = all.filter(({ differs }) => differs);
  const first = differing.slice(0, PROPERTIES);
  const body = (
    <dl class="pairs">
      {(open ? all : first).map(({ name, was, before, after, differs }) => (
        <div key={`${after === undefined ? "-" : "+"}${name}`}>
          <dt>
            <Name text={name} />
            {was !== undefined && (
              <>
                {" (was "}
                <Name text={was} />)
              </>
            )}
          </dt>
          {differs ? (
            <dd>
              <del>{cells.value(before, after)}</del>
              <span class="arrow" role="img" aria-label="becomes">
                {" → "}
              </span>
              <ins>{cells.value(after, before)}</ins>
              {cells.reveal(before, after)}
            </dd>
          ) : (
            <dd>
              {cells.value(after)}
              {cells.reveal(after)}
            </dd>
          )}
        </div>
      ))}
    </dl>
  );
  return { body, hidden: all.length - first.length, label: differing.length > first.length ? "more" : "unchanged" };
}
