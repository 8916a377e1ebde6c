/** As in the REST spec. */
export type TableRequirement = { readonly type: string; readonly [name: string]: unknown };
