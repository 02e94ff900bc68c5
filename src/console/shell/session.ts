/** The server that sent this page, as the viewer's token may see it. */
import { createContext } from "preact";
import { useContext } from "preact/hooks";
import { GraphfeedError, hasCode } from "../../../feed/errors.js";
import { RemoteGraph } from "../../client/remote-graph.js";
import { Transport } from "../../client/transport.js";
import type { Route } from "./route.js";

export interface Sources {
  readonly ids: readonly string[];
  /** Those of the ids that are behind other servers. This one has only their sinks. */
  readonly remote: readonly string[];
}

export interface Session {
  readonly api: RemoteGraph;
  /** For another source of the same server. */
  readonly connect: (graph: string) => RemoteGraph;
  readonly sources: Sources;
  /** False while the server does not answer, so that nothing on the page can be called current. */
  readonly answering: boolean;
  readonly route: Route;
  /** Undefined until they are known, and where the token may not list them. */
  readonly branches: readonly string[] | undefined;
  /** Reads everything on the page anew. */
  readonly reload: () => void;
}

export const SessionContext = createContext<Session | undefined>(undefined);

/** Asks the viewer for a token. `refused` says that the server did not know the last one. */
export const AskForToken = createContext<(refused: boolean) => void>(() => undefined);

export function useSession(): Session {
  const session = useContext(SessionContext);
  if (session === undefined) throw new Error("a view was drawn without a graph");
  return session;
}

/** The page is at `<root>/console`, also behind a proxy that adds a prefix. */
function serverRoot(): string {
  return new URL(".", location.href).href;
}

export function connect(graph: string, token: string | undefined): RemoteGraph {
  return new RemoteGraph({ url: serverRoot(), graph, token });
}

export async function listSources(token: string | undefined): Promise<Sources> {
  const text = await new Transport({ url: serverRoot(), graph: "discovery", token }).text({ path: "" });
  const { graphs, remote_sources: remote = [] } = JSON.parse(text) as {
    graphs: { graph_id: string }[];
    remote_sources?: string[];
  };
  return { ids: [...graphs.map(({ graph_id }) => graph_id), ...remote], remote };
}

/** For what a view can do without. */
export function unlessForbidden(error: unknown): undefined {
  if (!hasCode(error, "forbidden")) throw error;
  return undefined;
}

/** For a commit or a branch that may have gone, or be hidden from this token. */
export function unlessUnreadable(error: unknown): undefined {
  const unreadable =
    error instanceof GraphfeedError &&
    (error.rejectsCursor || ["not_found", "forbidden", "change_feed_gap"].includes(error.code));
  if (!unreadable) throw error;
  return undefined;
}
