// Reads the report of `real_sweep` as a person would.
// usage: node browser.cjs CHROMIUM REPORT

const assert = require("node:assert/strict");
const { pathToFileURL } = require("node:url");
const { chromium } = require("playwright-core");

/** @typedef {import("playwright-core").Page} Page */

/** Waits until an arm's pane shows some text. @param {Page} page @param {string} arm @param {string} text */
function shows(page, arm, text) {
  return page.getByRole("region", { name: arm }).filter({ hasText: text }).waitFor();
}

/** @param {Page} page */
async function assertMarkupIsText(page) {
  assert.equal(await page.locator("#evil, img").count(), 0);
  assert.match(await page.title(), /^wfbench: /);
}

/** @param {Page} page */
async function withTheMouse(page) {
  const hard = page.locator("#grid tr", { hasText: "hard" });
  assert.deepEqual(await hard.getByRole("button").allInnerTexts(), ["✕", "✕", "✓", "✓"]);
  await hard.getByRole("button", { name: "Run 0: oracle-failed" }).click();
  await shows(page, "hasty", "<b id=evil>hasty</b></script><img src=x onerror=document.title=1>");
  await shows(page, "careful", "Make the state <i id=evil>fixed</i>.");
  await assertMarkupIsText(page);

  await page.getByRole("tab", { name: "Patch" }).click();
  await shows(page, "careful", "+<b id=evil>careful 0</b>");
  await assertMarkupIsText(page);

  await page.getByRole("tab", { name: "Test output" }).click();
  await shows(page, "hasty", "broken <b id=evil>hasty</b>");
  await assertMarkupIsText(page);

  await page.getByRole("button", { name: "Next run" }).click();
  await shows(page, "careful", "fixed <b id=evil>careful 1</b>");
}

/** @param {Page} page */
async function byItsAddress(page) {
  assert.match(page.url(), /#hard\/hasty\/1$/);
  await page.reload();
  await shows(page, "careful", "careful 1");
  await page.getByRole("button", { name: "Close" }).click();
  await page.waitForURL((url) => url.hash === "");
}

/** @param {Page} page */
async function withTheKeyboard(page) {
  await page.getByLabel("Only where the arms differ").press("Space");
  assert.equal(await page.locator("#grid tbody tr:visible").count(), 1);
  for (const key of ["Space", "Tab", "ArrowDown", "ArrowRight", "ArrowRight", "Enter"]) {
    await page.keyboard.press(key);
  }
  await page.waitForURL(/#hard\/careful\/0$/);
  await page.keyboard.press("ArrowRight");
  await shows(page, "careful", "+fixed");

  await page.keyboard.press("Escape");
  await page.getByRole("dialog").waitFor({ state: "hidden" });
  assert.equal(await page.locator(":focus").getAttribute("aria-label"), "Run 0: solved");
}

/** @param {Page} page */
async function inTheDark(page) {
  const background = () => page.evaluate(() => getComputedStyle(document.body).backgroundColor);
  const light = await background();
  await page.emulateMedia({ colorScheme: "dark" });
  assert.notEqual(await background(), light);
}

async function main() {
  const [executablePath, report] = process.argv.slice(2);
  const browser = await chromium.launch({ executablePath });
  try {
    const page = await browser.newPage({ offline: true });
    page.setDefaultTimeout(120_000);
    const address = pathToFileURL(report).href;
    /** @type {string[]} */
    const faults = [];
    page.on("pageerror", (error) => faults.push(error.message));
    page.on("console", (message) => faults.push(message.text()));
    page.on("request", (request) => {
      if (!request.url().startsWith(address)) faults.push(`it asked for ${request.url()}`);
    });

    await page.goto(address);
    assert.match(await page.locator("h1").innerText(), /careful/);
    for (const read of [assertMarkupIsText, withTheMouse, byItsAddress, withTheKeyboard, inTheDark]) {
      await read(page);
    }
    assert.deepEqual(faults, []);
  } finally {
    await browser.close();
  }
}

main();
