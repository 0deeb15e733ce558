// The program, a browser, and runs for both to work on.

import assert from "node:assert/strict";
import { execFileSync, spawnSync } from "node:child_process";
import { mkdirSync, mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { dirname, join, resolve } from "node:path";
import { fileURLToPath, pathToFileURL } from "node:url";
import { chromium } from "playwright-core";

const ROOT = fileURLToPath(new URL("../../../..", import.meta.url));
const PROGRAM = resolve(ROOT, process.env.GFXMATRIX ?? "target/release/gfxmatrix");
/** Long enough for any loaded machine. */
const PATIENCE_MS = 60_000;

/** A temporary folder in which the program runs, and a browser for the pages that it writes there. */
export class Workbench {
  folder = mkdtempSync(join(tmpdir(), "gfxmatrix-report-"));
  /** @type {string[]} Script errors, dialogs and requests: no page may cause any. */
  incidents = [];

  async start() {
    const executablePath =
      process.env.CHROMIUM ?? execFileSync("which", ["chromium"], { encoding: "utf8" }).trim();
    this.browser = await chromium.launch({ executablePath });
  }

  async stop() {
    await this.browser?.close();
    rmSync(this.folder, { recursive: true });
  }

  async closePages() {
    await Promise.all(this.browser.contexts().map((context) => context.close()));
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

  /** @param {string} link A file in the folder, and perhaps an address. @param {import("playwright-core").BrowserContextOptions} options */
  async open(link, options = {}) {
    const [file, address] = link.split("#");
    const url = pathToFileURL(join(this.folder, file)).href;
    const context = await this.browser.newContext({
      viewport: { width: 1360, height: 800 },
      offline: true,
      ...options,
    });
    context.setDefaultTimeout(PATIENCE_MS);
    const page = await context.newPage();
    page.on("pageerror", (error) => this.incidents.push(String(error)));
    page.on("console", (message) => message.type() === "error" && this.incidents.push(message.text()));
    page.on("dialog", (dialog) => this.incidents.push(`a dialog: ${dialog.message()}`) && dialog.dismiss());
    page.on("request", (request) => request.url().startsWith(url) || this.incidents.push(request.url()));
    await page.goto(address ? `${url}#${address}` : url);
    return page;
  }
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
