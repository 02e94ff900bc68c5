import type { VNode } from "preact";
import { linkTo } from "../shell/route.js";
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

/** A graph's ids begin with the time, so it is their ends that differ. */
export function shortId(id: string): string {
  return tableVersion(id) ?? id.slice(-7);
}

export function CommitLink({ id, view = "commit", opens }: { id: string; view?: string; opens?: boolean }): VNode {
  const { graph } = useSession().route;
  return (
    <a class="id" href={linkTo(graph, view, { id })} title={id} data-opens={opens}>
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
