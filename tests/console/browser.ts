import { readFileSync } from "node:fs";
import { fileURLToPath } from "node:url";
import { chromium } from "playwright-core";

export const browserPath = ["chromium", "chromium-browser", "google-chrome"]
  .map((name) => Bun.which(name))
  .find(Boolean);
if (!browserPath) console.warn("The browser tests are skipped: there is no chromium on PATH.");

const AXE = readFileSync(fileURLToPath(import.meta.resolve("axe-core/axe.min.js")), "utf8");

export function launchBrowser(moreArguments = []) {
  return chromium.launch({
    executablePath: browserPath,
    args: [
      "--disable-gpu",
      "--disable-quic",
      "--no-first-run",
      "--disable-background-networking",
      "--disable-component-update",
      "--disable-sync",
      ...moreArguments,
    ],
  });
}

/** A page in a profile of its own. `errors` gathers what any of its tabs writes to the browser's console or throws. */
export async function openTab(browser, baseURL, options = {}) {
  const context = await browser.newContext({ baseURL, viewport: { width: 1440, height: 900 }, ...options });
  context.setDefaultTimeout(60_000);
  const errors = [];
  context.on("console", (message) => {
    if (["error", "warning"].includes(message.type())) errors.push(message.text());
  });
  context.on("weberror", (error) => errors.push(String(error.error())));
  return { context, page: await context.newPage(), errors, [Symbol.asyncDispose]: () => context.close() };
}

/** A page shows its text before it is complete, and htmx takes it over later still. Until then, input is lost on it. */
export async function untilInteractive(page) {
  await page.waitForLoadState();
  await page.locator(":is([hx-get], [hx-post]):not([data-htmx-powered])").first().waitFor({ state: "detached" });
}

/** Starts watching the page, and gives a function that waits until it has shown this text, however briefly. */
export async function watchFor(page, text) {
  const watch = await page.evaluateHandle((wanted) => {
    const { promise, resolve } = Promise.withResolvers();
    const observer = new MutationObserver(() => document.body.textContent.includes(wanted) && resolve());
    observer.observe(document.body, { subtree: true, childList: true, characterData: true });
    return { promise };
  }, text);
  return () => watch.evaluate(({ promise }) => promise);
}

/** Serious and critical findings of axe-core. Only contrast can differ in the dark scheme. */
export async function accessibilityFaults(page) {
  await page.evaluate(AXE);
  const faults = [];
  for (const [colorScheme, only] of [
    ["dark", { runOnly: ["color-contrast", "link-in-text-block"] }],
    ["light", {}],
  ]) {
    await page.emulateMedia({ colorScheme });
    const { violations } = await page.evaluate((options) => axe.run({ ...options, resultTypes: ["violations"] }), only);
    for (const { id, impact, nodes } of violations) {
      if (["serious", "critical"].includes(impact))
        faults.push(`${page.url()} (${colorScheme}) ${id}: ${nodes[0].html.slice(0, 200)}`);
    }
  }
  return faults;
}
