// The program, a browser, and runs for both to work on.

import assert from "node:assert/strict";
import { execFileSync, spawnSync } from "node:child_process";
import { randomUUID } from "node:crypto";
import { mkdirSync, mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { dirname, join, resolve } from "node:path";
import { fileURLToPath, pathToFileURL } from "node:url";
import { chromium, firefox } from "playwright-core";

const ROOT = fileURLToPath(new URL("../../../..", import.meta.url));
const PROGRAM = resolve(ROOT, process.env.GFXMATRIX ?? "target/release/gfxmatrix");
/** Long enough for any loaded machine. */
const PATIENCE_MS = 60_000;

const DESKTOP = { width: 1360, height: 800 };
export const PHONE = { viewport: { width: 390, height: 664 } };

/** @param {string} name */
function program(name) {
  return execFileSync("which", [name], { encoding: "utf8" }).trim();
}

const LAUNCHERS = {
  chromium: () => chromium.launch({ executablePath: process.env.CHROMIUM ?? program("chromium") }),
  // This channel drives a stock Firefox. Playwright 1.65 and later send it a command that Firefox 153 lacks.
  firefox: () =>
    firefox.launch({ channel: "moz-firefox", executablePath: process.env.FIREFOX ?? program("firefox-esr") }),
};

/** A temporary folder in which the program runs, and browsers for the pages that it writes there. */
export class Workbench {
  folder = mkdtempSync(join(tmpdir(), "gfxmatrix-report-"));
  /** @type {string[]} Script errors, dialogs and requests: no page may cause any. */
  incidents = [];

  browserName = "chromium";
  browsers = {};
  /** A new page takes longer than most tests, so each browser keeps one. */
  sharedPages = {};
  ownPages = [];

  async start(names = ["chromium"]) {
    for (const name of names) this.browsers[name] = await LAUNCHERS[name]();
  }

  async stop() {
    await Promise.all(Object.values(this.browsers).map((browser) => browser.close()));
    rmSync(this.folder, { recursive: true });
  }

  async closePages() {
    await Promise.all(this.ownPages.splice(0).map((page) => page.context().close()));
    assert.deepEqual(this.incidents.splice(0), []);
  }

  /** @param {string} name @param {string} text */
  write(name, text) {
    mkdirSync(dirname(join(this.folder, name)), { recursive: true });
    writeFileSync(join(this.folder, name), text);
  }

  /** Runs a shell line, in which `gfxmatrix` is the program. @param {string} line @param {number} code */
  shell(line, code) {
    const env = {
      ...process.env,
      PROGRAM,
      GFXMATRIX_CACHE: join(this.folder, "cache"),
      GITHUB_ACTIONS: "",
      GITHUB_STEP_SUMMARY: "",
    };
    const script = `gfxmatrix() (exec -a gfxmatrix "$PROGRAM" "$@"); ${line}`;
    const ended = spawnSync("bash", ["-c", script], {
      cwd: this.folder,
      env,
      encoding: "utf8",
      maxBuffer: Infinity,
    });
    assert.equal(ended.status, code, ended.stdout + ended.stderr);
    return ended.stdout;
  }

  /** @param {import("playwright-core").BrowserContextOptions} options */
  async newPage(options) {
    const context = await this.browsers[this.browserName].newContext({ offline: true, ...options });
    context.setDefaultTimeout(PATIENCE_MS);
    const page = await context.newPage();
    page.on("pageerror", (error) => this.incidents.push(String(error)));
    page.on("console", (message) => message.type() === "error" && this.incidents.push(message.text()));
    page.on("dialog", (dialog) => this.incidents.push(`a dialog: ${dialog.message()}`) && dialog.dismiss());
    page.on("request", (request) => {
      const url = request.url();
      if (!url.startsWith(this.url) && !url.startsWith("data:")) this.incidents.push(url);
    });
    return page;
  }

  /**
   * Replaces the page that was opened before, unless there are options other than the viewport.
   * @param {string} link A file in the folder, and perhaps an address.
   * @param {import("playwright-core").BrowserContextOptions & { isOwn?: boolean }} options
   */
  async open(link, { viewport = DESKTOP, ...options } = {}) {
    const [file, address] = link.split("#");
    const isOwn = Object.keys(options).length > 0;
    const page = isOwn
      ? await this.newPage(options)
      : (this.sharedPages[this.browserName] ??= await this.newPage({}));
    if (isOwn) this.ownPages.push(page);
    await page.setViewportSize(viewport);
    // With a query of its own, the file loads anew even if the page already shows it.
    this.url = `${pathToFileURL(join(this.folder, file)).href}?${randomUUID()}`;
    await page.goto(address ? `${this.url}#${address}` : this.url);
    return page;
  }
}

/** Playwright's own waits for ever in Firefox. @param {import("playwright-core").Page} page */
export function goBack(page) {
  return page.evaluate(
    () =>
      new Promise((done) => {
        addEventListener("hashchange", () => done(), { once: true });
        history.back();
      }),
  );
}

/** Whether the first match is whole on the screen. @param {import("playwright-core").Page} page @param {string} selector */
export async function isInSight(page, selector) {
  const box = await page.locator(selector).first().boundingBox();
  return box !== null && box.y >= 0 && box.y + box.height <= page.viewportSize().height;
}

/** Nothing is cut off, and only source lines scroll sideways. @param {import("playwright-core").Page} page */
export async function assertFits(page) {
  const cut = await page.evaluate(() =>
    [...document.querySelectorAll("html, .scroll, .card, .list, .name, .strips, .strips span")]
      .filter((it) => it.scrollWidth > it.clientWidth + 1 && it.clientWidth > 0)
      .map((it) => it.outerHTML.slice(0, 200)),
  );
  assert.deepEqual(cut, [], page.url());
}

/**
 * The text of each match, once the page has followed its address.
 * @param {import("playwright-core").Page} page
 * @param {string} selector
 */
export async function texts(page, selector) {
  // `hashchange` is queued behind the click, and so comes before the next frame but one.
  await page.evaluate(() => new Promise((done) => requestAnimationFrame(() => requestAnimationFrame(done))));
  return (await page.locator(selector).allInnerTexts()).map((text) => text.replace(/\s+/g, " ").trim());
}

/** @param {import("playwright-core").Page} page @param {string} selector */
export async function text(page, selector) {
  return (await texts(page, selector)).join(" | ");
}
