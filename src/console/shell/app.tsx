import type { VNode } from "preact";
import { useEffect, useErrorBoundary, useLayoutEffect, useMemo, useState } from "preact/hooks";
import { splitId } from "../../client/protocol.js";
import { CommitView } from "../changes/commit-view.js";
import { CompareView } from "../changes/compare-view.js";
import { FeedView } from "../feed/feed-view.js";
import { HistoryView } from "../history/history-view.js";
import { Empty, Failure, Waiting } from "../parts/notices.js";
import { Name } from "../parts/stored-text.js";
import { ReviewView } from "../review/review-view.js";
import { RowView } from "../row/row-view.js";
import { SinksView } from "../sinks/sinks-view.js";
import { TablesView } from "../tables/tables-view.js";
import { NotAnswering, useAnswering } from "./answering.js";
import { Header } from "./header.js";
import { linkTo, type Route, useRoute } from "./route.js";
import {
  AskForToken,
  connect,
  listSources,
  type Session,
  SessionContext,
  type Sources,
  unlessForbidden,
} from "./session.js";
import { SignIn } from "./sign-in.js";
import { useStored } from "./stored.js";
import { useLoad } from "./use-load.js";

const VIEWS = new Map<string, () => VNode>([
  ["feed", FeedView],
  ["history", HistoryView],
  ["commit", CommitView],
  ["proposal", CommitView],
  ["compare", CompareView],
  ["review", ReviewView],
  ["sinks", SinksView],
  ["row", RowView],
  ["tables", TablesView],
]);

export function App(): VNode {
  const route = useRoute();
  const [token, setToken] = useStored("sessionStorage", "token");
  const [asking, setAsking] = useState<{ refused: boolean }>();
  const [round, setRound] = useState(0);
  const reload = (): void => setRound((before) => before + 1);
  const graphs = useLoad(asking ? undefined : `${round}`, () => listSources(token));
  const answering = useAnswering();
  const known = asking ? undefined : graphs.latest;
  const home = known && homeOf(route.graph, known);

  useEffect(() => {
    if (home !== undefined) location.replace(home);
    document.title = [route.view, route.graph, "graphfeed"].filter(Boolean).join(" · ");
  }, [route, home]);

  const ask = (refused: boolean): void => {
    setAsking((before) => before ?? { refused: refused && token !== undefined });
    setToken(undefined);
  };
  const signIn = (given: string): void => {
    setToken(given);
    setAsking(undefined);
    reload();
  };

  let content = <Waiting>Connecting…</Waiting>;
  if (asking) content = <SignIn refused={asking.refused} onToken={signIn} />;
  else if (known?.ids.includes(route.graph) === true)
    content = <GraphPage key={`${route.graph} ${round}`} sources={known} {...{ route, token, reload, answering }} />;
  else if (graphs.error !== undefined) content = <Failure error={graphs.error} />;
  else if (known !== undefined && home === undefined) content = <NoSuchGraph id={route.graph} graphs={known.ids} />;

  return (
    <AskForToken.Provider value={ask}>
      <Header route={route} sources={known} onReload={reload} onForget={token ? () => ask(false) : undefined} />
      {!answering && <NotAnswering />}
      <main tabIndex={-1}>{content}</main>
    </AskForToken.Provider>
  );
}

/** Where an address leads that names no source, or a whole database. */
function homeOf(named: string, { ids, remote }: Sources): string | undefined {
  const id = ids.find((one) => named === "" || splitId(one)[0] === named);
  if (id === undefined || id === named) return undefined;
  if (splitId(id)[1] !== undefined) return linkTo(id, "tables");
  return linkTo(id, remote.includes(id) ? "sinks" : "feed");
}

type PageProps = Pick<Session, "route" | "sources" | "reload" | "answering"> & { readonly token: string | undefined };

function GraphPage({ token, ...given }: PageProps): VNode {
  const { route, sources } = given;
  const api = useMemo(() => connect(route.graph, token), [route.graph, token]);
  const isRemote = sources.remote.includes(route.graph);
  const listed = useLoad(isRemote ? undefined : route.view, () => api.branches().catch(unlessForbidden));
  const session = { ...given, api, connect: (id: string) => connect(id, token), branches: listed.latest?.branches };
  return (
    <SessionContext.Provider value={session}>
      {isRemote && route.view !== "sinks" ? <Elsewhere id={route.graph} /> : <Guarded key={route.view} route={route} />}
    </SessionContext.Provider>
  );
}

/** Passing that server's data on would lend this server's token to every viewer. */
function Elsewhere({ id }: { id: string }): VNode {
  return (
    <Empty title="This source is on another server">
      Read the feed and the history of <Name text={id} /> there. This server only delivers it to{" "}
      <a href={linkTo(id, "sinks")}>its sinks</a>.
    </Empty>
  );
}

/** A fault in one view leaves the others within reach. */
function Guarded({ route }: { route: Route }): VNode {
  const caught: readonly unknown[] = useErrorBoundary((error) => reportError(error));
  useLayoutEffect(() => scrollTo(0, 0), []);
  const View = VIEWS.get(route.view);
  if (caught[0] !== undefined) return <Failure error={caught[0]} />;
  if (View !== undefined) return <View />;
  return (
    <Empty title="There is no such page">
      <a href={linkTo(route.graph, "feed")}>Go to the feed</a>
    </Empty>
  );
}

function NoSuchGraph({ id, graphs }: { id: string; graphs: readonly string[] }): VNode {
  return (
    <Empty title="This server has no such graph">
      The link names <Name text={id} />. The server has{graphs.length === 0 ? " none." : ":"}
      {graphs.map((graph) => (
        <>
          {" "}
          <a href={linkTo(graph, "feed")}>{graph}</a>
        </>
      ))}
    </Empty>
  );
}
