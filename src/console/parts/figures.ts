const NUMBERS = new Intl.NumberFormat("en");

export function figure(number: number): string {
  return NUMBERS.format(number);
}

export function counted(number: number, noun: string): string {
  return `${figure(number)} ${noun}${number === 1 ? "" : "s"}`;
}

export function duration(seconds: number): string {
  if (seconds < 10) return `${Number(seconds.toFixed(1))} s`;
  if (seconds < 120) return `${Math.round(seconds)} s`;
  if (seconds < 7200) return `${Math.round(seconds / 60)} min`;
  return seconds < 172_800 ? `${Math.round(seconds / 3600)} h` : `${Math.round(seconds / 86_400)} days`;
}

/** In UTC, as the command prints it, so that two people who share a link read the same. */
export function utcText(microseconds: number): string {
  return new Date(microseconds / 1000).toISOString().slice(0, 19).replace("T", " ");
}
