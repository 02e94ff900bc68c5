/** A key presses whatever on the page declares it in `aria-keyshortcuts`. Nothing that writes declares one. */
import type { VNode } from "preact";
import { useLayoutEffect, useRef } from "preact/hooks";
import { useStored } from "./stored.js";

const KEYS = [
  [["1", "2", "3", "4", "5", "6", "7"], "Feed, history, compare, review, sinks, row, tables"],
  [["j", "k"], "Next and previous row"],
  [["l", "h"], "From the history to a commit’s changes, and back"],
  [["Enter"], "Open the row, or unfold it"],
  [["]", "["], "Next and previous page of changes"],
  [[".", ","], "Older and newer history"],
  [["/"], "Go to the first field"],
  [["Esc"], "Leave a field, or close this list"],
  [["p"], "Pause or resume the feed"],
  [["g"], "Choose a graph"],
  [["r"], "Reload"],
  [["t"], "Light or dark"],
  [["?"], "This list"],
] as const;

const PLACES = new Map([
  ["/", "main :is(select, input)"],
  ["l", ".pane [data-row]"],
  ["h", "[data-row][aria-current=true]"],
]);

export function Keys(): VNode {
  const dialog = useRef<HTMLDialogElement>(null);
  const [off, setOff] = useStored("localStorage", "keys off");
  useLayoutEffect(() => {
    if (off === undefined) addEventListener("keydown", onKey);
    return () => removeEventListener("keydown", onKey);
  }, [off]);
  return (
    <>
      <button class="quiet" aria-keyshortcuts="?" onClick={() => dialog.current?.showModal()}>
        Keys <kbd aria-hidden="true">?</kbd>
      </button>
      <dialog ref={dialog} aria-labelledby="keys-title">
        <h2 id="keys-title">Keys</h2>
        <dl class="keys">
          {KEYS.map(([keys, meaning]) => (
            <>
              <dt>
                {keys.map((key) => (
                  <kbd>{key}</kbd>
                ))}
              </dt>
              <dd>{meaning}</dd>
            </>
          ))}
        </dl>
        <form method="dialog" class="bar">
          <label>
            <input type="checkbox" checked={off === undefined} onChange={() => setOff(off ? undefined : "yes")} />
            Use these keys
          </label>
          <button class="end" autofocus>
            Close
          </button>
        </form>
      </dialog>
    </>
  );
}

function onKey(event: KeyboardEvent): void {
  const { key, target } = event;
  // Some keyboards type the brackets with AltGr or Option, so only Alt with a letter or digit is left to the browser.
  const modified = event.metaKey || (event.ctrlKey && !event.altKey) || (event.altKey && /^\w/.test(key));
  if (modified || !(target instanceof HTMLElement) || document.querySelector("dialog[open]")) return;
  if (target.matches("select, input:not([type=checkbox])")) {
    if (key === "Escape") document.querySelector("main")?.focus({ preventScroll: true });
    return;
  }
  const acted = key === "j" || key === "k" ? step(target, key === "j" ? 1 : -1) : press(key, target);
  if (acted) event.preventDefault();
}

function shown(selector: string, within: ParentNode = document): HTMLElement[] {
  return [...within.querySelectorAll<HTMLElement>(selector)].filter((element) => element.checkVisibility());
}

function step(from: HTMLElement, by: number): boolean {
  const rows = shown("[data-row]");
  const at = rows.findLastIndex((row) => row.contains(from));
  (at < 0 ? (rows.find((row) => row.ariaCurrent === "true") ?? rows[0]) : rows[at + by])?.focus();
  return true;
}

function press(key: string, from: HTMLElement): boolean {
  let control = shown("[aria-keyshortcuts]").find((element) => element.getAttribute("aria-keyshortcuts") === key);
  const place = PLACES.get(key);
  if (place !== undefined) [control] = shown(place);
  if (key === "Enter" && from.matches("[data-row]:not(a)")) [control] = shown("[data-opens]", from);
  if (control?.matches("select, input, [data-row]") === true) control.focus();
  else control?.click();
  return control !== undefined;
}
