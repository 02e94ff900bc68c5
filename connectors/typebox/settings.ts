/** Building blocks for the shapes of configuration files. */
import { Type } from "./typebox.js";

export const closed = { additionalProperties: false };
export const Text = Type.String({ minLength: 1 });

export function Count(minimum: number, maximum = 2 ** 31 - 1): Type.TOptional<Type.TInteger> {
  return Type.Optional(Type.Integer({ minimum, maximum }));
}
