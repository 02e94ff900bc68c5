/** Logins with tokens, against a real broker. It reads unsigned tokens, and checks their times and scope. */
import { execFileSync } from "node:child_process";
import { createHash, createHmac } from "node:crypto";
import { once } from "node:events";
import { readFileSync, writeFileSync } from "node:fs";
import { createServer } from "node:http";
import { text } from "node:stream/consumers";
import { setTimeout as delay } from "node:timers/promises";
import { afterAll, beforeAll, describe, expect, it, onTestFinished, vi } from "vitest";
import { Cluster } from "../../connectors/kafka/cluster.js";
import { loginOf } from "../../connectors/kafka/logins.js";
import { MskTokens } from "../../connectors/kafka/msk-tokens.js";
import { readTopic, startKafka } from "../rig/kafka.js";
import { describeWithKafka } from "../rig/needs.js";
import { freeAddresses } from "../rig/ports.js";
import { graphfeed } from "../support/command.js";
import { tempFolder } from "../support/folders.js";
import { put } from "../support/graphs.js";
import { oneTestIn } from "../support/sample.js";
import { configured, items, newItems, soon } from "../support/workers.js";

const itOnSample = oneTestIn(3, 2);

const SECRET = "hunter2 +:%ü";
/** Every secret has "hunter2" in it, a JWT starts with "eyJ", and an MSK token with "aHR0". */
const LEAK = /hunter2|eyJ|aHR0/;
const AWS = {
  AWS_ACCESS_KEY_ID: "AKIDEXAMPLE",
  AWS_SECRET_ACCESS_KEY: "hunter2-key",
  AWS_SESSION_TOKEN: "hunter2/session+=",
  AWS_PROFILE: "",
  AWS_EC2_METADATA_DISABLED: "true",
};

function jwt(seconds) {
  const now = Date.now() / 1000;
  const parts = [{ alg: "none" }, { sub: "feed", iat: now - 60, exp: now + seconds, scope: "kafka" }];
  return `${parts.map((part) => Buffer.from(JSON.stringify(part)).toString("base64url")).join(".")}.`;
}

const granted = (seconds, claimed = seconds) => [200, { access_token: jwt(seconds), expires_in: claimed }];

