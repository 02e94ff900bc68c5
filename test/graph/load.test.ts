import { describe, expect, it } from "vitest";
import { filesOf } from "../support/folders.js";
import { jsonl, newGraph, put, refusal, reopen } from "../support/graphs.js";
import { linesOf, readFeed, textOf } from "../support/replay.js";

const SCHEMA = `
node Person {
  name: String @key
  email: String? @unique
  age: I32?
  code: String?
  scores: [F32]?
  @range(age, 0..150) @range(scores, ..0.1) @check(code, "^[A-Z]+$")
}
node Team { name: String @key  motto: String? }
node Note { text: String }
node Seat { row: String  place: I32  @key(row, place) }
edge Leads: Team -> Person @card(1..2)
edge Knows: Person -> Person { since: I32?  @key(@src, @dst) }
edge Likes: Person -> Team { @unique(@src, @dst) }`;

const person = (name, more = {}) => ({ type: "Person", data: { name, ...more } });
const team = (name) => ({ type: "Team", data: { name } });
const edge = (type, from, to, more = {}) => ({ edge: type, from, to, ...more });
const drop = (type, id) => ({ type, id, op: "delete" });

async function seededGraph() {
  const graph = await newGraph(SCHEMA);
  await put(graph, [
    edge("Knows", "ann", "bob", { data: { since: 1 } }),
    edge("Leads", "red", "ann", { id: "l1" }),
    edge("Likes", "bob", "red", { id: "k1" }),
    person("ann", { email: "a@x", age: 30 }),
    person("bob", { email: "b@x" }),
    person("cy"),
    team("red"),
  ]);
  return graph;
}

async function changed(graph, records, mode?) {
  const { changes } = await graph.commitChanges(await put(graph, records, mode), {});
  return changes
    .map(JSON.parse)
    .map(({ op, type, id }) => `${op} ${type.name} ${id}`)
    .sort();
}

const exported = async (graph, type) =>
  linesOf(await textOf(await graph.export({ type_names: [type] }))).map(JSON.parse);

describe("load modes", () => {
  it("merge replaces the whole entity, and upsert only what it names", async () => {
    const graph = await seededGraph();
    await put(
      graph,
      [person("ann", { age: 31 }), { type: "Person", id: "bob", data: { email: null, age: 5 } }],
      "upsert",
    );
    expect((await exported(graph, "Person")).map(({ data }) => data)).toEqual([
      { name: "ann", email: "a@x", age: 31 },
      { name: "bob", age: 5 },
      { name: "cy" },
    ]);
    await put(graph, [person("ann", { code: "A" })], "merge");
    expect((await exported(graph, "Person"))[0].data).toEqual({ name: "ann", code: "A" });
  });

  it("append refuses an id that exists", async () => {
    const error = await refusal(put(await seededGraph(), [person("dee"), person("ann")], "append"));
    expect(error).toMatchObject({
      code: "conflict",
      details: {
        key_conflict: { entity_kind: "node", type_name: "Person", entity_id: "ann" },
        input_error: { line: 2 },
      },
    });
  });

  it("overwrite reports only the differences, and leaves other types alone", async () => {
    const records = [person("ann", { email: "a@x", age: 30 }), person("bob"), person("dee")];
    expect(await changed(await seededGraph(), records, "overwrite")).toEqual([
      "delete Person cy",
      "insert Person dee",
      "update Person bob",
    ]);
  });

  it("overwrite does not empty a type that has only delete records", async () => {
    expect(await changed(await seededGraph(), [drop("Person", "cy")], "overwrite")).toEqual(["delete Person cy"]);
  });

  it("answers what it loaded, sorted, and no commit for no records", async () => {
    const graph = (
      await newGraph('node Z { t: String  v: Vector(2)? @embed("t") } node A { n: I32? } edge E: A -> A')
    ).as("ann");
    const text = jsonl([{ type: "Z", data: { t: "" } }, { type: "A", id: "a" }, { type: "A" }, edge("e", "a", "a")]);
    expect(await graph.load([Buffer.from(text)], { mode: "insert" })).toEqual({
      branch: "main",
      base_branch: null,
      branch_created: false,
      mode: "append",
      nodes: [
        { name: "A", entities_loaded: 2 },
        { name: "Z", entities_loaded: 1 },
      ],
      edges: [{ name: "E", entities_loaded: 1 }],
      total_entities: 4,
      actor_id: "ann",
      commit: expect.objectContaining({
        actor_id: "ann",
        graph_branch: null,
        graph_manifest_version: 2,
        kind: "published",
      }),
      embedding_generation: "unsupported",
    });
    expect(await graph.load([Buffer.from("\n \r\n")], {})).toMatchObject({ commit: null, total_entities: 0 });
  });
});

