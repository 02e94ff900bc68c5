/** The flags of `load` that say how a table is to be read. */
import { type Command, InvalidArgumentError, Option } from "commander";
import { DATE_NUMBERS, DATE_ORDERS } from "../import/file-options.js";
import { repeatable } from "./options.js";

function tableFlags(): Option[] {
  return [
    new Option("--delimiter <character>", "between cells, or tab (default: , ; | or tab, by the header)").argParser(
      delimiter,
    ),
    new Option("--quotes", "a cell in quotes is one cell, even if it looks like several rows"),
    new Option("--no-quotes", "a quote is a character like any other"),
    new Option("--escapes", "\\n, \\t and \\N are as in PostgreSQL's text format, which has no quotes"),
    new Option("--no-escapes", "a backslash is a character like any other"),
    new Option("--header-line <n>", "the header is on this line").argParser(wholeNumber(1, 100_000)),
    new Option("--columns <names>", "the columns of a file that has no header, as a,b,c").conflicts("headerLine"),
    repeatable("--rename <column=property>", "load this column as that property"),
    new Option("--ignore-unknown-columns", "leave out the columns that the type does not have"),
    new Option("--allow-missing-columns", "let an overwrite clear the properties that have no column"),
    new Option("--totals <what>", "what to do with a row of totals").choices(["skip", "keep"]),
    new Option("--decimal <mark>", "settles 1,234 and 1.234").choices(["point", "comma"]),
    repeatable("--currency <sign>", "drop this sign from numbers"),
    new Option("--percent <as>", "whether 12% is 0.12 or 12").choices(["fraction", "points"]),
    new Option("--allow-shortened", "1.23457E+15 in a String is meant"),
    new Option("--truncate-times", "drop the digits below a millisecond"),
    new Option("--date-order <order>", "settles 03/04/2026").choices(DATE_ORDERS),
    new Option("--years-from <year>", "two-digit years lie in the hundred from this one").argParser(
      wholeNumber(0, 9900),
    ),
    new Option("--date-numbers <count>", "what a number in a date column counts").choices(DATE_NUMBERS),
    repeatable("--null <word>", "this word means null"),
    new Option("--no-null", "no word means null"),
    new Option("--quoted-empty <as>", 'what "" is in a String column').choices(["null", "text"]),
    new Option("--allow-empty", 'an empty cell of a required String or list is "" or []'),
    new Option("--spaces <what>", "what to do with spaces around text").choices(["keep", "trim"]),
    new Option("--list-separator <text>", "between a list's elements, where it is no JSON array"),
  ];
}

export function withTableFlags(command: Command): Command {
  for (const flag of tableFlags())
    command.addOption(flag.helpGroup("CSV, TSV, Arrow and Parquet (a refusal names the flag that you need):"));
  return command;
}

/** One that the user gave, if any. */
export function givenTableFlag(command: Command): string | undefined {
  return tableFlags().find((flag) => command.getOptionValueSource(flag.attributeName()) === "cli")?.long;
}

/** White space goes by its name, since a flag may not be blank. */
function delimiter(text: string): string {
  if (["tab", "\t", "\\t"].includes(text)) return "tab";
  if (text === " " || text === "space") return "space";
  if (!/^[^"\s]$/.test(text)) throw new InvalidArgumentError("It is one character but a quote, or tab or space.");
  return text;
}

function wholeNumber(least: number, most: number): (text: string) => number {
  return (text) => {
    if (!/^\d+$/.test(text) || Number(text) < least || Number(text) > most)
      throw new InvalidArgumentError(`It is a whole number from ${least} to ${most}.`);
    return Number(text);
  };
}
