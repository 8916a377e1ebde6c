import { expect } from "vitest";
import type { JsonObject } from "../../../src/base/json.js";
import type { Engine } from "../../../src/engine/engine.js";
import { failure } from "../test-node.js";

export const withLabels = (engine: Engine, ...labels: string[]) =>
  engine.viewedBy({ restriction: { labels, filters: [] } });
export const withFilter = (engine: Engine, filter: JsonObject) =>
  engine.viewedBy({ restriction: { filters: [filter] } });
export const forbidden = (work: Promise<unknown>, words = "") =>
  expect(work).rejects.toMatchObject(failure("forbidden", words));