describe("deletes", () => {
  it("take a node's edges with them, in either direction, and pass over an absent id", async () => {
    expect(
      await changed(await seededGraph(), [drop("Person", "bob"), drop("Person", "nobody"), person("dee")]),
    ).toEqual(['delete Knows ["ann","bob"]', "delete Likes k1", "delete Person bob", "insert Person dee"]);
  });

  it("spare an edge that the same load points elsewhere", async () => {
    const changes = await changed(await seededGraph(), [
      drop("Person", "ann"),
      edge("Leads", "red", "cy", { id: "l1" }),
    ]);
    expect(changes).toEqual(['delete Knows ["ann","bob"]', "delete Person ann", "update Leads l1"]);
  });

  it("can name an entity by its key", async () => {
    const records = [edge("Knows", "ann", "bob", { op: "delete" }), { ...person("cy"), op: "delete" }];
    expect(await changed(await seededGraph(), records)).toEqual(['delete Knows ["ann","bob"]', "delete Person cy"]);
  });

  it("of a source free it from its minimum", async () => {
    expect(await changed(await seededGraph(), [drop("Team", "red")])).toEqual([
      "delete Leads l1",
      "delete Likes k1",
      "delete Team red",
    ]);
  });
});

describe("constraints", () => {
  it("let two rows swap a unique value, and let any number hold null", async () => {
    const records = [person("ann", { email: "b@x" }), person("bob", { email: "a@x" }), person("dee"), person("eve")];
    expect(await changed(await seededGraph(), records)).toHaveLength(4);
  });

  it("check a minimum only for sources whose edges change", async () => {
    expect(await changed(await seededGraph(), [team("blue")])).toEqual(["insert Team blue"]);
  });

  it("compare bounds in the property's own precision", async () => {
    expect(await changed(await seededGraph(), [person("dee", { scores: [0.1, null], age: 150 })])).toHaveLength(1);
    const graph = await newGraph("node N { n: I64 @range(n, -0.5..9007199254740992) }");
    await put(graph, ['{"type":"N","data":{"n":9007199254740992}}', '{"type":"N","data":{"n":0}}']);
    for (const n of ["9007199254740993", "-1"]) {
      expect((await refusal(put(graph, [`{"type":"N","data":{"n":${n}}}`]))).message).toContain(
        `${n} is outside @range`,
      );
    }
  });

  it("tell long unique values apart", async () => {
    const graph = await seededGraph();
    const long = "x".repeat(500);
    await put(graph, [person("dee", { email: `${long}1` }), person("eve", { email: `${long}2` })]);
    expect((await refusal(put(graph, [person("fay", { email: `${long}2` })]))).message).toContain(
      'share a value with "eve"',
    );
  });
});

describe("ids", () => {
  it("of several key fields are ordered by property name", async () => {
    expect(await changed(await seededGraph(), [{ type: "Seat", data: { row: "east", place: 4 } }])).toEqual([
      'insert Seat ["4","east"]',
    ]);
  });

  it.each([
    ["I64", "9007199254740993", "9007199254740993"],
    ["U64", "18446744073709551615", "18446744073709551615"],
    ["I32", "-0", "0"],
    ["Bool", "true", "true"],
    ["Date", '"1998-03-02"', "10287"],
    ["DateTime", '"1970-01-01T01:00:00.250+01:00"', "250"],
    ["F64", "1e21", "1000000000000000000000"],
    ["F64", "-1.5e-7", "-0.00000015"],
    ["F64", "-0.0", "0"],
    ["F32", "0.1", "0.1"],
    ["F32", "3.0", "3"],
  ])("from a %s key %s are %s", async (type, value, id) => {
    expect(await changed(await newGraph(`node N { k: ${type} @key }`), [`{"type":"N","data":{"k":${value}}}`])).toEqual(
      [`insert N ${id}`],
    );
  });

  it("one apart above 2^53 stay apart", async () => {
    const graph = await newGraph("node N { k: I64 @key  v: Bool? }");
    await put(graph, ['{"type":"N","data":{"k":9007199254740992}}', '{"type":"N","data":{"k":9007199254740993}}']);
    expect(await changed(graph, ['{"type":"N","data":{"k":9007199254740993,"v":true}}'])).toEqual([
      "update N 9007199254740993",
    ]);
  });

  it("are new ULIDs without a key, and may be given in data unless that is a property", async () => {
    const graph = await newGraph("node N { text: String? } node M { id: I32 }");
    await put(graph, [
      { type: "N" },
      { type: "N" },
      { type: "N", data: { id: "mine" } },
      { type: "M", id: "m", data: { id: 7 } },
    ]);
    const ulid = expect.stringMatching(/^[0-9A-HJKMNP-TV-Z]{26}$/);
    expect((await exported(graph, "N")).map(({ id }) => id)).toEqual([ulid, ulid, "mine"]);
    expect(await exported(graph, "M")).toEqual([{ type: "M", id: "m", data: { id: 7 } }]);
  });

  it("repeated on an edge are last-wins under merge", async () => {
    const graph = await seededGraph();
    await put(
      graph,
      [2, 3].map((since) => edge("knows", "ann", "bob", { data: { since } })),
    );
    expect((await exported(graph, "KNOWS"))[0]).toEqual({
      edge: "Knows",
      id: '["ann","bob"]',
      from: "ann",
      to: "bob",
      data: { since: 3 },
    });
  });
});

