/** How users write a key's members. A dot leads into a struct, and a name in backticks may hold any character. */

const QUOTED = "`(?:[^`]|``)*`";
const SEGMENT = new RegExp(`(?:^|(?<=\\.))(?:${QUOTED}(?=\\.|$)|[^.]*)`, "g");
const MEMBER = new RegExp(`(?:^|(?<=,))(?:(?<=^|[,.])${QUOTED}(?=[,.]|$)|[^,])*`, "g");

/** The members in the value of `--key`, each as it was written. */
export function splitKey(text: string): string[] {
  return piecesOf(text, MEMBER);
}

/** The names on the way to a member. */
export function pathOf(member: string): string[] {
  return piecesOf(member, SEGMENT).map((name) =>
    /^`.*`$/s.test(name) ? name.slice(1, -1).replaceAll("``", "`") : name,
  );
}

/** The text that `splitKey` leaves whole and `pathOf` reads back. */
export function memberText(path: readonly string[]): string {
  return path.map((name) => (/[.,`]/.test(name) ? `\`${name.replaceAll("`", "``")}\`` : name)).join(".");
}

function piecesOf(text: string, piece: RegExp): string[] {
  return [...text.matchAll(piece)].map(([found]) => found);
}
