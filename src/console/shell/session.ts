/** The server that sent this page, as the viewer's token may see it. */
import { createContext } from "preact";
import { useContext } from "preact/hooks";
import { hasCode } from "../../../feed/errors.js";
import { RemoteGraph } from "../../client/remote-graph.js";
import { Transport } from "../../client/transport.js";
import type { Route } from "./route.js";

export interface Session {
  readonly api: RemoteGraph;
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

export async function graphIds(token: string | undefined): Promise<string[]> {
  const text = await new Transport({ url: serverRoot(), graph: "discovery", token }).text({ path: "" });
  return (JSON.parse(text) as { graphs: { graph_id: string }[] }).graphs.map(({ graph_id }) => graph_id);
}

/** For what a view can do without. */
export function unlessForbidden(error: unknown): undefined {
  if (!hasCode(error, "forbidden")) throw error;
  return undefined;
}
