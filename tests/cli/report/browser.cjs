// Reads a report as a person would. `browser.rs` makes the reports, and names the steps.
// usage: node browser.cjs CHROMIUM REPORT STEP...

const assert = require("node:assert/strict");
const { pathToFileURL } = require("node:url");
const { chromium } = require("playwright-core");

/** @typedef {import("playwright-core").Page} Page */
/** @typedef {Record<string, (page: Page) => Promise<void>>} Steps */

/** @param {Page} page @param {string} cell */
const pane = (page, cell) => page.getByRole("region", { name: cell, exact: true });

/** Waits until a cell's pane shows some text. @param {Page} page @param {string} cell @param {string} text */
const shows = (page, cell, text) => pane(page, cell).filter({ hasText: text }).waitFor();

/** @param {Page} page @param {string} task */
const buttonsOf = (page, task) => page.locator(`#grid tr[data-task="${task}"] button`);

/** @param {Page} page @param {string} name */
const chooseTab = (page, name) => page.getByRole("tab", { name }).click();

/** @param {Page} page */
async function assertMarkupIsText(page) {
  assert.equal(await page.locator("#evil, img").count(), 0);
  assert.match(await page.title(), /^wfbench: /);
}

/** @type {Steps} */
const ON_A_REAL_SWEEP = {
  async withTheMouse(page) {
    assert.match(await page.locator("h1").innerText(), /careful/);
    assert.deepEqual(await buttonsOf(page, "hard").allInnerTexts(), ["✕", "✕", "✓", "✓"]);
    await buttonsOf(page, "hard").first().click();
    await shows(page, "hasty, run 0", "hasty</b></script><img src=x onerror=document.title=1>");
    assert.equal(await page.locator("#prompt pre").innerText(), "Make the state <i id=evil>fixed</i>.");
    await shows(page, "hasty, run 0", "End of the test outputbroken");
    await assertMarkupIsText(page);

    await chooseTab(page, "Patch");
    await shows(page, "careful, run 0", "+<b id=evil>careful 0</b>");
    await assertMarkupIsText(page);

    await chooseTab(page, "Test output");
    await shows(page, "careful, run 0", "fixed <b id=evil>careful 0</b>");
    await assertMarkupIsText(page);

    await page.getByRole("button", { name: "Next run" }).click();
    await shows(page, "careful, run 1", "fixed <b id=evil>careful 1</b>");
  },

  async withTheKeyboard(page) {
    await page.getByLabel("Only where the arms differ").press("Space");
    assert.equal(await page.locator("#grid tbody tr:visible").count(), 1);
    for (const key of ["Space", "Tab", "ArrowDown", "ArrowRight", "ArrowRight", "Enter"]) {
      await page.keyboard.press(key);
    }
    await pane(page, "careful, run 0").waitFor();
    assert.match(page.url(), /#hard\/careful\/0$/);
    await page.keyboard.press("ArrowRight");
    await shows(page, "careful, run 0", "+fixed");

    await page.keyboard.press("Escape");
    await page.waitForURL((url) => url.hash === "");
    assert.equal(await page.locator(":focus").getAttribute("aria-label"), "Run 0: solved");
  },

  async inTheDark(page) {
    const background = () => page.evaluate(() => getComputedStyle(document.body).backgroundColor);
    const light = await background();
    await page.emulateMedia({ colorScheme: "dark" });
    assert.notEqual(await background(), light);
  },

  async silentTestsAreSeenToPass(page) {
    const view = "#hard/hasty/0?tab=tests";
    await page.goto(page.url() + view);
    await shows(page, "hasty, run 0", "test -f notes.txt✓ Passed. The command printed nothing.");
    // Output that is withheld must not look as if there was none.
    await page.goto(new URL(`public.html${view}`, page.url()).href);
    await shows(page, "careful, run 0", "Hidden tests✓ Passed. A public report leaves out");
  },

  async filesAreLinkedOnlyInTheSweepFolder(page) {
    const [view, file] = ["#hard/hasty/0?tab=patch", "cells/hard/hasty/0/change.patch"];
    await page.goto(page.url() + view);
    await shows(page, "hasty, run 0", file);
    assert.equal(await page.getByRole("link").count(), 0);

    await page.goto(new URL("../out/report.html#hard/hasty/0?tab=tests", page.url()).href);
    await page.getByRole("link", { name: "cells/hard/hasty/0/oracle.txt" }).click();
    await page.getByText("broken").waitFor();
    assert.match(page.url(), /oracle\.txt$/);
  },
};

/** @type {Steps} */
const ON_MANY_ARMS_AND_RUNS = {
  async aFailureIsExplainedBesideASolve(page) {
    await buttonsOf(page, "task-1").first().click();
    await shows(page, "arm-0, run 0", "the task's hidden tests");
    const named = await pane(page, "arm-0, run 0").getByRole("listitem").allInnerTexts();
    assert.deepEqual(named, ["test_sign.test_negative", "test_sign.test_zero"]);
    await shows(page, "arm-4, run 11", "the patch reads the test runner's internals");
    assert.equal(await page.getByLabel("Cell to compare with").locator("option").count(), 71);
  },

  async backReturnsToTheGrid(page) {
    const grid = page.url();
    await buttonsOf(page, "task-0").first().click();
    await chooseTab(page, "Patch");
    await page.getByRole("button", { name: "Next run" }).click();
    await pane(page, "arm-0, run 1").waitFor();
    await page.goBack();
    await page.getByRole("dialog").waitFor({ state: "hidden" });
    assert.equal(page.url(), grid);
    await page.goForward();
    await pane(page, "arm-0, run 1").waitFor();
  },

  async theAddressKeepsTheView(page) {
    await buttonsOf(page, "task-2").nth(13).click();
    await page.getByLabel("Cell to compare with").selectOption("arm-3, run 7");
    await pane(page, "arm-3, run 7").waitFor();
    await chooseTab(page, "Test output");
    await page.waitForURL(/#task-2\/arm-1\/1\?beside=arm-3\/7&tab=tests$/);

    const copied = page.url();
    await page.goto("about:blank");
    await page.goto(copied);
    await page.getByRole("group", { name: "Test output of arm-1, run 1" }).waitFor();
    await page.getByRole("group", { name: "Test output of arm-3, run 7" }).waitFor();
    await page.getByRole("button", { name: "Close" }).click();
    await page.waitForURL((url) => url.protocol === "file:" && url.hash === "");
  },

  async aPhoneShowsTheOpenedCellFirst(page) {
    await page.setViewportSize({ width: 375, height: 667 });
    assert.equal(await page.evaluate(() => document.documentElement.scrollWidth), 375);
    await buttonsOf(page, "task-0").last().click();
    const opened = await pane(page, "arm-5, run 11").boundingBox();
    const other = await pane(page, "arm-4, run 11").boundingBox();
    assert.ok(opened && other && opened.y < 667 / 2 && opened.y < other.y);
  },

  async eachTaskHasOneLine(page) {
    const lines = await page.locator("#grid tbody tr").evaluateAll((rows) =>
      rows.map((row) => {
        const tops = [...row.querySelectorAll("button")].map((it) => it.getBoundingClientRect().top);
        return [tops.length, new Set(tops).size];
      }),
    );
    assert.deepEqual(lines, Array(30).fill([72, 1]));
    const hidden = (/** @type {Element} */ box) => box.scrollHeight - box.clientHeight;
    assert.equal(await page.locator(".scroll:has(#grid)").evaluate(hidden), 0);
    await buttonsOf(page, "task-29").last().click();
    await page.waitForURL(/#task-29\/arm-5\/11$/);
  },
};

async function main() {
  const [executablePath, report, ...names] = process.argv.slice(2);
  const steps = { ...ON_A_REAL_SWEEP, ...ON_MANY_ARMS_AND_RUNS };
  const browser = await chromium.launch({ executablePath });
  try {
    for (const name of names) {
      console.log(name);
      const page = await browser.newPage({ offline: true });
      page.setDefaultTimeout(120_000);
      /** @type {string[]} */
      const faults = [];
      page.on("pageerror", (error) => faults.push(error.message));
      page.on("console", (message) => faults.push(message.text()));
      page.on("request", (request) => {
        if (!request.isNavigationRequest()) faults.push(`it asked for ${request.url()}`);
      });
      await page.goto(pathToFileURL(report).href);
      await steps[name](page);
      assert.deepEqual(faults, []);
      await page.close();
    }
  } finally {
    await browser.close();
  }
}

main();
