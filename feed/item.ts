/** The element at an index that the caller knows to be in range. */
export function item<T>(list: ArrayLike<T>, index: number): T {
  const found = list[index];
  if (found === undefined) throw new RangeError(`index ${index} is outside a list of ${list.length}`);
  return found;
}
