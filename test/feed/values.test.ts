import fc from "fast-check";
import { describe, expect, it } from "vitest";
import { compareIds } from "../../feed/changes/order.js";
import { floatJson, plainDecimal, shortestFloat32 } from "../../feed/values/float-text.js";
import { JsonSyntaxError, readJson, writeJson } from "../../feed/values/json-reader.js";
import { wholeLines, withoutBom } from "../../feed/values/text-lines.js";
import { dateText, timestampText } from "../../feed/values/time-text.js";
import { refusal } from "../support/graphs.js";
import { byUtf8, seeded } from "../support/random.js";

const check = (property, numRuns = 2000) => fc.assert(property, { seed: 1, numRuns });

describe("floats", () => {
  it.each([
    [3, "3.0"],
    [-0, "-0.0"],
    [0.1, "0.1"],
    [9999999999, "9999999999.0"],
    [1e10, "1.0e10"],
    [12345678901, "1.2345678901e10"],
    [1e-5, "0.00001"],
    [9.5e-6, "9.5e-6"],
    [5e-324, "5.0e-324"],
    [NaN, '"NaN"'],
    [-Infinity, '"-Infinity"'],
  ])("%d is written %s", (value, text) => expect(floatJson(value)).toBe(text));

  it("read back as the same double, in JSON and in ids", () => {
    check(
      fc.property(fc.double({ noNaN: true, noDefaultInfinity: true }), (value) => {
        expect(JSON.parse(floatJson(value))).toBe(value);
        expect(plainDecimal(value)).toMatch(/^-?\d+(\.\d*[1-9])?$/);
        expect(Number(plainDecimal(value))).toBe(value + 0);
      }),
    );
  });

  it("of 32 bits get as few digits as a search through text finds", () => {
    const random = seeded(3);
    const bits = new Uint32Array(1);
    const floats = new Float32Array(bits.buffer);
    const digits = (value) => value.toExponential().replace(/e.*|\D/g, "").length;
    for (let run = 0; run < 50_000; run++) {
      bits[0] = random.below(0x7f800000);
      const value = run % 2 ? floats[0] : Math.fround((random.below(2e6) - 1e6) / 10 ** random.below(9));
      let fewest = 1;
      while (Math.fround(Number(value.toPrecision(fewest))) !== value) fewest++;
      const shortest = shortestFloat32(value);
      if (Math.fround(shortest) !== value || digits(shortest) !== fewest) expect.fail(`${value} gave ${shortest}`);
    }
    expect([0.1, 3.4028235e38, 1e-45, 16777216].map(Math.fround).map(shortestFloat32)).toEqual([
      0.1, 3.4028235e38, 1e-45, 16777216,
    ]);
  });
});

it("dates and times are written as Date writes them, and beyond its range", () => {
  check(
    fc.property(fc.date({ noInvalidDate: true }), (date) => {
      expect(timestampText(BigInt(date.getTime()), "ms")).toBe(date.toISOString().replace(/(\.000)?Z/, ""));
    }),
  );
  expect([dateText(10287), dateText(2 ** 31 - 1), dateText(-(2 ** 31))]).toEqual([
    "1998-03-02",
    "+5881580-07-11",
    "-5877641-06-23",
  ]);
});

it("ids compare as their UTF-8 bytes do", () => {
  const id = fc.string({ unit: fc.constantFrom("a", "é", "\uD7FF", "\uE000", "～", "😀", "\u{10FFFF}"), maxLength: 3 });
  check(fc.property(id, id, (a, b) => Math.sign(compareIds(a, b)) === byUtf8(a, b)));
});

describe("the JSON reader", () => {
  it("agrees with JSON.parse on what is JSON, also after a character is damaged", () => {
    const damage = fc.constantFrom("", '"', "\\", ",", "}", "]", "0", "-", ".", "e", " ", "\n");
    check(
      fc.property(fc.json(), fc.nat(), damage, (json, at, character) => {
        expect(JSON.parse(writeJson(readJson(json)))).toEqual(JSON.parse(json));
        const text = json.slice(0, at % json.length) + character + json.slice((at % json.length) + 1);
        let expected;
        try {
          expected = JSON.parse(text);
        } catch {
          return void expect(() => readJson(text)).toThrow(JsonSyntaxError);
        }
        try {
          expect(JSON.parse(writeJson(readJson(text)))).toEqual(expected);
        } catch (error) {
          expect(error.message).toMatch(/is repeated|half of a surrogate/);
        }
      }),
    );
  });

  it("keeps digits, and refuses repeated keys, half pairs and deep nesting", () => {
    expect(writeJson(readJson('{"__proto__": [9007199254740993, 1.0e10]}'))).toBe(
      '{"__proto__":[9007199254740993,1.0e10]}',
    );
    expect(() => readJson('{"a":1,"\\u0061":1}')).toThrow('the key "a" is repeated');
    expect(() => readJson('"\\ud83d"')).toThrow("half of a surrogate pair");
    expect(() => readJson("[".repeat(100_000))).toThrow("nested more than 128 deep");
  });
});

describe("text files", () => {
  const lines = ["één 😀", "", "a\u2028b", "last"];
  const read = async (bytes, size) => {
    const chunks = Array.from({ length: Math.ceil(bytes.length / size) }, (_, n) =>
      bytes.subarray(n * size, (n + 1) * size),
    );
    const all = [];
    for await (const piece of wholeLines(chunks, () => all.length + 1))
      all.push(
        ...piece
          .toString()
          .replace(/(\r\n?|\n)$/, "")
          .split(/\r\n?|\n/)
          .map(withoutBom),
      );
    return all;
  };

  it("give the same lines in every encoding and line ending, however they are cut into chunks", async () => {
    const encodings = [
      (text) => Buffer.from(text),
      (text) => Buffer.from(text, "utf16le"),
      (text) => Buffer.from(text, "utf16le").swap16(),
    ];
    for (const encode of encodings)
      for (const bom of ["", "\uFEFF"])
        for (const ending of ["\n", "\r\n", "\r"])
          for (const last of ["", ending])
            for (const size of [1, 2, 3, 1000])
              expect(await read(encode(bom + lines.join(ending) + last), size)).toEqual(lines);
  });

  it.each([
    [Buffer.from("a\nb\ncaf\xe9\n", "latin1"), /^line 3: the text is not valid UTF-8/],
    [Buffer.from([0x1f, 0x8b, 8, 0, 0]), /gzip/],
    [Buffer.from([0xff, 0xfe, 0, 0, 0x61, 0, 0, 0]), /UTF-32/],
    [Buffer.from([0xff, 0xfe, 0x61, 0, 0x62]), /not valid UTF-16/],
  ])("that cannot be read say why (%#)", async (bytes, message) => {
    expect((await refusal(read(bytes, 2))).message).toMatch(message);
  });

  it("with an endless line are refused", async () => {
    const chunk = Buffer.alloc(1 << 20, "x");
    const endless = { [Symbol.iterator]: () => ({ next: () => ({ value: chunk }) }) };
    expect((await refusal(wholeLines(endless, () => 1).next())).message).toBe("line 1 is longer than 128 MiB");
  });
});
