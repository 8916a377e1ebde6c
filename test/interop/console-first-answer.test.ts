// From an empty store to a cited answer, on `serac serve` with the real model.
import { mkdirSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import type { Locator, Page } from "playwright-core";
import { expect, it } from "vitest";
import { ROOT } from "../cli/run-serac.js";
import { chatServer } from "../support/chat-server.js";
import { testFolder } from "../support/engines.js";
import { button, consoleBrowser, link, submit, textbox, textsOf } from "./support/console-page.js";
import { startServeProcess } from "./support/serve-process.js";

const open = consoleBrowser();

const FACT = "Employees get 28 days of paid vacation each year.";
const QUESTION = "How much holiday do employees get?";
const FILES = {
  "handbook/people/leave.md": `# Leave\n\n${FACT}\n`,
  "handbook/printers.txt": "The printer on the second floor takes A3 paper.",
  "handbook/.env": "SECRET=1",
};

async function emptyStore() {
  const folder = testFolder();
  for (const [path, text] of Object.entries(FILES)) {
    mkdirSync(dirname(join(folder, path)), { recursive: true });
    writeFileSync(join(folder, path), text);
  }
  const chat = await chatServer("Employees get 28 days of paid vacation [1].");
  const server = await startServeProcess([
    "--store",
    testFolder(),
    "--cache-folder",
    join(ROOT, ".cache"),
    "--chat-url",
    chat.url,
  ]);
  return { folder, server, page: await open(server.url) };
}

/** As from a file manager, with real folders, which a scripted event cannot carry. */
async function drop(page: Page, target: Locator, files: string[]) {
  const { x, y } = (await target.boundingBox())!;
  const session = await page.context().newCDPSession(page);
  for (const type of ["dragEnter", "dragOver", "drop"] as const) {
    await session.send("Input.dispatchDragEvent", {
      type,
      x: x + 5,
      y: y + 5,
      data: { items: [], files, dragOperationsMask: 1 },
    });
  }
}

async function tabTo(page: Page, target: Locator, key = "Tab") {
  await target.waitFor();
  for (let presses = 0; !(await target.evaluate((element) => element.matches(":focus-visible"))); presses++) {
    expect(presses, `Tab never reaches ${target}`).toBeLessThan(60);
    await page.keyboard.press(key);
  }
}

const expectMarkedSource = (page: Page) =>
  textsOf(page.locator(".source-text mark:focus")).toEqual([expect.stringContaining(FACT)]);

it("leads by mouse from a dropped folder to an answer, its passage and its source", async () => {
  const { folder, server, page } = await emptyStore();
  await button(page, "Create bucket").click();
  await drop(page, page.getByText("Drop files or folders here"), [join(folder, "handbook")]);
  await page.getByText("2 files: 2 searchable").waitFor();
  await page.getByText("Hidden files and node_modules were left out.").waitFor();
  await link(page, "handbook/people/leave.md").waitFor();

  await link(page, "Ask a question").click();
  await textbox(page, "Question").fill(QUESTION);
  await button(page, "Ask").click();
  await button(page, "Passage 1").click();
  await link(page.locator(".passage:focus"), "Leave").click();
  await expectMarkedSource(page);

  await page.goBack();
  await textsOf(page.locator(".answer")).toEqual(["Employees get 28 days of paid vacation 1."]);
  await button(page, "New conversation").click();
  await submit(textbox(page, "Question"), "Which volcano erupted on Jupiter's moon?");
  await page.getByText("Nothing relevant was found").waitFor();
  await page.getByText("The nearest passages").waitFor();

  await server.kill();
  await link(page, "Overview").click();
  await page.getByRole("alert").getByText("serac serve").waitFor();
});

it("leads there by keyboard alone", async () => {
  const { folder, page } = await emptyStore();
  const { keyboard } = page;
  const press = async (target: Locator, key?: string) => {
    await tabTo(page, target, key);
    await keyboard.press("Enter");
  };
  await tabTo(page, textbox(page, "Bucket name"));
  await keyboard.type("handbook\n");
  const [chooser] = await Promise.all([page.waitForEvent("filechooser"), press(button(page, "Choose a folder"))]);
  await chooser.setFiles(join(folder, "handbook"));
  await page.getByText("2 files: 2 searchable").waitFor();

  await press(link(page, "Ask a question"));
  await textbox(page, "Question").and(page.locator(":focus")).waitFor();
  await keyboard.type(`${QUESTION}\n`);
  await page.locator("[aria-live][aria-busy=false]").waitFor();
  await press(button(page, "Passage 1"), "Shift+Tab");
  await press(link(page.locator(".passage:focus-within"), "Leave"));
  await expectMarkedSource(page);
  expect(await page.title()).toBe("handbook · Serac");
});
