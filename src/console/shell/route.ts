/** All that a view shows is in the address, as `#/<graph>/<view>?<parameters>`. So any state is a link, and no link is a write. */
import { useEffect, useState } from "preact/hooks";

export interface Route {
  readonly graph: string;
  readonly view: string;
  readonly params: URLSearchParams;
}

/** An undefined value takes the parameter away. */
export type Params = Readonly<Record<string, string | readonly string[] | undefined>>;

function currentRoute(): Route {
  const [, graph = "", view = "", query = ""] = /^#\/([^/?]*)\/?([^?]*)\??(.*)$/s.exec(location.hash) ?? [];
  return {
    graph: new URLSearchParams(`id=${graph}`).get("id") ?? "",
    view: view || "feed",
    params: new URLSearchParams(query),
  };
}

export function useRoute(): Route {
  const [route, setRoute] = useState(currentRoute);
  useEffect(() => {
    const follow = (): void => setRoute(currentRoute());
    follow();
    addEventListener("hashchange", follow);
    return () => removeEventListener("hashchange", follow);
  }, []);
  return route;
}

export function linkTo(graph: string, view: string, params: Params = {}): string {
  return amended({ graph, view, params: new URLSearchParams() }, params);
}

/** The link to the same view with some parameters changed. */
export function amended({ graph, view, params }: Route, changes: Params): string {
  const next = new URLSearchParams(params);
  for (const [name, given] of Object.entries(changes)) {
    next.delete(name);
    for (const value of [given ?? []].flat()) next.append(name, value);
  }
  return `#/${encodeURIComponent(graph)}/${view}${next.size > 0 ? "?" : ""}${next.toString()}`;
}

export function go(link: string): void {
  location.hash = link;
}

/** Goes there from the address as it is now, which a render may not have caught up with. */
export function amend(changes: Params): void {
  go(amended(currentRoute(), changes));
}

/** The same, but in place of the present address, so that going back passes over it. */
export function correct(changes: Params): void {
  const route = currentRoute();
  if (amended(route, changes) === amended(route, {})) return;
  history.replaceState(null, "", amended(route, changes));
  dispatchEvent(new HashChangeEvent("hashchange"));
}
