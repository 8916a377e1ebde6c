/** In US dollars. A DELETE is free. */
export const S3_PRICES = {
  source: "S3 Standard in us-east-1, by aws.amazon.com/s3/pricing",
  perMillionGets: 0.4,
  perMillionPutsOrLists: 5,
} as const;

export const PRICES_IN_WORDS =
  `$${S3_PRICES.perMillionGets.toFixed(2)} for a million GETs, and $${S3_PRICES.perMillionPutsOrLists} for a million ` +
  `PUTs or LISTs (${S3_PRICES.source})`;
