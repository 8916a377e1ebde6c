const FALLBACK_REGION = "us-east-1";

/** The environment's region, or else the profile's. Another server than AWS takes any, so none need be set. */
export async function usualRegion(ofProfile: () => Promise<string>): Promise<string> {
  return process.env.AWS_REGION || process.env.AWS_DEFAULT_REGION || (await ofProfile().catch(() => FALLBACK_REGION));
}
