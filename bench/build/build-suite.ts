import type { Section } from "../../dist/bench/report/report.js";
import type { SuiteContext } from "../suite.js";
import { churnSection } from "./churn.js";
import { budgetSection, coresSection } from "./resources.js";
import { storedBytesSection } from "./stored-bytes.js";

/** What building and keeping an index takes. The search suites time a build beside the peers'. */
export async function buildSuite(context: SuiteContext): Promise<Section[]> {
  const sections: Section[] = [];
  for (const measure of [coresSection, budgetSection, churnSection, storedBytesSection])
    sections.push(await measure(context));
  return sections;
}
