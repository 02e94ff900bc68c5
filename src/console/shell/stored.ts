/** A text that the browser keeps. Where it refuses storage, the text lasts as long as the page. */
import { useState } from "preact/hooks";

type Area = "localStorage" | "sessionStorage";

export function useStored(area: Area, name: string): [string | undefined, (value: string | undefined) => void] {
  // Several servers can stand behind one origin, under different paths.
  const key = `graphfeed ${location.pathname} ${name}`;
  const [value, setValue] = useState(() => unlessRefused(() => window[area].getItem(key) ?? undefined));
  const store = (next: string | undefined): void => {
    unlessRefused(() => (next === undefined ? window[area].removeItem(key) : window[area].setItem(key, next)));
    setValue(next);
  };
  return [value, store];
}

function unlessRefused<T>(use: () => T): T | undefined {
  try {
    return use();
  } catch {
    return undefined;
  }
}
