import { badRequest } from "../../feed/errors.js";

/** An address as messages may show it: without its user and password. It throws unless the address is one of PostgreSQL. */
export function postgresPlace(url: string): string {
  const parsed = URL.canParse(url) ? new URL(url) : undefined;
  if (parsed?.protocol !== "postgres:" && parsed?.protocol !== "postgresql:")
    throw badRequest("a PostgreSQL address must have the form postgres://[user[:password]@]host[:port][/database]");
  // Otherwise a part of the password would pass for the host or the database, which messages name.
  if (`${parsed.pathname}${parsed.search}`.includes("@") || parsed.hash !== "" || /%(?![0-9a-f]{2})/i.test(url))
    throw badRequest(
      "in a PostgreSQL address, write the / ? # @ % of a password or a parameter as %2F %3F %23 %40 %25",
    );
  return `${parsed.host || (parsed.searchParams.get("host") ?? "localhost")}${parsed.pathname}`;
}
