import type { VNode } from "preact";
import { useEffect, useErrorBoundary, useLayoutEffect, useMemo, useState } from "preact/hooks";
import { CommitView } from "../changes/commit-view.js";
import { CompareView } from "../changes/compare-view.js";
import { FeedView } from "../feed/feed-view.js";
import { HistoryView } from "../history/history-view.js";
import { Empty, Failure, Waiting } from "../parts/notices.js";
import { Name } from "../parts/stored-text.js";
import { ReviewView } from "../review/review-view.js";
import { SinksView } from "../sinks/sinks-view.js";
import { Header } from "./header.js";
import { linkTo, type Route, useRoute } from "./route.js";
import { AskForToken, connect, graphIds, SessionContext, unlessForbidden } from "./session.js";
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
]);

export function App(): VNode {
  const route = useRoute();
  const [token, setToken] = useStored("sessionStorage", "token");
  const [asking, setAsking] = useState<{ refused: boolean }>();
  const [round, setRound] = useState(0);
  const reload = (): void => setRound((before) => before + 1);
  const graphs = useLoad(asking ? undefined : `${round}`, () => graphIds(token));
  const known = asking ? undefined : graphs.latest;
  const first = known?.[0];

  useEffect(() => {
    if (route.graph === "" && first !== undefined) location.replace(linkTo(first, "feed"));
    document.title = [route.view, route.graph, "graphfeed"].filter(Boolean).join(" · ");
  }, [route, first]);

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
  else if (known?.includes(route.graph) === true)
    content = <GraphPage key={`${route.graph} ${round}`} route={route} token={token} reload={reload} />;
  else if (graphs.error !== undefined) content = <Failure error={graphs.error} />;
  else if (known !== undefined && (route.graph !== "" || first === undefined))
    content = <NoSuchGraph id={route.graph} graphs={known} />;

  return (
    <AskForToken.Provider value={ask}>
      <Header route={route} graphs={known} onReload={reload} onForget={token ? () => ask(false) : undefined} />
      <main tabIndex={-1}>{content}</main>
    </AskForToken.Provider>
  );
}

function GraphPage({ route, token, reload }: { route: Route; token: string | undefined; reload: () => void }): VNode {
  const api = useMemo(() => connect(route.graph, token), [route.graph, token]);
  const listed = useLoad(route.view, () => api.branches().catch(unlessForbidden));
  return (
    <SessionContext.Provider value={{ api, route, branches: listed.latest?.branches, reload }}>
      <Guarded key={route.view} route={route} />
    </SessionContext.Provider>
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
