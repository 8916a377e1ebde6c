import { quote, refuse } from "../../../base/errors.js";
import type { Catalog } from "../../../tables/catalog/catalog.js";
import type { Attributes } from "../../../tables/catalog/records.js";
import { effectiveConfig, maintenanceConfigShape, mergeConfigs } from "../../../tables/maintenance/config.js";
import type { ConfigChange, ConfigReport } from "./report.js";
import { loadSubject } from "./subject.js";

/** Without a change it only reads. */
export async function configureTable(catalog: Catalog, id: string, change?: ConfigChange): Promise<ConfigReport> {
  if (change) await catalog.updateTable({ id }, applying(change));
  const { config, record } = await loadSubject(catalog, id);
  return { config, overrides: record.attributes.maintenance ?? {} };
}

/** The defaults of its tables. Without a change it only reads. */
export async function configureBucket(catalog: Catalog, name: string, change?: ConfigChange): Promise<ConfigReport> {
  const { attributes } = await (change ? catalog.updateBucket(name, applying(change)) : catalog.getBucket(name));
  return { config: effectiveConfig({ bucket: attributes.maintenance }), overrides: attributes.maintenance ?? {} };
}

function applying({ reset, ...settings }: ConfigChange): (attributes: Attributes) => Attributes {
  const { data, error } = maintenanceConfigShape.safeParse(settings);
  if (error) refuse(error.issues.map(({ path, message }) => `${quote(path.join("."))}: ${message}`).join("; "));
  return (attributes) => {
    const maintenance = mergeConfigs(reset ? {} : attributes.maintenance, data);
    const { minSnapshotsToKeep: least = 1, maxSnapshotsToKeep: most = Infinity } = maintenance.snapshotExpiry ?? {};
    if (least > most) refuse(`"minSnapshotsToKeep" is ${least}, which is above "maxSnapshotsToKeep", ${most}`);
    return { ...attributes, maintenance };
  };
}
