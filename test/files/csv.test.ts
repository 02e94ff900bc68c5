import { gzipSync } from "node:zlib";
import { describe, expect, it } from "vitest";
import { DataFile } from "../../src/import/data-file.js";
import { newGraph, refusal } from "../support/graphs.js";
import { dataFile, exported, loadFile, textOf } from "./data-files.js";

const SCHEMA = `
  node Loaf { slug: String @key  price_cents: U32  note: String? }
  node Tag { label: String }
  node Both { id: I32 }
  edge Both: Loaf -> Loaf
  edge Pairs: Loaf -> Loaf { score: F64? @key(@src, @dst) }`;

async function records(bytes, options = {}, schema = SCHEMA, size?) {
  const file = dataFile(bytes, schema, { type: "Loaf", ...options }, size);
  const text = await textOf(file.jsonl()).catch((error) => Promise.reject(file.reworded(error)));
  return text.split("\n").flatMap((line) => (line === "" ? [] : [JSON.parse(line)]));
}
const refused = async (...args) => (await refusal(records(...args))).message;

describe("a file's layout", () => {
  const PLAIN = "slug,price_cents,note\nrye,450,très €\nbun,80,\n";
  const LOAVES = [
    { type: "Loaf", data: { slug: "rye", price_cents: 450, note: "très €" } },
    { type: "Loaf", data: { slug: "bun", price_cents: 80, note: null } },
  ];
  const WINDOWS = Buffer.from(PLAIN.replace("€", "\x80"), "latin1");

  it.each([
    ["semicolons", PLAIN.replaceAll(",", ";")],
    ["tabs in UTF-16", Buffer.from(`\uFEFF${PLAIN.replaceAll(",", "\t").replaceAll("\n", "\r\n")}`, "utf16le")],
    ["a sep line", `\uFEFFsep=~\r\n${PLAIN.replaceAll(",", "~")}`],
    ["old Mac line ends, and none at the end", PLAIN.replaceAll("\n", "\r").trim()],
    ["Windows-1252", WINDOWS, { encoding: "windows-1252" }],
    ["gzip in two members", Buffer.concat([gzipSync(PLAIN.slice(0, 25)), gzipSync(PLAIN.slice(25))])],
    ["gzip with padding", Buffer.concat([gzipSync(PLAIN), Buffer.alloc(512)])],
    ["a header in other case", PLAIN.replace("slug,price_cents", 'SLUG ,"Price\nCents"')],
    ["titles", `"Prices; 2026,,\nNote,,\nExported:,today\n,,\n${PLAIN}`],
    ["empty rows", PLAIN.replaceAll("\n", "\n,,\n\n  \n")],
    ["trailing delimiters", PLAIN.replaceAll("\n", ",,\n")],
    ["trailing delimiters on the rows alone", PLAIN.replace(/(?<!note)\n/g, ",\n")],
    ["an empty first column", PLAIN.replace(/^(?=.)/gm, ",")],
    ["spaces after the delimiters", PLAIN.replaceAll(",", ", ").replace("très €", '"très €" ')],
    ["totals", `${PLAIN}Total,530,\n`, { totals: "skip" }],
    ["subtotals", `${PLAIN.replace("bun", "Subtotal,450,\nbun")}Total,530,\nGrand Total,530,`, { totals: "skip" }],
    ["totals in another language and dress", `${PLAIN}Somme :,530 €,\n`, { totals: "skip" }],
    ["a database's own ids", "id,slug,price_cents,note\n1,rye,450,très €\n2,bun,80,", { ignoreUnknownColumns: true }],
    ["other columns", PLAIN.replace(/^(?=.)/gm, "x,"), { ignoreUnknownColumns: true }],
    [
      "quotes on every cell",
      PLAIN.replace(/^.+/gm, (row) => `"${row.replaceAll(",", '","')}"`),
      { quotedEmpty: "null" },
    ],
  ])("may have %s", async (_name, bytes, options = {}) => {
    for (const size of [1, 1000]) expect(await records(bytes, options, SCHEMA, size)).toEqual(LOAVES);
  });

  it.each([
    [WINDOWS, /^line 2: the text is not valid UTF-8.*--encoding windows-1252/],
    [PLAIN, /is UTF-8, not windows-1252/, { encoding: "latin1" }],
    [PLAIN.replace("note", "ntoe"), /^line 1: .*"ntoe" \(did you mean "note"\?\).*--ignore-unknown-columns/],
    [PLAIN.replace("note", "Slug"), /columns 1 and 3 are both slug/],
    ["slug,note\n", /no column for price_cents, which Loaf requires/],
    ["rye,450,x\n", /^line 1: expected a header .*slug, price_cents, note, id/],
    ["", /no header/],
    [`pie,1,\n${PLAIN}`, /^line 1: this may be a row.*--header-line 2/],
    [`slug,price_cents\npie,1\n${PLAIN}`, /^line 1: this may be the header of another table.*--header-line 3/],
    ['pie,"1,234"\nslug,price_cents\nrye,1\n', /^line 1: this may be a row/],
    ["slug,note\nrye,x\nNote,Slug\ny,bun\n", /^line 3: the header is here again/, { mode: "upsert" }],
    ['slug\tnote\nrye\t"\nbun\t"\n', /^line 2: the 2 lines .*--no-quotes or --quotes/, { mode: "upsert" }],
    ["label\na\nb\n(2 rows)\n", /^line 4: .*psql --csv/, { type: "Tag" }],
    [`${PLAIN}Total,5,\npie,1,\n`, /^line 4: "Total" may be data/, { totals: "skip" }],
    [`${PLAIN}Total,5,\nTotal,535,\n`, /^line 4: "Total" may be data/, { totals: "skip" }],
    [`${PLAIN}bun Result,80,\n`, /^line 4: "bun Result" may be data or the total of a group/, { totals: "skip" }],
    [`${PLAIN}Total Result,530,\n`, /^line 4: .*--totals skip or --totals keep/],
    [`${PLAIN}Total,R 530,\n`, /^line 4: .*--totals skip or --totals keep/, { currency: ["R"] }],
    [PLAIN + PLAIN, /^line 4: the header is here again/],
    [`${PLAIN}pie,1`, /^line 4: this row has 2 cells and the header has 3/],
    [`${PLAIN}pie,1,5,\n`, /^line 4: this row has 4 cells/],
    [PLAIN.replace("\n", "\npie,1,5,\n"), /^line 2: this row has 4 cells/],
    ["slug,price_cents,note,\npie,1,5,x\n", /^line 2: column 4 has no name/],
    [`${PLAIN}Total,530,\n`, /^line 4: .*--totals skip or --totals keep/],
    [`${PLAIN},530,\n`, /^line 4, column "slug": this is required/],
    [`${PLAIN}pie ,1,\n`, /^line 4, column "slug": "pie " has spaces.*--spaces/],
    [`${PLAIN}pie,1,"open\nbap,2,\n`, /^line 4: a quote opens here and never closes/],
    [`${PLAIN}pie,1,"open\nbap,2,"x"\n`, /^line 4: column 3 starts with a quote.*on line 5/],
    ['"slug","price_cents","note"\n"a","1",""\n', /--quoted-empty text or --quoted-empty null/],
    [PLAIN, /no type "Laof".*did you mean "Loaf"/, { type: "Laof" }],
    [PLAIN, /--type node:Both or --type edge:Both/, { type: "Both" }],
    [PLAIN, /for CSV or TSV, name the type/, { type: undefined }],
    ['{"type":"Loaf"}', /--type is for CSV/],
    [gzipSync(PLAIN).subarray(0, -3), /gzip file is cut short/],
    [Buffer.concat([gzipSync(PLAIN), Buffer.from("pie,1,\n")]), /gzip file is cut short or damaged/],
    [Buffer.from("PK\x03\x04\x14\0"), /xlsx.*save the sheet as CSV/],
    [Buffer.from("PAR1\x15\x04"), /Parquet file is cut short/],
    [gzipSync(Buffer.concat([Buffer.alloc(257, "a"), Buffer.from("ustar\x0000")])), /tar archive/],
  ])("is refused with its cause (%#)", async (bytes, message, options = {}) => {
    expect(await refused(bytes, options)).toMatch(message);
  });

  it.each([1, 50, 1 << 16])("in gzip with a member after zeros is refused (chunks of %i)", async (size) => {
    const bytes = Buffer.concat([gzipSync(PLAIN), Buffer.alloc(300), gzipSync("pie,1,\n")]);
    expect(await refused(bytes, {}, SCHEMA, size)).toMatch(/gzip file is.* damaged/);
  });

  it("with lines that may be rows or one cell is read as the flag says", async () => {
    const notes = async (text, quotes?) =>
      (await records(`slug\tnote\n${text}`, { mode: "upsert", quotes })).map(({ data }) => data.note);
    expect(await notes('rye\t"\nbun\t"\n', false)).toEqual(['"', '"']);
    expect(await notes('rye\t"\nbun\t"\n', true)).toEqual(["\nbun\t"]);
    expect(await notes('rye\t"a\nb"\nbun\t"c\n"\n')).toEqual(["a\nb", "c\n"]);
  });

  it.each([
    [`pie,,\n"Prices\n\n${PLAIN}`, {}, [expect.stringMatching(/^line 1 \("pie"\) and 1 more .*--header-line 4/)]],
    [`pie,,\n${PLAIN}`, { headerLine: 2 }, []],
    [`sep=,\n,,\n${PLAIN}`, {}, []],
  ])("warns of text above the header, unless the flag places the header (%#)", async (csv, options, warnings) => {
    const file = dataFile(csv, SCHEMA, { type: "Loaf", ...options });
    await textOf(file.jsonl());
    expect(file.warnings).toEqual(warnings);
  });

  it("with more columns than a new schema may have comes out in small pieces", async () => {
    const names = Array.from({ length: 4100 }, (_, n) => `p${"x".repeat(200)}${n}`);
    const schema = `node T { ${names.map((name) => `${name}: I32?`).join(" ")} }`;
    const csv = `${names.join().toUpperCase()}\n${`1${",".repeat(4099)}\n`.repeat(20)}`;
    const sizes = [];
    for await (const piece of dataFile(csv, schema, { type: "T" }).jsonl()) sizes.push(piece.length);
    expect(sizes.filter((size) => size > 800_000 && size < 900_000)).toHaveLength(20);
  });

  it("never lets one row settle another", async () => {
    const schema = "node T { k: String @key  n: F64?  d: Date? }";
    for (const rows of [
      ["a;1,5;", "b;1,234;"],
      ["a;;25/12/2026", "b;;03/04/2026"],
    ])
      for (const order of [rows, rows.toReversed()])
        expect(await refused(`k;n;d\n${order.join("\n")}`, { type: "T" }, schema)).toContain("is ambiguous");
  });

  it("with a quote that stays open for ever is refused", async () => {
    const lines = Buffer.from(`${"x".repeat(1 << 16)}\n`);
    async function* endless() {
      for (yield Buffer.from(`${PLAIN}pie,1,"`); ;) yield lines;
    }
    const options = { mode: "merge", type: "Loaf" };
    const file = new DataFile({ name: "", chunks: endless() }, options, async () => SCHEMA, expect.unreachable);
    expect((await refusal(textOf(file.jsonl()))).message).toMatch(/^line 4: .* not closed within 128 MiB/);
  });
});

