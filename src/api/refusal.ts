/** The HTTP layer turns a request away. Like fastify's own errors it has a status, which each protocol maps to a name. */
export class Refusal extends Error {
  override readonly name = "Refusal";
  readonly statusCode: number;

  constructor(statusCode: number, message: string) {
    super(message);
    this.statusCode = statusCode;
  }
}

/** The status of a `Refusal`, or of a request that fastify refused. */
export function refusalStatusOf(error: unknown): number | undefined {
  const status = error instanceof Error && "statusCode" in error ? Number(error.statusCode) : NaN;
  return status >= 400 && status < 500 ? status : undefined;
}
