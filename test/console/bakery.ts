/** The manual's bakery after a week of work on several branches. */
import { readFileSync } from "node:fs";
import { vi } from "vitest";
import { ROOT } from "../support/command.js";
import { newGraph, put } from "../support/graphs.js";

const example = (name) => readFileSync(`${ROOT}examples/bakery/${name}`, "utf8");
const loaf = (slug, price_cents, size = "large", more = {}) => ({
  type: "Loaf",
  data: { slug, price_cents, size, ...more },
});
const ingredient = (name, organic = true) => ({ type: "Ingredient", data: { name, organic } });
const contains = (from, to, grams) => ({ edge: "Contains", from, to, data: { grams } });
const taste = (seed) => Array.from({ length: 64 }, (_, at) => Math.round(Math.sin(seed * at + seed) * 1e4) / 1e4);

export async function newBakery() {
  vi.useFakeTimers({ toFake: ["Date"], now: Date.now() - 7 * 86_400_000 });
  try {
    return await grow(await newGraph(example("schema.pg")));
  } finally {
    vi.useRealTimers();
  }
}

async function grow(graph) {
  const later = (actor) => (vi.setSystemTime(Date.now() + 22_637_000), graph.as(actor));
  const write = (actor, branch, ...records) => put(later(actor), records, "merge", { branch, from: "main" });
  const merge = async (source, more = {}) => (await later("owner").merge({ source, ...more })).commit.graph_commit_id;

  for (const name of ["1-open", "2-reprice", "3-discontinue"])
    await later("baker").load([Buffer.from(example(`${name}.jsonl`))], {});
  await write("baker", "main", loaf("baguette", 260, "small"), loaf("sourdough", 590), loaf("pumpkin", 560));
  await write("buyer", "suppliers", ingredient("caraway"), ingredient("butter", false));
  await write("baker", "main", loaf("brioche", 640, "small"), contains("pumpkin", "flour", 450));
  await write("buyer", "suppliers", contains("rye", "caraway", 12.5));
  await merge("suppliers", { delete_branch: true });
  const schema_source = example("schema.pg").replace("note: String?", "note: String?\n  taste: Vector(64)?");
  await later("owner").applySchema({ schema_source });
  await write("indexer", "main", loaf("sourdough", 590, "large", { taste: taste(1) }));
  await write("baker", "menu/winter", loaf("stollen", 1250, "large", { note: "until January" }), ingredient("raisins"));
  await write("owner", "prices", loaf("baguette", 290, "small"), loaf("brioche", 690, "small"));
  await write("baker", "menu/winter", contains("stollen", "raisins", 220), {
    type: "Loaf",
    id: "pumpkin",
    op: "delete",
  });
  await write("buyer", "main", ingredient("spelt"));
  await write("owner", "prices", loaf("rye", 510, "large", { note: "now with caraway" }));
  await merge("main", { target: "menu/winter" });
  await write(
    "baker",
    "menu/winter",
    loaf("sourdough", 620, "large", { note: "48-hour ferment", taste: taste(2) }),
    loaf("brioche", 720, "large"),
    ingredient("butter"),
    contains("rye", "caraway", 15),
  );
  await write("baker", "gluten-free", loaf("buckwheat", 680, "small"), ingredient("buckwheat"));
  const winter = await merge("menu/winter", { delete_branch: true });
  await write("baker", "gluten-free", contains("buckwheat", "buckwheat", 400));
  await write("baker", "main", loaf("baguette", 270, "small", { note: "baked twice a day" }));
  return { graph, winter };
}