describe("a load of CSV", () => {
  it("names the user's line in the load's own refusals, after titles and cells of several lines", async () => {
    const graph = await newGraph(SCHEMA);
    const rows = Array.from({ length: 200 }, (_, n) => `l${n},1,"a\r\nb"\r\n`).join("");
    const start = `Prices\r\n\r\nslug,price_cents,note\r\n${rows}\r\n`;
    for (const size of [7, 1 << 16]) {
      const message = async (last) => (await refusal(loadFile(graph, start + last, { type: "Loaf" }, size))).message;
      expect(await message("x,-1,")).toMatch(/^line 405: Loaf.price_cents: the number -1 is outside/);
      expect(await message("l1,1,")).toMatch(/^line 405: Loaf: the id "l1" is on line 6 too/);
    }
    expect((await refusal(loadFile(graph, "id,slug,price_cents\n1,rye,1\n", { type: "Loaf" }))).message).toMatch(
      /the key gives "rye"; --ignore-unknown-columns/,
    );
    expect(await exported(graph)).toBe("");
  });

  it("takes edges and ids, and an upsert changes only the columns that it has", async () => {
    const graph = await newGraph(SCHEMA);
    await loadFile(graph, "slug,price_cents,note\n007,1,x\nb,2,y\n", { type: "Loaf", mode: "append" });
    await loadFile(graph, "Slug,Note\n007,\n", { type: "Loaf", mode: "upsert" });
    await loadFile(graph, "From;To;Score\n007;b;0,5\n", { type: "pairs" });
    await loadFile(graph, "id,from,to\ne1,b,007\n", { type: "edge:Both", mode: "overwrite" });
    await loadFile(graph, "@id,id\nn1,5\n", { type: "node:Both", mode: "overwrite" });
    expect((await exported(graph)).trim().split("\n").map(JSON.parse)).toEqual([
      { edge: "Both", id: "e1", from: "b", to: "007", data: {} },
      { edge: "Pairs", id: '["007","b"]', from: "007", to: "b", data: { score: 0.5 } },
      { type: "Both", id: "n1", data: { id: 5 } },
      { type: "Loaf", id: "007", data: { slug: "007", price_cents: 1 } },
      { type: "Loaf", id: "b", data: { slug: "b", price_cents: 2, note: "y" } },
    ]);
  });

  it.each([
    ["Loaf", "slug,price_cents,note\n,,\n", /no rows, so an overwrite would delete every Loaf/],
    ["Loaf", "slug,price_cents\na,1\n", /no column for note.*--allow-missing-columns/],
    ["edge:Both", "from,to\na,b\n", /no @key and the file has no column id/],
    ["Tag", "id,label\n,x\n", /^line 2, column "id": this is required/],
  ])("under overwrite is refused where a dump of %s would change more than it means to", async (type, csv, message) => {
    expect(await refused(csv, { type, mode: "overwrite" })).toMatch(message);
  });

  it("under merge warns of a column that is missing", async () => {
    const file = dataFile("slug,price_cents\na,1\n", SCHEMA, { type: "Loaf" });
    await textOf(file.jsonl());
    expect(file.warnings).toEqual([expect.stringMatching(/no column for note.*--mode upsert/)]);
  });
});
