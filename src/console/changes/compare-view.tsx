import type { VNode } from "preact";
import { useRef } from "preact/hooks";
import { MAIN } from "../../../feed/wire.js";
import { CommitLink } from "../parts/commit-labels.js";
import { FIRST_PAGE } from "../parts/fields.js";
import { Empty } from "../parts/notices.js";
import { amend, amended } from "../shell/route.js";
import { useSession } from "../shell/session.js";
import { ChangePages } from "./change-pages.js";
import { diffRange, type RangePage } from "./ranges.js";

export function CompareView(): VNode {
  const { api, route, branches = [] } = useSession();
  const [from, to] = [route.params.get("from") ?? "", route.params.get("to") ?? MAIN];
  const fields = { from: useRef<HTMLInputElement>(null), to: useRef<HTMLInputElement>(null) };
  const typed = (end: "from" | "to"): string | undefined => fields[end].current?.value.trim();
  const submit = (event: Event): void => {
    event.preventDefault();
    amend({ from: typed("from"), to: typed("to"), ...FIRST_PAGE });
  };
  const field = (end: "from" | "to", label: string, value: string): VNode => (
    <label class="field wide">
      <span>{label}</span>
      <input
        key={value}
        ref={fields[end]}
        defaultValue={value}
        list="points"
        placeholder="branch or commit id"
        spellcheck={false}
        required
      />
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
        {field("from", "From", from)}
        {field("to", "To", to)}
        <datalist id="points">
          {branches.map((branch) => (
            <option value={branch} />
          ))}
        </datalist>
        <button class="primary">Compare</button>
        <button type="button" onClick={() => amend({ from: typed("to"), to: typed("from"), ...FIRST_PAGE })}>
          Swap
        </button>
      </form>
      {from === "" || to === "" ? (
        <Empty title="Name two points">
          Each is a branch or a commit id, or for a table a version such as v12. They can be in either order.
        </Empty>
      ) : (
        <ChangePages key={JSON.stringify([from, to])} range={diffRange(api, from, to)} heading={heading} />
      )}
    </div>
  );
}
