/** The requests to a Schema Registry with Confluent's API. A message names only its origin, and never its login. */
import { GraphfeedError, messageOf, quote } from "../../../feed/errors.js";
import { membersOf } from "../../../feed/values/json-reader.js";

export interface RegistrySettings {
  readonly url: string;
  readonly username?: string;
  readonly password?: string;
}

interface Answer {
  readonly status: number;
  readonly body: Map<string, unknown>;
}

const TIMEOUT_MS = 15_000;
const MEDIA_TYPE = "application/vnd.schemaregistry.v1+json";
const LONGEST_QUOTE = 500;

export class SchemaRegistry {
  private readonly origin: string;

  constructor(private readonly settings: RegistrySettings) {
    this.origin = new URL(settings.url).origin;
  }

  /** The same schema always gets the same id. `changeFrom` words how it differs from an earlier one. */
  async register(subject: string, schema: string, changeFrom: (earlier: string) => string): Promise<number> {
    // A login that may only read can use the schemas that were registered for it.
    const known = await this.find(subject, schema);
    if (known !== undefined) return known;
    const answer = await this.request(`${pathOf(subject)}/versions`, schema);
    const id = answer.body.get("id");
    if (typeof id === "number") return id;
    throw answer.status === 409 || answer.status === 422
      ? await this.refusal(subject, answer, changeFrom)
      : this.stranger(answer);
  }

  async find(subject: string, schema: string): Promise<number | undefined> {
    const id = (await this.request(pathOf(subject), schema)).body.get("id");
    return typeof id === "number" ? id : undefined;
  }

  /** Throws what `register` would throw for an incompatible schema, and writes nothing. */
  async requireCompatible(subject: string, schema: string, changeFrom: (earlier: string) => string): Promise<void> {
    if ((await this.find(subject, schema)) !== undefined) return;
    const answer = await this.request(`/compatibility${pathOf(subject)}/versions/latest`, schema);
    if (answer.body.get("is_compatible") === false) throw await this.refusal(subject, answer, changeFrom);
  }

  async requireReachable(): Promise<void> {
    const answer = await this.request("/subjects");
    if (answer.status !== 200) throw this.stranger(answer);
  }

  /** Undefined if the registry has no such id. */
  async schema(id: number): Promise<string | undefined> {
    const answer = await this.request(`/schemas/ids/${id}`);
    const schema = answer.body.get("schema");
    if (typeof schema === "string") return schema;
    if (answer.status === 404 && answer.body.has("error_code")) return undefined;
    throw this.stranger(answer);
  }

  private async refusal(
    subject: string,
    answer: Answer,
    changeFrom: (earlier: string) => string,
  ): Promise<GraphfeedError> {
    const latest = (await this.request(`${pathOf(subject)}/versions/latest`)).body.get("schema");
    const change = typeof latest === "string" ? `, in which ${changeFrom(latest)}` : "";
    return new GraphfeedError(
      "conflict",
      `the Schema Registry refuses a new version of the subject ${quote(subject)}${change}${said(answer)}. ` +
        "Lower the subject's compatibility level, and start the sink again",
      { reason: "schema_refused" },
    );
  }

  private stranger(answer: Answer): GraphfeedError {
    return new GraphfeedError(
      "bad_request",
      `the Schema Registry at ${this.origin} answered ${answer.status}${said(answer)}. Check schema_registry.url, and its path`,
      { reason: "registry_refused" },
    );
  }

  private async request(path: string, schema?: string): Promise<Answer> {
    const { url, username, password = "" } = this.settings;
    const login = username && { Authorization: `Basic ${Buffer.from(`${username}:${password}`).toString("base64")}` };
    let answer: Answer;
    try {
      const response = await fetch(url.replace(/\/+$/, "") + path, {
        headers: { Accept: `${MEDIA_TYPE}, application/json`, "Content-Type": MEDIA_TYPE, ...login },
        ...(schema !== undefined && { method: "POST", body: JSON.stringify({ schema }) }),
        redirect: "manual",
        signal: AbortSignal.timeout(TIMEOUT_MS),
      });
      answer = { status: response.status, body: membersOf(await response.text()) };
    } catch (error) {
      throw this.unavailable(messageOf(error instanceof Error ? (error.cause ?? error) : error));
    }
    const { status } = answer;
    if (status >= 500 || status === 408 || status === 429)
      throw this.unavailable(`it answered ${status}${said(answer)}`);
    if (status !== 401 && status !== 403) return answer;
    const request = `${schema === undefined ? "GET" : "POST"} ${path}`;
    throw new GraphfeedError(
      status === 401 ? "unauthorized" : "forbidden",
      `the Schema Registry at ${this.origin} answered ${status} to ${request}. Check schema_registry's username and password, and their permissions`,
      { reason: status === 401 ? "login_refused" : "missing_right" },
    );
  }

  private unavailable(cause: string): GraphfeedError {
    return new GraphfeedError(
      "service_unavailable",
      `the Schema Registry at ${this.origin} cannot be reached: ${cause}`,
      {
        reason: "registry_unavailable",
        remedy: { action: "retry" },
      },
    );
  }
}

function pathOf(subject: string): string {
  return `/subjects/${encodeURIComponent(subject)}`;
}

function said({ body }: Answer): string {
  const message = body.get("message");
  return typeof message === "string" ? ` (${message.replace(/\n.*/s, "").slice(0, LONGEST_QUOTE)})` : "";
}
