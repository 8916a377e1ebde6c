import { randomUUID } from "node:crypto";
import { afterAll, beforeAll, describe, expect, it, onTestFinished, vi } from "vitest";
import { systemRuntime } from "../../src/base/runtime.js";
import { openStore } from "../../src/storage/open-store.js";
import { probeStore } from "../../src/storage/probe.js";
import { S3Store } from "../../src/storage/s3-store.js";
import { type Quirks, storeContract } from "../storage/support/contract.js";
import { type S3Service, startMinio, startSeaweed } from "./support/s3-services.js";

const BUCKET = "contract";

const servers: [string, () => Promise<S3Service>, Quirks][] = [
  ["MinIO", startMinio, { matchesMissingKey: true, hidesKeysBelowAnObject: true }],
  ["SeaweedFS", startSeaweed, { refusesAnObjectAboveKeys: true, listsFolderByFolder: true }],
];

describe.each(servers)("a store on %s", (_, start, quirks) => {
  let service: S3Service;

  beforeAll(async () => {
    service = await start();
    await service.createBucket(BUCKET);
  });
  afterAll(() => service?.stop());

  function newStore(bucket = BUCKET): S3Store {
    const store = new S3Store({ bucket, prefix: randomUUID(), endpoint: service.endpoint, timeoutMs: 120_000 });
    onTestFinished(() => store.close());
    return store;
  }

  storeContract(newStore, quirks);

  it("reports a missing bucket rather than a missing object", async () => {
    await expect(newStore("absent").get("a")).rejects.toThrow("the bucket does not exist");
  });

  it("reports a wrong secret rather than a missing object", async () => {
    vi.stubEnv("AWS_SECRET_ACCESS_KEY", "mistyped");
    onTestFinished(() => void vi.unstubAllEnvs());
    await expect(newStore().get("a")).rejects.toThrow("access is denied");
  });

  it("opens from a location and an endpoint", async () => {
    const store = await openStore(`s3://${BUCKET}/some/folder/`, { endpoint: service.endpoint });
    onTestFinished(() => store.close());
    await expect(probeStore(store, systemRuntime)).resolves.toBeUndefined();
    expect(store.url).toBe(`s3://${BUCKET}/some/folder`);
  });
});
