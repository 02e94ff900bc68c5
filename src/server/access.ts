/** Who is asking, and what they may do. */
import { hash, timingSafeEqual } from "node:crypto";
import { badRequest, GraphfeedError, quote } from "../../feed/errors.js";
import { type Json, JsonSyntaxError, readJson } from "../../feed/values/json-reader.js";
import { BEARER_TOKEN, splitId } from "../client/protocol.js";
import type { Config } from "../config/config-shape.js";
import { readUserText } from "../config/user-files.js";
import type { Action, Caller } from "../policy/caller.js";
import { Policy } from "../policy/policy.js";
import { setting } from "../process/environment.js";

/** By source id, and a database's holds for each of its tables. The server's own policy is under the empty id. */
export type Policies = ReadonlyMap<string, Policy>;

export class Access {
  private readonly digests: readonly (readonly [actor: string, digest: Buffer])[];

  /** Tokens by actor. With none, everyone may do everything. */
  constructor(
    tokens: ReadonlyMap<string, string>,
    private readonly policies: Policies = new Map(),
  ) {
    this.digests = [...tokens].map(([actor, token]) => [actor, hash("sha256", token, "buffer")]);
  }

  get open(): boolean {
    return this.digests.length === 0;
  }

  /** The actor, who is nobody on an open server. */
  authenticate(authorization: string | undefined): string | undefined {
    if (this.open) return undefined;
    const token = /^Bearer +(\S+)$/i.exec(authorization ?? "")?.[1];
    if (token === undefined)
      throw new GraphfeedError(
        "unauthorized",
        "send the header Authorization: Bearer <token>; the command takes it from GRAPHFEED_BEARER_TOKEN",
      );
    const given = hash("sha256", token, "buffer");
    // Every digest is compared, so the time taken says nothing about which one matched.
    const [match] = this.digests.filter(([, digest]) => timingSafeEqual(digest, given));
    if (match === undefined) throw new GraphfeedError("unauthorized", "the bearer token is not known");
    return match[0];
  }

  caller(actor: string | undefined, source: string): Caller {
    const policy = this.policies.get(splitId(source)[0]);
    return {
      actor,
      lacksPolicy: policy === undefined,
      allows: (action, branch) => policy?.allows(actor ?? "", action, branch) ?? this.byDefault(action),
    };
  }

  /** Whether it is allowed on any branch, which can be told before a body is read. */
  mayAllow(actor: string | undefined, source: string, action: Action): boolean {
    return this.policies.get(splitId(source)[0])?.mayAllow(actor ?? "", action) ?? this.byDefault(action);
  }

  private byDefault(action: Action): boolean {
    return action === "read" || (this.open && action !== "graph_list");
  }
}

/** `unauthenticated` is the command line's, which wins over the configuration's. */
export async function accessOf({ sources, server = {} }: Config, unauthenticated?: boolean): Promise<Access> {
  const policies = new Map<string, Policy>();
  for (const [id, { policy }] of [...Object.entries(sources), ["", server] as const])
    if (policy !== undefined) policies.set(id, await Policy.read(policy, id === "" ? "server" : "source"));
  return readAccess(server.tokens_file, unauthenticated ?? server.unauthenticated ?? false, policies);
}

/** Tokens win over `unauthenticated`, and with neither the server does not start. */
export async function readAccess(
  tokensFile: string | undefined,
  unauthenticated: boolean,
  policies: Policies = new Map(),
): Promise<Access> {
  const tokens = await readTokens(tokensFile);
  if (tokens === undefined && policies.size > 0) throw badRequest("a policy needs tokens, which tell who is asking");
  if (tokens === undefined && !unauthenticated && !["1", "true"].includes(setting("UNAUTHENTICATED") ?? "")) {
    throw badRequest(
      "the server has no tokens. Set GRAPHFEED_SERVER_BEARER_TOKEN, or pass --unauthenticated to let anyone who can connect read and write",
    );
  }
  return new Access(tokens ?? new Map(), policies);
}

async function readTokens(configuredFile: string | undefined): Promise<Map<string, string> | undefined> {
  const json = setting("SERVER_BEARER_TOKENS_JSON");
  const file = configuredFile ?? (json === undefined ? setting("SERVER_BEARER_TOKENS_FILE") : undefined);
  if (file !== undefined) return parseTokens(file, await readUserText(file, "the tokens file"));
  if (json !== undefined) return parseTokens("GRAPHFEED_SERVER_BEARER_TOKENS_JSON", json);
  const single = setting("SERVER_BEARER_TOKEN");
  return single === undefined
    ? undefined
    : checkTokens("GRAPHFEED_SERVER_BEARER_TOKEN", new Map([["default", single]]));
}

function parseTokens(origin: string, text: string): Map<string, string> {
  try {
    return checkTokens(origin, readJson(text));
  } catch (error) {
    if (!(error instanceof JsonSyntaxError)) throw error;
    // The reader's own message quotes the text.
    throw badRequest(
      `${origin}: line ${text.slice(0, error.offset).split("\n").length} is not valid JSON, or repeats an actor`,
    );
  }
}

function checkTokens(origin: string, json: Json): Map<string, string> {
  if (!(json instanceof Map) || json.size === 0)
    throw badRequest(`${origin} must be an object from actor to token, with at least one`);
  const tokens = new Map<string, string>();
  for (const [actor, value] of json) {
    const token = typeof value === "string" ? value.trim() : "";
    if (actor.trim() === "") throw badRequest(`${origin}: an actor's name is blank`);
    if (!BEARER_TOKEN.test(token))
      throw badRequest(`${origin}: the token of ${quote(actor)} must be ASCII text without spaces`);
    if ([...tokens.values()].includes(token))
      throw badRequest(`${origin}: ${quote(actor)} has the same token as another actor`);
    tokens.set(actor, token);
  }
  return tokens;
}
