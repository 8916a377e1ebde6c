import type { Section } from "../../dist/bench/report/report.js";
import { compare } from "../../dist/bench/search/compare.js";
import { costSection } from "../../dist/bench/sections/cost-section.js";
import { filteredSection } from "../../dist/bench/sections/filtered-section.js";
import { searchSection } from "../../dist/bench/sections/search-section.js";
import { fashionDataset, textDataset } from "../datasets/catalog.js";
import type { SuiteContext } from "../suite.js";
import { buildVerdicts, filteredVerdicts, searchVerdicts } from "./targets.js";
import { compareOptionsOf, testbedOf } from "./testbed.js";

const DATASETS = { text: textDataset, fashion: fashionDataset };
const QUICK_ROWS = 10_000;

/** `serac bench` on the project's data sets. The text embeddings decide the verdicts. */
export async function searchSuite(context: SuiteContext): Promise<Section[]> {
  const { profile, data = profile === "full" ? (["text", "fashion"] as const) : (["text"] as const) } = context;
  const sections: Section[] = [];
  for (const name of data) {
    const dataset = await DATASETS[name](context, context.rows ?? (profile === "quick" ? QUICK_ROWS : undefined));
    const comparison = await compare({ testbed: testbedOf(context), dataset, profile }, compareOptionsOf(context));
    const parts = [
      [comparison.unfiltered, searchSection, searchVerdicts],
      [comparison.filtered, filteredSection, filteredVerdicts],
      [comparison.footprints, costSection, buildVerdicts],
    ] as const;
    for (const [found, sectionOf, judge] of parts)
      if (found.length > 0)
        sections.push({ ...sectionOf(comparison), verdicts: name === "text" ? judge(comparison) : [] });
  }
  return sections;
}
