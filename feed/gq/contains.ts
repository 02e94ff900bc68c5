/** The built-in search skips ahead only by this much of what it looks for, and beyond that can take quadratic time. */
const BUILT_IN_UNITS = 250;

/** Whether a text holds `part`, in linear time (Knuth, Morris and Pratt). */
export function containing(part: string): (text: string) => boolean {
  if (part.length <= BUILT_IN_UNITS) return (text) => text.includes(part);
  const borders = new Int32Array(part.length);
  const step = (matched: number, code: number): number => {
    let length = matched;
    while (length > 0 && part.charCodeAt(length) !== code) length = borders[length - 1] ?? 0;
    return part.charCodeAt(length) === code ? length + 1 : 0;
  };
  for (let at = 1; at < part.length; at++) borders[at] = step(borders[at - 1] ?? 0, part.charCodeAt(at));
  return (text) => {
    let matched = 0;
    for (let at = 0; at < text.length && matched < part.length; at++) matched = step(matched, text.charCodeAt(at));
    return matched === part.length;
  };
}
