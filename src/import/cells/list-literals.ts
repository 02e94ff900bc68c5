/** Lists that databases and data frames write in another way than JSON. */

const POSTGRES = /"((?:[^"\\]|\\["\\])*)"|([^ \t-\r"\\{},]+)/y;
/** Only what Python and DuckDB mean alike: to one a bare None is null and \n a line break, and to the other not. */
const QUOTED = /'((?:[^'\\]|\\['\\])*)'|"([^"\\]*)"/y;
/** The patterns take stack for each character of an element. */
const LONGEST = 1 << 20;

/** The elements of `{a,"b c",NULL}` or `['a', "it's"]`, or undefined if the text is neither. */
export function literalElements(text: string): (string | null)[] | undefined {
  const isPostgres = text.startsWith("{");
  if (text.length > LONGEST || !text.endsWith(isPostgres ? "}" : "]")) return undefined;
  // This may be a Python set.
  if (text.startsWith("{'") && text.endsWith("'}")) return undefined;
  const [pattern, separator] = isPostgres ? [POSTGRES, ","] : [QUOTED, ", "];
  const inner = text.slice(1, -1);
  const elements: (string | null)[] = [];
  for (let at = 0; at < inner.length; at = pattern.lastIndex) {
    if (at > 0 && !inner.startsWith(separator, at)) return undefined;
    pattern.lastIndex = at > 0 ? at + separator.length : 0;
    const match = pattern.exec(inner);
    if (match === null) return undefined;
    const [, escaped, plain = ""] = match;
    elements.push(isPostgres && plain === "NULL" ? null : (escaped?.replace(/\\(.)/g, "$1") ?? plain));
  }
  return elements;
}
