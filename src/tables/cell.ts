import type { PrimitiveValue } from "./primitive-value.js";

/**
 * A value of any Iceberg type. A list is an array, a struct an array of its fields' values in their order, and a map an
 * array of [key, value] pairs. So a user's name is never a property's, and only the type tells the three apart.
 */
export type Cell = PrimitiveValue | null | readonly Cell[];
