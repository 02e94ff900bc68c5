import type { VNode } from "preact";
import { useLayoutEffect } from "preact/hooks";
import { splitId } from "../../client/protocol.js";
import { Keys } from "./keys.js";
import { go, linkTo, type Route } from "./route.js";
import type { Sources } from "./session.js";
import { useStored } from "./stored.js";

const TABS = [
  ["feed", "Feed"],
  ["history", "History"],
  ["compare", "Compare"],
  ["review", "Review"],
  ["sinks", "Sinks"],
  ["row", "Row"],
  ["tables", "Tables"],
] as const;

const TAB_OF = new Map([
  ["commit", "history"],
  ["proposal", "review"],
]);

interface Props {
  readonly route: Route;
  readonly sources: Sources | undefined;
  readonly onReload: () => void;
  readonly onForget: (() => void) | undefined;
}

export function Header({ route, sources, onReload, onForget }: Props): VNode {
  const current = TAB_OF.get(route.view) ?? route.view;
  const has = (id: string, view: string): boolean => {
    if (sources?.remote.includes(id) === true) return view === "sinks";
    return view !== (splitId(id)[1] === undefined ? "tables" : "review");
  };
  const choose = (id: string): void => go(linkTo(id, [current, "feed"].find((view) => has(id, view)) ?? "sinks"));
  return (
    <header class="top">
      <button class="skip" onClick={() => document.querySelector("main")?.focus()}>
        Skip to the content
      </button>
      <span class="brand">
        <img src="console/icon.svg" alt="" width={20} height={20} />
        graphfeed
      </span>
      {sources?.ids.includes(route.graph) === true && (
        <>
          <select
            aria-label="Graph"
            aria-keyshortcuts="g"
            value={route.graph}
            onChange={(event) => choose(event.currentTarget.value)}
          >
            {sources.ids.map((graph) => (
              <option key={graph} value={graph}>
                {graph}
              </option>
            ))}
          </select>
          <nav aria-label="Views">
            {TABS.map(
              ([view, label], index) =>
                has(route.graph, view) && (
                  <a
                    href={linkTo(route.graph, view)}
                    aria-current={view === current ? "page" : undefined}
                    aria-keyshortcuts={`${index + 1}`}
                  >
                    {label}
                  </a>
                ),
            )}
          </nav>
        </>
      )}
      <div class="tools">
        <button class="quiet" aria-keyshortcuts="r" onClick={onReload}>
          Reload
        </button>
        <ThemeSwitch />
        <Keys />
        {onForget && (
          <button class="quiet" onClick={onForget}>
            Forget token
          </button>
        )}
      </div>
    </header>
  );
}

/** Switching back to what the system has means following the system again. */
function ThemeSwitch(): VNode {
  const [chosen, choose] = useStored("localStorage", "theme");
  useLayoutEffect(() => {
    document.documentElement.dataset.theme = chosen ?? "system";
  }, [chosen]);
  const toggle = (): void => {
    const system = matchMedia("(prefers-color-scheme: dark)").matches ? "dark" : "light";
    const next = (chosen ?? system) === "dark" ? "light" : "dark";
    choose(next === system ? undefined : next);
  };
  return (
    <button class="quiet" aria-keyshortcuts="t" title="Switch between light and dark" onClick={toggle}>
      Theme
    </button>
  );
}
