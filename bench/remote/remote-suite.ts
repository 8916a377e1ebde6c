// What a query costs when its data is not in memory: cold from a slow S3, warm on that S3, and from the disk.
import type { Section } from "../../dist/bench/report/report.js";
import { startMinio } from "../../test/interop/support/s3-services.js";
import { TEXT_ROWS, textDataset } from "../datasets/catalog.js";
import type { SuiteContext } from "../suite.js";
import { AWS_ENVIRONMENT, BUCKET } from "./bucket.js";
import { measureCold, measureDisk, measureWarm } from "./measure.js";
import { prepare } from "./prepare.js";
import { SIZES } from "./sizes.js";

export async function remoteSuite(context: SuiteContext): Promise<Section[]> {
  const sizes = SIZES[context.profile];
  const dataset = await textDataset(context, context.rows ?? sizes.rows);
  const { count, dimension } = dataset.rows;
  const smaller = count < TEXT_ROWS ? ` The targets are for ${TEXT_ROWS.toLocaleString("en")}.` : "";
  const size = `${count.toLocaleString("en")} text embeddings of ${dimension} dimensions.${smaller}`;
  Object.assign(process.env, AWS_ENVIRONMENT);
  const minio = await startMinio();
  try {
    await minio.createBucket(BUCKET);
    const run = { ...context, sizes, dataset, size, endpoint: minio.endpoint };
    const prepared = await prepare(run);
    const sections = [
      await measureCold(run, prepared),
      await measureWarm(run, prepared),
      await measureDisk(run, prepared),
    ];
    const note = count < TEXT_ROWS ? ` (at only ${count.toLocaleString("en")} rows)` : "";
    return sections.map((section) => ({
      ...section,
      verdicts: section.verdicts.map((each) => ({ ...each, target: each.target + note })),
    }));
  } finally {
    await minio.stop();
  }
}
