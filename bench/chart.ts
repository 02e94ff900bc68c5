/** Times against table sizes as SVG, both on logarithmic scales. */

export interface Panel {
  readonly title: string;
  readonly lines: readonly { readonly name: string; readonly milliseconds: readonly number[] }[];
}

const [PANEL, HEIGHT, LEFT, RIGHT, TOP, BOTTOM] = [480, 340, 62, 315, 40, 295];
const [LEAST, MOST] = [-1, 4];
const LABEL_HEIGHT = 14;
const [OURS, THEIRS] = [
  ["#0b62d6", "#0f8f8a", "#1e3a8a"],
  ["#c2570c", "#8a4fbf", "#6b7280"],
];

export function chart(sizes: readonly number[], panels: readonly Panel[]): string {
  const body = panels.map((one, index) => `<g transform="translate(${index * PANEL})">\n${panel(sizes, one)}\n</g>`);
  return [
    `<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 ${panels.length * PANEL} ${HEIGHT}" font-family="sans-serif" font-size="12">`,
    `<rect width="100%" height="100%" fill="#fff"/>`,
    ...body,
    "</svg>\n",
  ].join("\n");
}

function panel(sizes: readonly number[], { title, lines }: Panel): string {
  const x = (index: number): number => Math.round(LEFT + (index * (RIGHT - LEFT)) / (sizes.length - 1));
  const y = (milliseconds: number): number =>
    Math.round(BOTTOM - ((Math.log10(milliseconds) - LEAST) * (BOTTOM - TOP)) / (MOST - LEAST));
  const parts = [text(LEFT, 22, title, 'font-weight="bold" font-size="14"')];
  for (let power = LEAST; power <= MOST; power++) {
    const label = power < 3 ? `${10 ** power} ms` : `${10 ** (power - 3)} s`;
    parts.push(`<path d="M${LEFT} ${y(10 ** power)}H${RIGHT}" stroke="#e5e7eb"/>`);
    parts.push(text(LEFT - 8, y(10 ** power) + 4, label, 'text-anchor="end"'));
  }
  const compact = new Intl.NumberFormat("en", { notation: "compact" });
  sizes.forEach((rows, index) => parts.push(text(x(index), BOTTOM + 18, compact.format(rows), 'text-anchor="middle"')));
  parts.push(text((LEFT + RIGHT) / 2, BOTTOM + 36, "rows in the table", 'text-anchor="middle"'));

  const colours = { ours: [...OURS], theirs: [...THEIRS] };
  let labelled = 0;
  for (const { name, milliseconds } of lines.toSorted(
    (a, b) => (b.milliseconds.at(-1) ?? 0) - (a.milliseconds.at(-1) ?? 0),
  )) {
    const ours = name.startsWith("graphfeed");
    const colour = (ours ? colours.ours : colours.theirs).shift() ?? "#000";
    const points = milliseconds.map((value, index) => `${x(index)},${y(value)}`).join(" ");
    parts.push(`<polyline points="${points}" fill="none" stroke="${colour}" stroke-width="${ours ? 3 : 1.5}"/>`);
    labelled = Math.max(labelled + LABEL_HEIGHT, y(milliseconds.at(-1) ?? 1) + 4);
    parts.push(text(RIGHT + 8, labelled, name, `fill="${colour}"`));
  }
  return parts.join("\n");
}

function text(x: number, y: number, content: string, attributes: string): string {
  return `<text x="${x}" y="${y}" ${attributes}>${content}</text>`;
}
