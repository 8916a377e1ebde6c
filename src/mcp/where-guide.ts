/** What an agent needs of docs/where.md. The tests run each of its examples. */
export const WHERE_GUIDE = `The where of a search is an SQL condition on these fields. Put values in params, and name them as :name.
Compare a field with a constant of its own type: year = 2024, not '2024'. Dates are ISO strings. Examples, with other fields:
  customer = :c AND (severity <= 2 OR NOT resolved)
  customer IN ('acme', 'globex') AND owner IS NULL
  opened BETWEEN '2026-01-01' AND '2026-03-31'
  opened > now() - interval '90 days'
  title ILIKE '%timeout%'
  'urgent' = ANY(tags)
  "first name" = 'Ada' OR _key = 'row-7'
Names and values are sensitive to letter case, except with ILIKE. Use ANY for a list. _key is the row's key.
Functions or arithmetic on a field, and comparing two fields, are refused.`;
