import { expect, test } from "vitest";
import { DOCS, keysOf, nodeWithIndex, putAndFlush, restart } from "../../engine/test-node.js";
import { CaseMaker, COLUMNS } from "./random-cases.js";
import { tableOf } from "./table.js";

// No SQL engine can judge these, since a column of one has a single type.
test("fields that hold several types pass the same rows from statistics and postings as one by one", async () => {
  const maker = new CaseMaker(9);
  const rows = maker.rows(112, true).map(({ key, metadata }, i) => {
    // Every third run of rows gives each value to another field.
    const run = Math.floor(i / 8);
    const shift = run % 3 === 2 ? run : 0;
    const entries = COLUMNS.flatMap(({ name }, at) =>
      Object.hasOwn(metadata, name) ? [[COLUMNS[(at + shift) % COLUMNS.length]!.name, metadata[name]!] as const] : [],
    );
    return { key, vector: [i, 0, 0, 0], metadata: Object.fromEntries(entries) };
  });
  const table = tableOf(Object.fromEntries(rows.map(({ key, metadata }) => [key, metadata])));
  let engine = await nodeWithIndex({}, { settings: { rowGroupRows: 8 } });
  for (const part of [rows.slice(0, 64), rows.slice(64, 72), rows.slice(72)]) await putAndFlush(engine, part);

  for (let i = 0; i < 300; i++) {
    const { where: written, params } = maker.case();
    const where = written.replace(/\$(p\d+)/g, ":$1");
    if (i % 5 === 0) engine = await restart(engine);
    const { hits } = await engine.search(DOCS, { where, params, topK: rows.length });
    expect(keysOf(hits).join(" "), where).toBe(table.passing(where, params));
  }
});
