/** As in the REST spec. */
export type TableUpdate = { readonly action: string; readonly [name: string]: unknown };
