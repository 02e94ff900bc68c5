import type { VNode } from "preact";
import { useLayoutEffect, useRef, useState } from "preact/hooks";
import { MAIN } from "../../../feed/wire.js";
import { CommitLink } from "../parts/commit-labels.js";
import { FIRST_PAGE } from "../parts/fields.js";
import { Empty, Failure, Waiting, type Words } from "../parts/notices.js";
import { amend, amended } from "../shell/route.js";
import { useSession } from "../shell/session.js";
import { ChangePages } from "./change-pages.js";
import { diffRange, type RangePage } from "./ranges.js";
import { useFullIds } from "./short-ids.js";

/** A time, a table's version or a graph's commit. */
const NO_BRANCH = /^(at:|v\d+(-|$)|[0-9A-Z]{26}$)/;
const MISSING: Words = [
  "Not found",
  "For a commit of a branch that was deleted or that you cannot list, give its whole id.",
];

export function CompareView(): VNode {
  const { api, route, branches } = useSession();
  const [from, to] = [route.params.get("from") ?? "", route.params.get("to") ?? MAIN];
  const fields = { from: useRef<HTMLInputElement>(null), to: useRef<HTMLInputElement>(null) };
  const typed = (end: "from" | "to"): string | undefined => fields[end].current?.value.trim();
  const { value: areFull, error } = useFullIds("from", "to");
  // A branch may have moved, so the same two names are compared anew.
  const [round, setRound] = useState(0);
  useLayoutEffect(() => {
    if (fields.from.current !== null) fields.from.current.value = from;
    if (fields.to.current !== null) fields.to.current.value = to;
  }, [from, to]);
  // A token may read a branch without being allowed to list the branches.
  const isBranch = (end: string): boolean => branches?.includes(end) ?? !NO_BRANCH.test(end);
  const submit = (event: Event): void => {
    event.preventDefault();
    if (typed("from") === from && typed("to") === to) setRound(round + 1);
    amend({ from: typed("from"), to: typed("to"), ...FIRST_PAGE });
  };
  const field = (end: "from" | "to", label: string): VNode => (
    <label class="field wide">
      <span>{label}</span>
      <input ref={fields[end]} list="points" placeholder="branch or commit id" spellcheck={false} required />
    </label>
  );
  const heading = (page: RangePage): VNode => (
    <p class="facts">
      <span>
        Net change from <CommitLink id={page.from ?? from} /> to <CommitLink id={page.to} />
      </span>
      {(page.from !== from || page.to !== to) && (
        <a href={amended(route, { from: page.from, to: page.to, ...FIRST_PAGE })}>Pin the link to these commits</a>
      )}
    </p>
  );
  return (
    <div class="stack">
      <form class="bar" onSubmit={submit}>
        <h1>Compare</h1>
        {field("from", "From")}
        {field("to", "To")}
        <datalist id="points">
          {branches?.map((branch) => (
            <option value={branch} />
          ))}
        </datalist>
        <button class="primary">Compare</button>
        <button type="button" onClick={() => amend({ from: typed("to"), to: typed("from"), ...FIRST_PAGE })}>
          Swap
        </button>
      </form>
      {error !== undefined && <Failure error={error} />}
      {areFull !== true && error === undefined && <Waiting>Looking for the commit…</Waiting>}
      {from === "" || to === "" ? (
        <Empty title="Name two points">
          Each is a branch, a commit id or a time such as at:-24h, or for a table a version such as v12. They can be in
          either order.
        </Empty>
      ) : (
        areFull === true && (
          <ChangePages
            key={JSON.stringify([from, to, round])}
            range={diffRange(api, from, to)}
            branch={[to, from].find(isBranch) ?? MAIN}
            missing={MISSING}
            heading={heading}
          />
        )
      )}
    </div>
  );
}
