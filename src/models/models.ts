import { availableParallelism } from "node:os";
import { SeracError } from "../base/errors.js";
import { type Runtime, systemRuntime } from "../base/runtime.js";
import { shuttingDown } from "./admission.js";
import { catalogModel, DEFAULT_RERANKER, type ModelFiles, modelNamed, type ModelSpec } from "./catalog.js";
import type { ChatModel } from "./chat/chat-model.js";
import { EndpointChat } from "./chat/endpoint-chat.js";
import type { ChatEndpoint } from "./chat/settings.js";
import { untilChanged } from "./checked-files.js";
import type { DefinedModel } from "./defined/models-file.js";
import type { DownloadProgress } from "./download.js";
import type { Embedder } from "./embedder.js";
import { EndpointEmbedder } from "./endpoint/endpoint-embedder.js";
import { fingerprintOf } from "./fingerprint.js";
import { localEmbedder } from "./local-embedder.js";
import { LocalModel } from "./local-model.js";
import { localReranker } from "./local-reranker.js";
import { filesInCache, filesInFolder } from "./model-files.js";
import type { LocalSpec } from "./model-supervisor.js";
import type { Reranker } from "./reranker.js";

export { DEFAULT_MODEL, DEFAULT_RERANKER } from "./catalog.js";
export type { DownloadProgress } from "./download.js";

export interface ModelsOptions {
  /** Downloads are kept here, in a subfolder for each model. */
  readonly cacheFolder: string;
  /** Has a subfolder named after each model, or the embedder's files directly. With it, nothing is downloaded. */
  readonly modelFolder?: string;
  /** The operator's own embedding models, from `readModelsFile`. */
  readonly defined?: readonly DefinedModel[];
  readonly chat?: ChatEndpoint;
  /** By default the HF_ENDPOINT variable, then huggingface.co. */
  readonly hubEndpoint?: string;
  /** The threads that one model computes on. By default one for each core, up to four. */
  readonly threads?: number;
  readonly runtime?: Runtime;
  readonly onProgress?: (progress: DownloadProgress) => void;
  readonly onNotice?: (message: string) => void;
}

const DEFAULT_HUB = "https://huggingface.co";
const MAX_DEFAULT_THREADS = 4;

/** The models of one Serac process, by name. */
export class Models {
  readonly chat: ChatModel | undefined;
  private readonly embedders = new Map<string, Embedder>();
  private readonly rerankers = new Map<string, Reranker>();
  private readonly opened: (LocalModel | EndpointEmbedder)[] = [];
  private readonly closing = new AbortController();
  private readonly runtime: Runtime;
  private readonly threads: number;

  constructor(private readonly options: ModelsOptions) {
    this.runtime = options.runtime ?? systemRuntime;
    this.chat = options.chat && new EndpointChat(options.chat, this.runtime.clock, this.closing.signal);
    this.threads = options.threads ?? Math.min(MAX_DEFAULT_THREADS, availableParallelism());
    if (!Number.isInteger(this.threads) || this.threads < 1) {
      throw new SeracError("invalid", `a model cannot run on ${this.threads} threads; give a whole number from 1 up`);
    }
  }

  /** Cheap: nothing is downloaded or started until the first text is embedded. */
  embedder(name: string): Embedder {
    if (!this.embedders.has(name)) this.embedders.set(name, this.openEmbedder(name));
    return this.embedders.get(name)!;
  }

  /** Cheap: nothing is downloaded or started until the first passage is scored. */
  reranker(name = DEFAULT_RERANKER): Reranker {
    const spec = modelNamed("reranker", name, this.definedNames());
    if (!this.rerankers.has(name))
      this.rerankers.set(
        name,
        localReranker(
          spec,
          this.open(spec, () => this.findFiles(spec)),
        ),
      );
    return this.rerankers.get(name)!;
  }

  /** The cosine or the score below which a model's best hit is not relevant; 0 if that is unknown. */
  minRelevance(name: string): number {
    return (this.options.defined?.find((model) => model.name === name) ?? catalogModel(name))?.minRelevance ?? 0;
  }

  /** Abandons downloads and calls to endpoints, lets the other accepted calls finish, then ends the inference processes. */
  async close(): Promise<void> {
    this.closing.abort(shuttingDown());
    await Promise.all(this.opened.map((model) => model.close()));
  }

  private definedNames(): string[] {
    return this.options.defined?.map(({ name }) => name) ?? [];
  }

  private openEmbedder(name: string): Embedder {
    const defined = this.options.defined?.find((model) => model.name === name);
    if (defined?.kind === "folder")
      return localEmbedder(defined, this.open(defined, defined.findFiles), defined.findFiles);
    if (defined) {
      this.closing.signal.throwIfAborted();
      const embedder = new EndpointEmbedder(defined, this.runtime);
      this.opened.push(embedder);
      return embedder;
    }
    const spec = modelNamed("embedder", name, this.definedNames());
    const fingerprint = fingerprintOf({ ...spec, identity: [spec.files.tokenizer.sha256, spec.files.weights.sha256] });
    const findFiles = untilChanged(() => this.findFiles(spec));
    return localEmbedder({ ...spec, fingerprint }, this.open(spec, findFiles), findFiles);
  }

  private open(spec: LocalSpec, findFiles: () => Promise<ModelFiles<string>>): LocalModel {
    this.closing.signal.throwIfAborted();
    const model = new LocalModel(spec, {
      findFiles,
      threads: this.threads,
      clock: this.runtime.clock,
      onNotice: this.options.onNotice,
    });
    this.opened.push(model);
    return model;
  }

  private findFiles(spec: ModelSpec): Promise<ModelFiles<string>> {
    const { cacheFolder, modelFolder, onProgress, onNotice } = this.options;
    if (modelFolder !== undefined) return filesInFolder(spec, modelFolder);
    // An empty variable counts as unset.
    const hubEndpoint = this.options.hubEndpoint ?? (process.env.HF_ENDPOINT || DEFAULT_HUB);
    const { runtime, closing } = this;
    return filesInCache(spec, { cacheFolder, hubEndpoint, runtime, signal: closing.signal, onProgress, onNotice });
  }
}
