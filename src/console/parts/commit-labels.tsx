import type { VNode } from "preact";
import { type CommitInfo, MAIN } from "../../../feed/wire.js";
import { linkTo, type Params } from "../shell/route.js";
import { useSession } from "../shell/session.js";
import { utcText } from "./figures.js";
import { Name } from "./stored-text.js";

const THIS_YEAR = new Intl.DateTimeFormat("en", {
  month: "short",
  day: "2-digit",
  hour: "2-digit",
  minute: "2-digit",
  hourCycle: "h23",
  timeZone: "UTC",
});

/** A LanceDB table's version, in a commit id of one. */
export function tableVersion(id: string): string | undefined {
  return /^v\d+/.exec(id)?.[0];
}

/** A graph's ids begin with the time, so it is their ends that differ. A table's branches each have their own v12. */
export function useShortId(): (id: string) => string {
  const { branches = [] } = useSession();
  return (id) => {
    const version = tableVersion(id);
    if (version === undefined) return id.slice(-7);
    return branches.length > 1 ? id : version;
  };
}

export function branchOf({ graph_branch }: CommitInfo): string {
  return graph_branch ?? MAIN;
}

interface LinkProps {
  readonly id: string;
  readonly view?: string;
  readonly params?: Params;
  /** Enter on its row follows it. */
  readonly opens?: boolean;
}

/** A commit of a source on another server has no page here. */
export function CommitLink({ id, view = "commit", params, opens }: LinkProps): VNode {
  const { route, sources } = useSession();
  const href = sources.remote.includes(route.graph) ? undefined : linkTo(route.graph, view, { id, ...params });
  return (
    <a class="id" href={href} title={id} data-opens={opens}>
      {useShortId()(id)}
    </a>
  );
}

export function BranchTag({ name }: { name: string }): VNode {
  return (
    <span class="tag">
      <Name text={name} />
    </span>
  );
}

/** `brief` leaves out the year, or for another year the time. */
export function Time({ at, brief }: { at: number; brief?: boolean }): VNode {
  const text = utcText(at);
  const thisYear = text.startsWith(utcText(Date.now() * 1000).slice(0, 4));
  return (
    <time dateTime={`${text.replace(" ", "T")}Z`} title={`${text} UTC`}>
      {brief === true ? (thisYear ? THIS_YEAR.format(at / 1000) : text.slice(0, 10)) : `${text} UTC`}
    </time>
  );
}
