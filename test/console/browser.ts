/** Pages in Chromium. Every test that opens one also fails on a request elsewhere, a broken policy or a page error. */
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { afterAll, beforeAll, expect, onTestFinished } from "vitest";
import { missingForChromium, startChromium } from "../rig/chromium.js";
import { describeNeeding } from "../rig/needs.js";
import { serve } from "../support/command.js";
import { tempFolder } from "../support/folders.js";

const PATIENCE_MS = 60_000;
let browser;

export function describeInChromium(name, suite) {
  describeNeeding(missingForChromium(), name, () => {
    beforeAll(async () => void (browser = await startChromium()));
    afterAll(() => browser?.close());
    suite();
  });
}

/** `graphfeed serve` for a configuration. `files` stand beside it, as JSON. */
export function serveConfig(config, { files = {}, args = [], folder = tempFolder() } = {}) {
  const all = { ...files, "graphfeed.yaml": { server: { unauthenticated: true }, ...config } };
  for (const [name, content] of Object.entries(all)) writeFileSync(join(folder, name), JSON.stringify(content));
  return serve(["--config", join(folder, "graphfeed.yaml"), ...args]);
}

export const sourcesOf = (graphs) =>
  Object.fromEntries(Object.entries(graphs).map(([id, graph]) => [id, { store: graph.uri }]));

/** A new visitor. `requests` has each one's method, address and body, and `faults` is to be empty at the end. */
export async function visit(url, options = {}) {
  const context = await browser.newContext({ viewport: { width: 1360, height: 800 }, ...options });
  context.setDefaultTimeout(PATIENCE_MS);
  const page = await context.newPage();
  const [requests, faults] = [[], []];
  context.on("request", (request) => {
    const address = new URL(request.url());
    requests.push({ method: request.method(), url: address, body: request.postDataJSON() });
    if (address.origin !== new URL(url).origin) faults.push(`a request to ${address}`);
  });
  page.on("pageerror", (error) => faults.push(error.stack ?? error.message));
  await page.exposeFunction("violated", (directive) => faults.push(`a violation of ${directive}`));
  await page.addInitScript("addEventListener('securitypolicyviolation', (e) => violated(e.effectiveDirective))");
  onTestFinished(async () => {
    await context.close();
    expect(faults).toEqual([]);
  });
  await page.goto(url);
  const texts = (selector) => page.locator(selector).allTextContents();
  return {
    page,
    requests,
    faults,
    texts,
    /** Waits until the elements' texts are these. */
    shows: (selector, expected) => eventually(() => texts(selector)).toEqual(expected),
    sees: (text) => page.getByText(text).first().waitFor(),
    press: (name) => page.getByRole("button", { name, exact: true }).first().click(),
    asked: (pattern) => requests.filter(({ url: { pathname, search } }) => pattern.test(pathname + search)),
    nodes: () => page.locator("*").count(),
  };
}

export const eventually = (read) => expect.poll(read, { timeout: PATIENCE_MS, interval: 25 });

export const link = (server, graph, view, params = {}) =>
  `${server.url}/console#/${graph}/${view}?${new URLSearchParams(params)}`;

export const api = async (server, graph, path) => (await fetch(`${server.url}/graphs/${graph}/${path}`)).json();
