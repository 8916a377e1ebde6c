import { cpSync, mkdirSync, symlinkSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import ts from "typescript";
import { expect, it } from "vitest";
import { ROOT } from "../../cli/run-serac.js";
import { testFolder } from "../../support/engines.js";

it.each([
  { module: "esnext", moduleResolution: "bundler" },
  { module: "nodenext", moduleResolution: "nodenext" },
])("a program with $moduleResolution resolution and none of Node's types compiles, but for its mistakes", (modules) => {
  const folder = testFolder();
  const installed = join(folder, "node_modules/serac");
  mkdirSync(installed, { recursive: true });
  for (const path of ["package.json", "dist/types"])
    cpSync(join(ROOT, path), join(installed, path), { recursive: true });
  symlinkSync(join(ROOT, "node_modules/zod"), join(folder, "node_modules/zod"));
  writeFileSync(join(folder, "package.json"), '{"type": "module"}');
  cpSync(join(import.meta.dirname, "consumer.ts"), join(folder, "consumer.ts"));

  const settings = { ...modules, target: "es2022", lib: ["es2022", "dom"], types: [], strict: true, declaration: true };
  // TypeScript's own libraries take most of the time, and are not what is tested.
  const checks = { skipLibCheck: false, skipDefaultLibCheck: true, exactOptionalPropertyTypes: true };
  const { options, errors } = ts.convertCompilerOptionsFromJson({ ...settings, ...checks }, folder);
  const program = ts.createProgram([join(folder, "consumer.ts")], options);
  const problems = [...errors, ...ts.getPreEmitDiagnostics(program)];
  expect(ts.formatDiagnostics(problems, ts.createCompilerHost(options))).toBe("");
  expect(program.getSourceFiles().filter(({ fileName }) => fileName.includes("@types/"))).toEqual([]);
});