describe("a bad load names the line and the cause, and changes no file", () => {
  it.each([
    ['{"type":"Person",', /^line 3, column 18: expected a key in double quotes, found the end/],
    ['{"type":"Person","data":{"name":"a","name":"b"}}', /^line 3, column 37: the key "name" is repeated/],
    ['{"type":"Team","data":{"name":"a"}} x', /^line 3, column 37: more text follows/],
    ["// a comment", /^line 3, column 1: expected a JSON value/],
    ['{"type":"Person","data":{"name":"\\udc00"}}', /^line 3, column 33: .*half of a surrogate/],
    [[person("x")], /^line 3: expected a record, which is one JSON object, found an array; a JSON array is not JSONL/],
    ["[", /^line 3, column 2: .*a JSON array is not JSONL/],
    [{ data: {} }, /^line 3: a record has exactly one of/],
    [{ type: "Person", edge: "Knows" }, /^line 3: a record has exactly one of/],
    [{ type: "person" }, /^line 3: there is no node type "person"; the schema has Person, Team/],
    [{ ...person("x"), age: 3 }, /^line 3: Person: unknown key "age"/],
    [person("x", { agee: 3 }), /^line 3: Person: unknown property "agee"; it has name, email.*did you mean "age"/],
    ['{"type":"Person","data":{"age":NaN}}', /^line 3, column 32: .*only finite numbers/],
    ['{"type":"Person","data":{"age":3,}}', /remove the comma/],
    ["// people", /no comments/],
    [{ ...person("x"), op: "insert" }, /^line 3: Person: op can only be "delete"/],
    [{ type: "Note", op: "delete" }, /^line 3: Note: this record needs an id/],
    [{ type: "Note" }, /^line 3: Note.text: this is required/],
    [{ type: "Note", data: { text: null } }, /^line 3: Note.text: this is required, and cannot be null/],
    [{ type: "Note", id: 5, data: { text: "" } }, /^line 3: Note.id: an id is a string/],
    [
      { type: "Note", id: "a", data: { id: "a", text: "" } },
      /^line 3: Note: give the id at the top or in data, not both/,
    ],
    [{ ...person("x"), id: "y" }, /^line 3: Person.id: the id is "y", but the key gives "x"/],
    [person("x".repeat(70_000)), /^line 3: Person: an id is at most 65536 bytes/],
    [person("dee"), /^line 3: Person: the id "dee" is on line 1 too/],
    [drop("Person", "dee"), /^line 3: Person: the id "dee" is on line 1 too/],
    [person("x", { age: 151 }), /^line 3: Person.age: 151 is outside @range 0..150/],
    [person("x", { scores: [0, 0.2] }), /^line 3: Person.scores: 0.2 is outside @range ..0.1/],
    [person("x", { code: "a1" }), /^line 3: Person.code: "a1" does not match @check/],
    [
      person("x", { email: "a@x" }),
      /^line 3: Person.email: @unique is broken: "x" would share the value "a@x" with "ann"/,
    ],
    [
      person("a", { email: "d@x" }),
      /^line 3: Person.email: @unique is broken: "a" would share the value "d@x" with "dee"/,
    ],
    [edge("Likes", "bob", "red"), /^line 3: Likes.to, from: @unique is broken/],
    [edge("Knows", "ann", "nobody"), /^line 3: Knows.to: there would be no Person with the id "nobody"/],
    [edge("Knows", "red", "ann"), /^line 3: Knows.from: there would be no Person with the id "red"/],
    [{ edge: "Likes", from: "ann" }, /^line 3: Likes.to: this is required/],
    [drop("Person", "ann"), /^line 3: Leads.from: @card\(1..2\) is broken: Team "red" would have 0/],
    [
      jsonl([edge("Leads", "red", "bob"), edge("Leads", "red", "cy")]),
      /^line 4: Leads.from: @card\(1..2\) .* would have 3/,
    ],
    [
      jsonl([drop("Person", "bob"), edge("Likes", "bob", "red", { id: "k1" })]),
      /^line 4: Likes.from: there would be no Person/,
    ],
    [
      jsonl([edge("Knows", "ann", "cy"), edge("Knows", "ann", "cy")]),
      /^line 4: Knows: the id .* is on line 3 too/,
      "append",
    ],
    [{ type: "Note", id: "new" }, /^line 3: Note.text: this is required/, "upsert"],
    [
      edge("Knows", "cy", undefined, { id: '["ann","bob"]' }),
      /^line 3: Knows.id: the id is .*, but the key gives/,
      "upsert",
    ],
    [
      person("ann"),
      /^the overwrite leaves out Person "bob", but the Knows edge .* would still point to it/,
      "overwrite",
    ],
  ])("%#: %s", async (record, message, mode = "merge") => {
    const graph = await seededGraph();
    const files = filesOf(graph.uri);
    const error = await refusal(put(graph, [person("dee", { email: "d@x" }), "", record], mode));
    expect([error.code, error.message]).toEqual(["bad_request", expect.stringMatching(message)]);
    expect(filesOf(graph.uri)).toEqual(files);
  });

  it("also when datasets were staged before the fault was found", async () => {
    const graph = await seededGraph();
    const files = filesOf(graph.uri);
    const people = Array.from({ length: 20_000 }, (_, n) => person(`p${n}`));
    const error = await refusal(put(graph, [...people, edge("Knows", "p1", "nobody")]));
    expect(error.details.input_error).toEqual({ line: 20_001, type_name: "Knows", property: "to" });
    expect(filesOf(graph.uri)).toEqual(files);
  });
});

