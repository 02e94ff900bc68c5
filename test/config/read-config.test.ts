import { writeFileSync } from "node:fs";
import { dirname, join, relative } from "node:path";
import { afterEach, expect, test, vi } from "vitest";
import { readConfig } from "../../src/config/read-config.js";
import { tempFolder } from "../support/folders.js";
import { refusal } from "../support/graphs.js";

const SOURCES = "sources:\n  shop: { store: /data/shop }\n";
const sink = (name: string, ...lines: string[]) => `  ${name}:\n${lines.map((line) => `    ${line}\n`).join("")}`;
const withSink = (...lines: string[]) => `${SOURCES}sinks:\n${sink("out", ...lines)}`;
const KAFKA = 'kafka: { brokers: ["127.0.0.1:9092"] }';

function configFile(content: string | Buffer) {
  const path = join(tempFolder(), "graphfeed.yaml");
  writeFileSync(path, content);
  return path;
}

afterEach(() => vi.unstubAllEnvs());

test("paths are relative to the file, and addresses stay as they are", async () => {
  const path = configFile(
    "sources:\n  a: { store: ./a }\n  b: { store: 'file:///b' }\nserver: { tokens_file: ../t.json }\nstate: s\n",
  );
  const folder = dirname(path);
  expect(await readConfig(relative(process.cwd(), path))).toEqual({
    sources: { a: { store: join(folder, "a") }, b: { store: "file:///b" } },
    server: { tokens_file: join(folder, "../t.json") },
    state: join(folder, "s"),
  });
});

test.each([
  ["a BOM and CRLF", (text) => `\uFEFF${text.replaceAll("\n", "\r\n")}`],
  ["CR", (text) => text.replaceAll("\n", "\r")],
  ["UTF-16", (text) => Buffer.from(`\uFEFF${text}`, "utf16le")],
])("a file saved with %s reads the same, and its errors have the same line", async (_name, save) => {
  expect(await readConfig(configFile(save(SOURCES)))).toEqual({ sources: { shop: { store: "/data/shop" } } });
  expect((await refusal(readConfig(configFile(save(`${SOURCES}sink: 1\n`))))).message).toContain("line 3, column 1:");
});

test("${NAME} reads the environment, and can never change the file's structure", async () => {
  vi.stubEnv("PLACE", "x }\nserver: { unauthenticated: true");
  vi.stubEnv("COUNT", "12");
  const config = await readConfig(
    configFile(
      `sources:\n  shop: { store: "/\${PLACE}/$\${KEPT}" }\nsinks:\n${sink("out", "source: shop", "kafka:", "  brokers: [b]", "  partitions: ${COUNT}", '  topic_prefix: "${COUNT}"')}`,
    ),
  );
  expect(config.server).toBeUndefined();
  expect(config.sources.shop.store).toBe("/x }\nserver: { unauthenticated: true/${KEPT}");
  expect(config.sinks.out.kafka).toMatchObject({ partitions: 12, topic_prefix: "12" });
});

test.each([
  ["nothing in it", "", 1, /sources is required/],
  ["no source", "sources: {}\n", 1, /at least one source/],
  [
    "a mistyped key",
    "sources:\n  shop:\n    stor: x\n",
    3,
    /unknown key "sources.shop.stor"; known here: store.*did you mean "store"/,
  ],
  ["a non-breaking space", "sources:\n  shop:\n    store:\u00a0x\n", 3, /non-breaking/],
  ["an indent of non-breaking spaces", "sources:\n\u00a0\u00a0shop: { store: x }\n", 2, /non-breaking/],
  ["a Markdown fence", `\`\`\`yaml\n${SOURCES}\`\`\`\n`, 1, /Markdown fence/],
  ["a repeated key", `${SOURCES}  shop: { store: y }\n`, 3, /duplicate key/],
  ["a tab", "sources:\n\tshop: { store: x }\n", 2, /tab/],
  ["a bad source name", "sources:\n  my+shop: { store: x }\n", 2, /letters, digits/],
  ["yes for true", `${SOURCES}server:\n  unauthenticated: yes\n`, 4, /must be true or false/],
  [
    "a variable that is not set",
    'sources:\n  shop: { store: "${GRAPHFEED_TEST_UNSET}" }\n',
    2,
    /GRAPHFEED_TEST_UNSET is not set/,
  ],
  ["an unquoted variable in braces", "sources:\n  shop: { store: ${HOME} }\n", 2, /put a variable in quotes/],
  ["an unknown source", withSink("source: shed", KAFKA), 5, /no source "shed"; the sources are shop/],
  ["a bad start", withSink("source: shop", "start: later", KAFKA), 6, /start must be/],
  ["one broker outside a list", withSink("source: shop", "kafka:", "  brokers: hunter2"), 7, /brokers must be a list/],
  [
    "two sinks with one prefix",
    withSink("source: shop", KAFKA) + sink("two", "source: shop", KAFKA.replace("}", ", topic_prefix: out }")),
    9,
    /has this topic_prefix too/,
  ],
  ...[
    ["prefixes that Kafka cannot tell apart", "topic_prefix: a.b", "topic_prefix: a_b"],
    ["one topic for two sinks", "topic: all", "topic: all"],
    ["a topic among another sink's", "partitions: 1", "topic: out.node.Item"],
    ["a prefix inside another sink's", "topic_prefix: two.edge", "partitions: 1"],
  ].map(([name, ...options]) => {
    const [first, second] = options.map((option) => KAFKA.replace("}", `, ${option} }`));
    return [name, withSink("source: shop", first) + sink("two", "source: shop", second), 9, /collide at/];
  }),
  ["no output", withSink("source: shop"), 4, /exactly one of kafka, redis, webhook, file/],
  ["two outputs", withSink("source: shop", KAFKA, "file: { path: x }"), 7, /exactly one of/],
  [
    "two sinks on one file",
    withSink("source: shop", "file: { path: x }") + sink("two", "source: shop", "file: { path: ./x }"),
    9,
    /writes there too/,
  ],
  [
    "a Debezium key for native records",
    withSink("source: shop", KAFKA.replace("}", ", schemas: true }")),
    6,
    /applies only to format: debezium/,
  ],
  [
    "a mistyped key of ssl",
    withSink("source: shop", "kafka:", "  brokers: [b]", "  ssl:", "    cafile: x"),
    9,
    /known here: ca, cert/,
  ],
  ["a word for ssl", withSink("source: shop", "kafka:", "  brokers: [b]", "  ssl: yes"), 8, /or true or false/],
  [
    "a secret that is not base64",
    withSink("source: shop", "webhook: { url: 'http://h', secret: hunter2! }"),
    6,
    /whsec_ followed by base64/,
  ],
  [
    "a header with a line break",
    withSink("source: shop", 'webhook: { url: "http://h", secret: AAAA, headers: { A: "hunter2\\n" } }'),
    6,
    /Invalid character/,
  ],
  [
    "an address that is not Redis's",
    withSink("source: shop", "redis: { url: 'redis://:hunter2/x@h' }"),
    6,
    /Redis address/,
  ],
])("a file with %s is refused at its line", async (_name, text, line, cause) => {
  const path = configFile(text);
  const { message } = await refusal(readConfig(path));
  expect(message).toContain(`${path}: line ${line}, `);
  expect(message).toMatch(cause);
  expect(message).not.toContain("hunter2");
});

test("a missing file is named", async () => {
  const path = join(tempFolder(), "none.yaml");
  expect((await refusal(readConfig(path))).message).toBe(
    `cannot read the configuration ${path}: no such file or directory`,
  );
});
