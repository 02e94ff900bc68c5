import type { VNode } from "preact";
import { linkTo } from "../shell/route.js";
import { useSession } from "../shell/session.js";
import { utcText } from "./figures.js";
import { Name } from "./stored-text.js";

/** A LanceDB table's version, in a commit id of one. */
export function tableVersion(id: string): string | undefined {
  return /^v\d+/.exec(id)?.[0];
}

/** A graph's ids begin with the time, so it is their ends that differ. */
export function shortId(id: string): string {
  return tableVersion(id) ?? id.slice(-7);
}

export function CommitLink({ id, opens }: { id: string; opens?: boolean }): VNode {
  const { graph } = useSession().route;
  return (
    <a class="id" href={linkTo(graph, "commit", { id })} title={id} data-opens={opens}>
      {shortId(id)}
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

/** `brief` leaves today's date out. */
export function Time({ at, brief }: { at: number; brief?: boolean }): VNode {
  const text = utcText(at);
  const today = text.startsWith(utcText(Date.now() * 1000).slice(0, 10));
  return (
    <time dateTime={`${text.replace(" ", "T")}Z`} title={`${text} UTC`}>
      {brief === true ? (today ? text.slice(11) : text.slice(0, 16)) : `${text} UTC`}
    </time>
  );
}
