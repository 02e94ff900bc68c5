/** The console's files. They hold no data, so they need no token: the page asks the API with the viewer's own. */
import { hash } from "node:crypto";
import { readFile } from "node:fs/promises";
import type { App } from "../http-server.js";

const FOLDER = new URL("../../console/", import.meta.url);

const FILES = [
  ["/console", "index.html", "text/html; charset=utf-8"],
  ["/console/main.js", "main.js", "text/javascript; charset=utf-8"],
  ["/console/style.css", "style.css", "text/css; charset=utf-8"],
  ["/console/icon.svg", "icon.svg", "image/svg+xml"],
] as const;

const POLICY = [
  "default-src 'none'",
  "script-src 'self'",
  "style-src 'self'",
  "img-src 'self'",
  "connect-src 'self'",
  "base-uri 'none'",
  "form-action 'none'",
  "frame-ancestors 'none'",
  "require-trusted-types-for 'script'",
  "trusted-types 'none'",
];

const HEADERS = {
  "Content-Security-Policy": POLICY.join("; "),
  "X-Content-Type-Options": "nosniff",
  "Referrer-Policy": "no-referrer",
  "Cross-Origin-Resource-Policy": "same-origin",
  "Cache-Control": "no-cache",
};

export function consoleRoutes(app: App): void {
  const hidden = { schema: { hide: true } };
  for (const [path, name, type] of FILES) {
    let file: { bytes: Buffer; tag: string } | undefined;
    app.get(path, hidden, async (request, reply) => {
      file ??= await tagged(name);
      reply.headers({ ...HEADERS, ETag: file.tag });
      return request.headers["if-none-match"] === file.tag ? reply.code(304).send() : reply.type(type).send(file.bytes);
    });
  }
  // Relative, like every address in the page, so that a proxy may add a prefix.
  app.get("/console/", hidden, (_request, reply) => reply.redirect("../console"));
}

async function tagged(name: string): Promise<{ bytes: Buffer; tag: string }> {
  const bytes = await readFile(new URL(name, FOLDER));
  return { bytes, tag: `"${hash("sha256", bytes, "base64url")}"` };
}
