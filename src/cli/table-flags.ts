/** The flags of `load` that say how a table is to be read. */
import { type Command, InvalidArgumentError, Option } from "commander";
import { DATE_NUMBERS, DATE_ORDERS } from "../import/file-options.js";
import { repeatable } from "./options.js";

function tableFlags(): Option[] {
  const under = (heading: string, flags: Option[]): Option[] => flags.map((flag) => flag.helpGroup(heading));
  return [
    ...under("Layout of a CSV or TSV file:", layoutFlags()),
    ...under("Columns (not for JSONL):", columnFlags()),
    ...under("Numbers and dates (not for JSONL):", numberFlags()),
    ...under("Nulls, text and lists (not for JSONL):", textFlags()),
  ];
}

function layoutFlags(): Option[] {
  return [
    new Option(
      "--delimiter <character>",
      "the character between cells, or the word tab or space (default: whichever of , ; | and tab the header uses)",
    ).argParser(delimiter),
    new Option("--quotes", "read text in quotes as one cell, even if it looks like several rows"),
    new Option("--no-quotes", "read quotes as ordinary characters"),
    new Option("--escapes", "read \\n, \\t and \\N as in PostgreSQL's text format, which has no quotes"),
    new Option("--no-escapes", "read backslashes as ordinary characters"),
    new Option("--header-line <n>", "the number of the line that holds the header").argParser(wholeNumber(1, 100_000)),
    new Option("--columns <names>", "the column names of a file that has no header, as a,b,c").conflicts("headerLine"),
    new Option("--totals <what>", "skip a row of totals, or keep it as data").choices(["skip", "keep"]),
  ];
}

function columnFlags(): Option[] {
  return [
    repeatable("--rename <column=property>", "load a column into a property of another name"),
    new Option("--ignore-unknown-columns", "leave out the columns that the type does not have"),
    new Option("--allow-missing-columns", "let an overwrite set the properties that have no column to null"),
  ];
}

function numberFlags(): Option[] {
  return [
    new Option("--decimal <mark>", "the decimal mark, which decides what 1,234 and 1.234 mean").choices([
      "point",
      "comma",
    ]),
    repeatable("--currency <sign>", "remove this currency sign from numbers"),
    new Option("--percent <as>", "read 12% as 0.12 (fraction) or as 12 (points)").choices(["fraction", "points"]),
    new Option(
      "--allow-shortened",
      "accept text like 1.23457E+15 in a String, although a spreadsheet may have cut its digits",
    ),
    new Option("--truncate-times", "drop the digits of a time below a millisecond"),
    new Option("--date-order <order>", "the order of day, month and year in dates like 03/04/2026").choices(
      DATE_ORDERS,
    ),
    new Option(
      "--years-from <year>",
      "the first year that two digits can mean: with 1950, they are 1950 to 2049",
    ).argParser(wholeNumber(0, 9900)),
    new Option(
      "--date-numbers <count>",
      "read a number in a date column as an Excel date, or as a count since 1970",
    ).choices(DATE_NUMBERS),
  ];
}

function textFlags(): Option[] {
  return [
    repeatable("--null <word>", "read this word as null"),
    new Option("--no-null", "read no word as null, not even NULL or N/A"),
    new Option("--quoted-empty <as>", 'read "" in a String column as null, or as empty text').choices(["null", "text"]),
    new Option("--allow-empty", 'read an empty cell of a required String or list as "" or []'),
    new Option("--spaces <what>", "keep or trim the spaces around text").choices(["keep", "trim"]),
    new Option("--list-separator <text>", "the text between the elements of a list that is not a JSON array"),
  ];
}

export function withTableFlags(command: Command): Command {
  for (const flag of tableFlags()) command.addOption(flag);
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
  if (!/^[^"\s]$/.test(text))
    throw new InvalidArgumentError("It must be one character other than a quote, or the word tab or space.");
  return text;
}

function wholeNumber(least: number, most: number): (text: string) => number {
  return (text) => {
    if (!/^\d+$/.test(text) || Number(text) < least || Number(text) > most)
      throw new InvalidArgumentError(`It must be a whole number from ${least} to ${most}.`);
    return Number(text);
  };
}