describe("a load with `from`", () => {
  it("forks a missing branch, whose feed inherits history and leaves main alone", async () => {
    const graph = await seededGraph();
    await put(graph, [person("dee")], "merge", { branch: "a", from: "main" });
    await put(graph, [person("eve")], "merge", { branch: "a/b", from: "a" });
    const onMain = await put(graph, [person("fay")]);
    const cold = await reopen(graph.uri);
    const { blocks, cursor } = await readFeed((request) => cold.poll(request), { branch: "a/b", start: "beginning" });
    expect(blocks.map(({ cause, changes }) => [cause.authored_branch, changes.length])).toEqual([
      ["main", 7],
      ["a", 1],
      ["a/b", 1],
    ]);
    expect((await exported(graph, "Person")).map(({ id }) => id)).toEqual(["ann", "bob", "cy", "fay"]);
    expect((await refusal(graph.poll({ branch: "a", cursor }))).message).toContain("another branch");
    expect((await refusal(graph.poll({ branch: "a", start: `after:${onMain}` }))).message).toContain(
      "not on the first-parent chain",
    );
  });

  it("leaves no branch when it is refused, and without it a missing branch is not found", async () => {
    const graph = await seededGraph();
    await refusal(put(graph, [edge("Knows", "ann", "nobody")], "merge", { branch: "a", from: "main" }));
    expect((await refusal(put(graph, [person("dee")], "merge", { branch: "a" }))).code).toBe("not_found");
  });

  it.each(["", " a", "a//b", "/a", "a..b", "a.lock", "a.01ARZ3NDEKTSV4RRFFQ69G5FAV/b", "é", "a".repeat(256)])(
    "refuses the name %j",
    async (branch) => {
      expect(
        (await refusal(put(await seededGraph(), [person("dee")], "merge", { branch, from: "main" }))).message,
      ).toContain("is not a branch name");
    },
  );
});
