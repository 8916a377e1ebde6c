/** Such as ECONNREFUSED or CERT_HAS_EXPIRED. `fetch` keeps it in a cause, and its messages may quote a header. */
export function systemCodeOf(error: unknown): string {
  if (!(error instanceof Error)) return "the request failed";
  return "code" in error && typeof error.code === "string" ? error.code : systemCodeOf(error.cause);
}
