import { badRequest } from "../../feed/errors.js";

/** An address as messages may show it: without its password. Throws unless it is one of Redis. */
export function redisOrigin(url: string): string {
  const parsed = URL.canParse(url) ? new URL(url) : undefined;
  if ((parsed?.protocol !== "redis:" && parsed?.protocol !== "rediss:") || parsed.hostname === "")
    throw badRequest(
      "a Redis address must have the form redis://[user:password@]host[:port][/db], or rediss:// for TLS",
    );
  if (!/^\/?\d*$/.test(parsed.pathname) || parsed.search !== "" || parsed.hash !== "")
    throw badRequest(
      "a Redis address must end with its port or its database's number; write / ? # in a password as %2F %3F %23",
    );
  if (/%(?![0-9a-f]{2})/i.test(url)) throw badRequest("in a Redis address, write % as %25");
  return `${parsed.hostname}:${parsed.port || 6379}`;
}
