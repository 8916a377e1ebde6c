// The file in which an operator defines models. Requests can only name these, so no caller chooses a URL or a path.
import { dirname, resolve } from "node:path";
import { z } from "zod";
import { messageOf, quote, refuse, SeracError } from "../../base/errors.js";
import { isJsonObject, type Json } from "../../base/json.js";
import { catalogNames } from "../catalog.js";
import { defineEndpointModel, type EndpointModel } from "./endpoint-model.js";
import { defineFolderModel, type FolderModel } from "./folder-model.js";
import { parseSettings, readJsonFile } from "./settings.js";

export type DefinedModel = FolderModel | EndpointModel;

const NAME = /^[A-Za-z0-9][\w.-]{0,99}$/;
const FILE = z.strictObject({ models: z.custom<Json>() });

/** Checks all that can be checked without running a model or asking an endpoint. */
export async function readModelsFile(path: string, env = process.env): Promise<DefinedModel[]> {
  const content = await readJsonFile(path);
  const defined: DefinedModel[] = [];
  let place = `the models file "${path}"`;
  try {
    const { models } = parseSettings(FILE, content);
    if (!isJsonObject(models)) refuse(`"models" must be an object that maps each model's name to its settings`);
    for (const [name, settings] of Object.entries(models)) {
      place = `model ${quote(name)} in "${path}"`;
      checkName(name, [...catalogNames(), ...defined.map((model) => model.name)]);
      defined.push(await define(name, settings, dirname(resolve(path)), env));
    }
  } catch (cause) {
    throw new SeracError("invalid", `${place}: ${messageOf(cause)}`, { cause });
  }
  return defined;
}

function checkName(name: string, taken: readonly string[]): void {
  if (!NAME.test(name))
    refuse("a name has up to 100 letters, digits, dots, hyphens and underscores, and begins with a letter or digit");
  const twin = taken.find((other) => other.toLowerCase() === name.toLowerCase());
  if (twin !== undefined) refuse(`there is already a model named ${quote(twin)}; choose another name`);
}

function define(name: string, settings: Json, base: string, env: NodeJS.ProcessEnv): Promise<DefinedModel> {
  if (!isJsonObject(settings) || "folder" in settings === "url" in settings) {
    refuse(`give an object with either "folder", for an ONNX model on this machine, or "url", for an endpoint`);
  }
  return "folder" in settings
    ? defineFolderModel(name, settings, base)
    : defineEndpointModel(name, settings, base, env);
}
