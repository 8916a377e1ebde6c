import { describe } from "vitest";
import { CountingStore } from "../../src/storage/counting-store.js";
import { LocalStore } from "../../src/storage/local-store.js";
import { MemoryStore } from "../../src/storage/memory-store.js";
import { storeContract } from "./support/contract.js";
import { temporaryFolder } from "./support/samples.js";

describe("the memory store", () => storeContract(() => new MemoryStore()));

describe("a store in a folder", () => storeContract(() => new LocalStore(temporaryFolder())));

describe("a counted store", () => storeContract(() => new CountingStore(new MemoryStore())));
