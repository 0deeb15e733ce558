// One workbench for all tests, which run in Chromium and Firefox.

import assert from "node:assert/strict";
import { after, afterEach, before, test as testOnce } from "node:test";
import axe from "axe-core";
import { Workbench } from "./support.js";

const BROWSERS = (process.env.BROWSERS ?? "chromium firefox").split(" ");

export const bench = new Workbench();

before(() => bench.start(BROWSERS));
afterEach(() => bench.closePages());
after(() => bench.stop());

/** @param {string} title @param {() => Promise<void>} body */
export function test(title, body, browsers = BROWSERS) {
  for (const name of BROWSERS.filter((name) => browsers.includes(name))) {
    testOnce(`${name}: ${title}`, () => {
      bench.browserName = name;
      return body();
    });
  }
}

/**
 * For what no browser would do differently, and for what Playwright cannot do in Firefox: switch scripts off, set
 * the colour scheme or read the clipboard.
 */
export function testInChromium(title, body) {
  test(title, body, ["chromium"]);
}

/** Stores a journal in `folder`, and gives the file of its report. `code` is the exit code to expect. */
export function report(folder, contents, code, flags = "") {
  bench.write(`${folder}/journal.jsonl`, contents);
  bench.shell(`gfxmatrix report ${folder} ${flags}`, code);
  return `${folder}/index.html`;
}

/** Holds the page to WCAG AA in both themes. The rules are slow, and one browser's answer will do. */
export async function assertAccessible(page) {
  if (bench.browserName !== "chromium") return;
  await page.evaluate(axe.source);
  for (const [theme, runOnly] of [
    ["light", ["wcag2a", "wcag2aa"]],
    ["dark", ["color-contrast", "link-in-text-block"]],
  ]) {
    const violations = await page.evaluate(
      async ([theme, runOnly]) => {
        document.documentElement.dataset.theme = theme;
        const { violations } = await window.axe.run({ runOnly, resultTypes: ["violations"] });
        return violations.map(({ id, nodes }) => `${theme}: ${id}: ${nodes[0].html}`);
      },
      [theme, runOnly],
    );
    assert.deepEqual(violations, [], page.url());
  }
}
