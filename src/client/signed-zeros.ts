/** `JSON.stringify` drops the sign of a zero, and two images that conflict in just that would read the same. */
export function withSignedZeros(body: unknown): string {
  const mark = crypto.randomUUID();
  const marked = JSON.stringify(body, (_key, value: unknown) => (Object.is(value, -0) ? mark : value));
  return marked.replaceAll(`"${mark}"`, "-0.0");
}