/** `answer` gives the status, body and headers for the client with the right secret. */
async function tokenEndpoint(answer) {
  const requests = [];
  const server = createServer(async (request, response) => {
    requests.push(`${request.method} ${request.url} ${await text(request)}`);
    const client = atob(request.headers.authorization.replace("Basic ", "")).split(":").map(decodeURIComponent);
    const refusal = [401, { error: "invalid_client", error_description: client.join() }];
    const [status, body, headers] = client.join() === `feed,${SECRET}` ? answer(requests.length) : refusal;
    response.writeHead(status, headers).end(typeof body === "string" ? body : JSON.stringify(body));
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  onTestFinished(() => void server.close());
  return { requests, sasl: oauth(`127.0.0.1:${server.address().port}`) };
}

function oauth(address) {
  const token_url = `http://${address}/hunter2?key=hunter2`;
  return { mechanism: "oauthbearer", token_url, client_id: "feed", client_secret: SECRET, scope: "kafka write" };
}

describe("the keys under sasl", () => {
  const client = oauth("127.0.0.1:1");
  it.each([
    [{ mechanism: "PLAIN", username: "a" }, "sinks.out.kafka.sasl.password is required"],
    [
      { mechanism: "plain", username: "a", password: "hunter2", region: "a" },
      'unknown key "sinks.out.kafka.sasl.region"; known here: mechanism, username, password',
    ],
    [{ ...client, mechanism: "oauth" }, "sinks.out.kafka.sasl.mechanism must be one of plain,"],
    [{ ...client, client_secret: undefined }, "sinks.out.kafka.sasl.client_secret is required"],
    [
      { ...client, password: "hunter2" },
      'unknown key "sinks.out.kafka.sasl.password"; known here: mechanism, token_url',
    ],
    [{ ...client, token_url: "hunter2" }, "token_url must start with https://"],
    [oauth("a:hunter2@127.0.0.1:1"), "token_url cannot hold a user or password"],
    [{ mechanism: "aws-iam" }, "sinks.out.kafka.sasl.region is required"],
    [{ mechanism: "aws-iam", region: "Ireland" }, "region must be the name of an AWS region"],
    [{ mechanism: "aws-iam", region: "eu-west-1" }, "aws-iam needs TLS"],
  ])("are refused by name and place (%#)", async (sasl, cause) => {
    const { path } = configured({ store: "g" }, { out: { kafka: { brokers: ["127.0.0.1:1"], sasl } } });
    const { stderr } = await graphfeed(["config", "check", "--config", path], { env: AWS });
    expect(stderr).toContain(cause);
    expect(stderr).toMatch(/line 1, column \d+/);
    expect(stderr).not.toMatch(LEAK);
  });
});

it("signs an MSK token as Signature Version 4 prescribes, and knows when it expires", async () => {
  for (const [name, value] of Object.entries(AWS)) vi.stubEnv(name, value);
  onTestFinished(() => void vi.unstubAllEnvs());
  const { value, expiresAt } = await new MskTokens("eu-west-1").issue();
  const url = new URL(Buffer.from(value, "base64url").toString());
  const time = url.searchParams.get("X-Amz-Date");
  const scope = [time.slice(0, 8), "eu-west-1", "kafka-cluster", "aws4_request"];
  const signed = {
    Action: "kafka-cluster:Connect",
    "X-Amz-Algorithm": "AWS4-HMAC-SHA256",
    "X-Amz-Credential": [AWS.AWS_ACCESS_KEY_ID, ...scope].join("/"),
    "X-Amz-Date": time,
    "X-Amz-Expires": "900",
    "X-Amz-Security-Token": AWS.AWS_SESSION_TOKEN,
    "X-Amz-SignedHeaders": "host",
  };
  const hash = (data) => createHash("sha256").update(data).digest("hex");
  const hmac = (key, data) => createHmac("sha256", key).update(data).digest();
  const host = "kafka.eu-west-1.amazonaws.com";
  const request = ["GET", "/", new URLSearchParams(signed), `host:${host}`, "", "host", hash("")].join("\n");
  const toSign = ["AWS4-HMAC-SHA256", time, scope.join("/"), hash(request)].join("\n");
  const signature = [...scope, toSign].reduce(hmac, `AWS4${AWS.AWS_SECRET_ACCESS_KEY}`).toString("hex");
  expect([url.host, Object.fromEntries(url.searchParams)]).toEqual([
    host,
    { ...signed, "X-Amz-Signature": signature, "User-Agent": expect.any(String) },
  ]);
  expect(new Date(expiresAt - 900_000).toISOString().replace(/[-:]|\.000/g, "")).toBe(time);
});

describeWithKafka("a login with tokens", () => {
  const folder = tempFolder();
  let kafka;
  beforeAll(async () => {
    const make = "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 2 -subj /CN=broker";
    const args = `${make} -keyout key.pem -out ca.pem -addext subjectAltName=IP:127.0.0.1`.split(" ");
    execFileSync("openssl", args, { cwd: folder, stdio: "pipe" });
    writeFileSync(`${folder}/store.pem`, ["key", "ca"].map((name) => readFileSync(`${folder}/${name}.pem`)).join(""));
    const listeners = { CAPPED: "SASL_PLAINTEXT", LOGIN: "SASL_PLAINTEXT", SECURE: "SASL_SSL" };
    const logins = Object.keys(listeners).map(
      (name) => `
listener.name.${name.toLowerCase()}.oauthbearer.sasl.jaas.config=org.apache.kafka.common.security.oauthbearer.OAuthBearerLoginModule required unsecuredLoginStringClaim_sub="broker";`,
    );
    kafka = await startKafka(1, {
      listeners,
      properties: `${logins.join("")}
inter.broker.listener.name=PLAINTEXT
sasl.enabled.mechanisms=OAUTHBEARER
ssl.keystore.type=PEM
ssl.keystore.location=${folder}/store.pem
listener.name.capped.oauthbearer.connections.max.reauth.ms=2500`,
    });
  });
  afterAll(() => kafka?.stop());

  const via = (listener, sasl, ssl?) => ({
    start: "beginning",
    kafka: { brokers: [kafka.listeners[listener]], sasl, ssl },
  });
  const keys = async (sink) => (await readTopic(kafka.brokers, `${sink}.node.Item`)).map(({ key }) => key);
  const delivered = (running, sink, count) =>
    soon(async () =>
      expect(await running.metric(`sink_events_total{sink="${sink}"}`), running.output.stderr).toBe(count),
    );

  it("asks for one token for all of a sink's connections, and delivers over TLS", async () => {
    const { requests, sasl } = await tokenEndpoint(() => granted(3600));
    const graph = await newItems();
    await put(graph, items("a"));
    const shared = via("SECURE", { ...sasl, mechanism: "OAUTHBEARER" }, { ca: `${folder}/ca.pem` });
    await configured(graph, { shared }).once();
    expect(await keys("shared")).toEqual(["a"]);
    expect(requests).toEqual(["POST /hunter2?key=hunter2 grant_type=client_credentials&scope=kafka+write"]);
  });

  itOnSample("outlives its tokens when busy and when idle, with and without re-authentication", async () => {
    // This broker always ends a session when its token expires. Only a token that outlasts its expires_in avoids that.
    const short = await tokenEndpoint(() => granted(4));
    const long = await tokenEndpoint(() => granted(3600));
    const understated = await tokenEndpoint(() => granted(3600, 4));
    const sinks = {
      expiring: via("LOGIN", short.sasl),
      capped: via("CAPPED", long.sasl),
      unasked: via("LOGIN", understated.sasl),
    };
    const graph = await newItems();
    const running = await configured(graph, sinks).launch("worker");
    const sent = [];
    const send = async () => {
      sent.push(`k${sent.length}`);
      await put(graph, items(sent.slice(-1)));
      for (const name of Object.keys(sinks)) await delivered(running, name, sent.length);
    };
    while (short.requests.length < 3) await send();
    await delay(4500);
    await send();
    for (const name of Object.keys(sinks)) expect(await keys(name), name).toEqual(sent);
    expect(long.requests).toHaveLength(1);
    expect(short.requests.length).toBeGreaterThan(3);
    expect((await running.stop()).stderr).not.toMatch(/refuses|hunter2|eyJ/);
  });

  it("replaces a token that the broker accepted once and now refuses", async () => {
    const { requests, sasl } = await tokenEndpoint((count) => granted(count === 1 ? 2 : 3600, 3600));
    const connect = async () => {
      const cluster = new Cluster([kafka.listeners.LOGIN], { sasl: loginOf(sasl) }, () => undefined);
      await cluster.attempt("list the brokers", () => cluster.metadata([])).finally(() => cluster.close());
    };
    await connect();
    await delay(2100);
    await expect(connect()).rejects.toMatchObject({ code: "service_unavailable" });
    await connect();
    expect(requests).toHaveLength(2);
  });

  itOnSample("retries while the endpoint fails, at the start and at a renewal, and stops once it refuses", async () => {
    let failure;
    const { sasl } = await tokenEndpoint((count) => (count === 1 ? [429, ""] : (failure ?? granted(2))));
    const graph = await newItems();
    await put(graph, items("a"));
    const running = await configured(graph, { outage: via("LOGIN", sasl) }).launch("worker");
    await delivered(running, "outage", 1);
    const putAfterExpiry = async (key, answer) => {
      failure = answer;
      await delay(2000);
      await put(graph, items(key));
    };
    await putAfterExpiry("b", [503, ""]);
    await running.printed("stderr", /answered 429[^]*answered 503/);
    failure = undefined;
    await delivered(running, "outage", 2);
    await putAfterExpiry("c", [403, ""]);
    const { code, stderr } = await running.ended;
    expect([code, await keys("outage")]).toEqual([1, ["a", "b"]]);
    expect(stderr).toMatch(/stopped: .*refuses the client \(403\)/);
    expect(stderr).not.toMatch(LEAK);
  });

  itOnSample("names each failure in config check, stops for a refusal, and shows no secret", async () => {
    const answering = async (...answer) => via("LOGIN", (await tokenEndpoint(() => answer)).sasl);
    const elsewhere = await tokenEndpoint(() => granted(3600));
    const msk = via("SECURE", { mechanism: "aws-iam", region: "eu-west-1" }, { ca: `${folder}/ca.pem` });
    const refused = {
      secret: [
        via("LOGIN", { ...elsewhere.sasl, client_secret: "hunter2" }),
        /refuses the client \(401 invalid_client\)/,
      ],
      echo: [await answering(400, { error: SECRET }), /refuses the client \(400\)/],
      expired: [await answering(...granted(-5, 3600)), /refuses the token from the token endpoint.*invalid_token/],
      malformed: [await answering(200, { access_token: "hunter2 !" }), /refuses the token/],
      msk: [msk, /refuses the token from AWS's signer/],
    };
    const failing = {
      down: [via("LOGIN", oauth((await freeAddresses(1))[0])), /cannot reach the token endpoint.*ECONNREFUSED/],
      moved: [await answering(307, "", { location: elsewhere.sasl.token_url }), /answered 307. Redirects are not/],
      page: [await answering(200, "hunter2"), /answered 200 without an access_token/],
    };
    const graph = await newItems();
    const run = (cases, ...args) => {
      const sinks = Object.fromEntries(Object.entries(cases).map(([name, [sink]]) => [name, sink]));
      return graphfeed([...args, "--config", configured(graph, sinks).path], { env: AWS });
    };
    const checked = await run({ ...refused, ...failing }, "config", "check", "--json");
    const errors = new Map(JSON.parse(checked.stdout).checks.map(({ subject, error }) => [subject, error]));
    for (const [name, [, cause]] of Object.entries({ ...refused, ...failing }))
      expect(errors.get(`sink ${name}`), name).toMatch(cause);
    expect([checked.code, elsewhere.requests.length]).toEqual([1, 1]);

    const worked = await run(refused, "worker");
    for (const name of Object.keys(refused)) expect(worked.stderr).toMatch(new RegExp(`"${name}".*login_refused`));
    expect([worked.code, /retry_in/.test(worked.stderr)]).toEqual([1, false]);
    expect(checked.stdout + checked.stderr + worked.stderr).not.toMatch(LEAK);
  });
});
