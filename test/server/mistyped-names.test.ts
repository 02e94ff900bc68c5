import { beforeAll, expect, test } from "vitest";
import { json, newShop, SCHEMA, served } from "./shop.js";

let server;
beforeAll(async () => void (server = await served((await newShop()).graph)));

const mutate = (query, rest = {}) => ["mutate", json({ query, ...rest })];
const plan = (schema_source) => ["schema/plan", json({ schema_source })];

test.each([
  ["graph id", "shop", ["/graphs/shpo/changes"]],
  ["query parameter", "cursor", ["changes?cusror=x"]],
  ["type in GQ", "Item", mutate('query q() { delete Itme where sku = "a" }')],
  ["property in a where", "price", mutate("query q() { delete Item where prise = 1 }")],
  ["property that is set", "note", mutate('query q() { update Item set { ntoe: "" } where sku = "a" }')],
  ["parameter that is used", "wanted", mutate("query q($wanted: String) { delete Item where sku = $watned }")],
  [
    "parameter that is given",
    "sku",
    mutate("query q($sku: String) { delete Item where sku = $sku }", { params: { SKU: "" } }),
  ],
  ["parameter's type", "String", mutate("query q($sku: string) { delete Item where sku = $sku }")],
  ["query's name", "remove", mutate('query remove() { delete Item where sku = "a" }', { name: "remvoe" })],
  ["verb", "delete", mutate('query q() { delte Item where sku = "a" }')],
  ["keyword", "node", plan("nod A {}")],
  ["property type", "DateTime", plan("node A { at: Datetime }")],
  ["endpoint", "Shelf", plan("node Shelf {} edge E: Shelf -> Shlef")],
  ["interface", "Named", plan("interface Named {} node A implements Nmaed {}")],
  ["property in a constraint", "name", plan("node A { name: String @unique(nmae) }")],
  ["constraint", "@unique", plan("node A { @uniqe(name) name: String }")],
  ["constraint after a property", "@range", plan("node A { n: I32 @rnage(n, 1..2) }")],
  ["source of an embedding", "text", plan('node A { text: String v: Vector(2) @embed("txet") }')],
  ["option of an annotation", "model", plan('node A { t: String v: Vector(2) @embed(t, modle="m") }')],
  ["previous name", "Shelf", ["schema/apply", json({ schema_source: `${SCHEMA} node Rack @rename_from("Shlef") {}` })]],
])("a mistyped %s is refused with a suggestion of %s", async (_what, meant, [path, init]) => {
  expect((await server.ask(path, init)).body.error).toContain(`(did you mean "${meant}"?)`);
});
