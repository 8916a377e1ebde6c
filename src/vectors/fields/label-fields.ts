// Which fields are security labels. A row whose label is spelt almost right must not count as one without a label.

export const SECURITY_LABEL = "security_label";

/** Lists the fields of a chunk that its object's newer version has changed. No tenant filter on one passes the row. */
export const OUTDATED_FIELDS = "outdated_fields";

/** An index keeps track of so many other spellings. With that many, it may have missed one. */
export const MAX_LABEL_SPELLINGS = 32;

/** A chunk's field gets the prefix if its name is taken, and a table's struct gives the suffix. */
const LABEL_FIELD = /^\s*(?:tag_|meta_)*security[-_ .]?labels?\s*(?:\.|$)/i;

export function isLabelField(name: string): boolean {
  return LABEL_FIELD.test(name);
}
