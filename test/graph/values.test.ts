import { describe, expect, it } from "vitest";
import { newGraph, put, refusal, reopen } from "../support/graphs.js";
import { linesOf, readFeed, textOf } from "../support/replay.js";

/** For each type: what may be written, and how it is read back if that differs. */
const VALUES = {
  String: [['""'], ['"\uFEFFa\\u0000\\n😀\'"'], ['"\\u00e9"', '"é"']],
  Bool: [["true"], ["false"]],
  I32: [["-2147483648"], ["2147483647"], ["3.0", "3"]],
  U32: [["4294967295"], ["0"]],
  I64: [["-9223372036854775808"], ["9223372036854775807"], ["9007199254740993"], ["9007199254740992"]],
  U64: [["18446744073709551615"], ["0"]],
  F32: [["0.1"], ["0.30000001192092896", "0.3"], ["16777217", "16777216.0"], ["-0.0"], ["0.0"], ["3.4028235e38"]],
  F64: [
    ["3", "3.0"],
    ["0.1"],
    ["1e10", "1.0e10"],
    ["-0.0"],
    ["0.0"],
    ["1.7976931348623157e308"],
    ["5e-324", "5.0e-324"],
  ],
  Date: [['"1998-03-02"'], ["-1", '"1969-12-31"'], ['"0001-01-01"'], ['"2024-02-29"'], ['"+275760-09-13"']],
  DateTime: [
    ['"1998-03-02T08:30:00.250"'],
    ['"1998-03-02T08:30:00.000000Z"', '"1998-03-02T08:30:00"'],
    ['"1998-03-02 00:30-0230"', '"1998-03-02T03:00:00"'],
    ['"1998-03-02"', '"1998-03-02T00:00:00"'],
    ["-1", '"1969-12-31T23:59:59.999"'],
  ],
  Blob: [['"base64:"'], ['"base64:AP8="']],
  "enum(b, a-1)": [['"a-1"'], ['"b"']],
  "[String]": [["[]"], ['["a, b"]'], ['["a","b"]'], ['[""]'], ["[null]"]],
  "[Bool]": [["[true,null,false]"], ["[true,false,false]"]],
  "[I64]": [["[9007199254740993,null]"], ["[9007199254740993,0]"]],
  "[F64]": [["[0.0]"], ["[-0.0]"]],
  "[Date]": [['["1998-03-02",0]', '["1998-03-02","1970-01-01"]']],
  "[DateTime]": [["[1]", '["1970-01-01T00:00:00.001"]']],
  "Vector(3)": [["[0.1,1,-0.0]", "[0.1,1.0,-0.0]"], ["[0.1,1.0,0.0]"]],
};

describe.each([
  ["inline", 0],
  ["in Lance", 300_000],
])("stored %s", (_, padding) => {
  it.each(Object.entries(VALUES))(
    "every %s is read back exactly, and differs from the others and from null",
    async (type, cases) => {
      const graph = await newGraph(`node N { k: String @key  constructor: ${type}?  pad: String }`);
      const record = (value) => `{"type":"N","data":{"k":"a","constructor":${value},"pad":"${"x".repeat(padding)}"}}`;
      const steps = [...cases, ["null"]];
      for (const [written, read = written] of steps) {
        await put(graph, [record(written)]);
        const [line] = linesOf(await textOf(await graph.export({})));
        expect(line.replace(/x{1000,}/, "")).toBe(
          `{"type":"N","id":"a","data":{"k":"a",${read === "null" ? "" : `"constructor":${read},`}"pad":""}}`,
        );
        expect((await graph.commitChanges(await put(graph, [line]), {})).changes).toEqual([]);
      }

      const cold = await reopen(graph.uri);
      const { changes } = await readFeed((request) => cold.poll(request), { start: "beginning" });
      const images = changes.map((change) =>
        [...change.matchAll(/"constructor":(.*?),"pad"/g)].map((match) => match[1]),
      );
      const reads = steps.map(([written, read = written]) => read);
      expect(images).toEqual(reads.map((read, index) => (index === 0 ? [read] : [reads[index - 1], read])));
    },
  );
});

it.each([
  ["String", "5", "expected a string, found the number 5"],
  ["Bool", '"true"', 'expected true or false, found the string "true"'],
  ["I32", "1.7", "expected a whole number (I32), found the number 1.7"],
  ["I32", '"1"', "expected a whole number"],
  ["I32", "2147483648", "outside the range of I32"],
  ["U32", "-1", "outside the range of U32"],
  ["I64", "9223372036854775808", "outside the range of I64"],
  ["I64", "9.007199254740993e15", "expected a whole number"],
  ["U64", "18446744073709551616", "outside the range of U64"],
  ["F32", "1e39", "too large for F32"],
  ["F64", "1e400", "too large for F64"],
  ["F64", '"NaN"', "expected a number"],
  ["Date", '"2023-02-29"', "there is no such day"],
  ["Date", '"1998-03-02T00:00:00"', "a Date has no time of day"],
  ["Date", '"03/04/2026"', "write it as YYYY-MM-DD"],
  ["DateTime", '"1998-03-02T08:30:00.0001"', "digits below a millisecond"],
  ["DateTime", '"1998-03-02T24:00:00"', "there is no such time"],
  ["DateTime", "1.5", "expected a whole number"],
  ["Blob", '"s3://user:secret@bucket/key"', 'external Blobs are not supported; write the bytes as "base64:…"'],
  ["Blob", '"base64:AP8"', "not padded standard base64"],
  ["enum(a, b)", '"c"', 'expected one of a, b, found the string "c"'],
  ["[I32]", "1", "expected an array"],
  ["[I32]", "[1,[2]]", "element 2: expected a whole number"],
  ["Vector(3)", "[1,2]", "expected 3 numbers, found 2"],
  ["Vector(2)", "[1,null]", "element 2: expected a number"],
])("a %s refuses %s", async (type, value, cause) => {
  const error = await refusal(put(await newGraph(`node N { v: ${type} }`), [`{"type":"N","data":{"v":${value}}}`]));
  expect(error.message).toMatch(/^line 1: N\.v: /);
  expect(error.message).toContain(cause);
  expect(error.details.input_error).toEqual({ line: 1, type_name: "N", property: "v" });
});
