// Clicks through the report of a real run.

import assert from "node:assert/strict";
import { before } from "node:test";
import { assertAccessible, bench, test, testInChromium } from "./harness.js";
import { runScenes } from "./scenes.js";
import { PHONE, assertFits, goBack, text, texts } from "./support.js";

const REPORT = "run/index.html";
const LOST_SURFELS = `${REPORT}#results?library=bvh@pair-mask&target=gfx942&q=surfels-64`;
const HANG = `${REPORT}#results?library=bvh@group-mask&target=gfx942&q=surfels-42`;

before(() => {
  runScenes(bench);
  bench.shell("gfxmatrix compare run --library bvh@fixed --library bvh@pair-mask --html compared.html", 1);
});

/** For each picture, the places of the pixels that are drawn, and of those that are red. */
function pixelsOfPictures(page, selector) {
  return page.locator(selector).evaluateAll(async (images) => {
    await Promise.all(images.map((image) => image.decode()));
    return images.map((image) => {
      const pen = new OffscreenCanvas(image.naturalWidth, image.naturalHeight).getContext("2d");
      pen.drawImage(image, 0, 0);
      const { data } = pen.getImageData(0, 0, image.naturalWidth, image.naturalHeight);
      const drawn = Array.from({ length: data.length / 4 }, (_, at) => at * 4).filter(
        (at) => data[at + 3] > 0,
      );
      return { drawn, red: drawn.filter((at) => data[at] > 2 * data[at + 1]) };
    });
  });
}

test("the first screen has the verdict, and a grid that states its evidence in words", async () => {
  const page = await bench.open(REPORT);
  assert.match(await text(page, "h1"), /^FAILED: \d+ of 30 results not as expected/);
  assert.match(await text(page, ".banner"), /30 emulated no evidence from a GPU/);
  const [cdna, rdna] = await texts(page, ".grid tbody tr");
  assert.match(cdna, /^CDNA gfx942 ?wave64 ✓ ?5 pass emulated .*✕ ?\d fail .*✕ ?\d hang/);
  assert.match(rdna, /^RDNA gfx1100 ?wave32( ✓ ?5 pass emulated){3}$/);
  const grid = await page.locator(".grid").boundingBox();
  assert.ok(grid.y + grid.height < page.viewportSize().height);
});

testInChromium("the grid leads to a failure whose pictures show the lost surfels", async () => {
  const page = await bench.open(REPORT);
  await page.click(".grid a.tile[href*='target=gfx942'][href*='pair-mask']");
  await page.click(".list a:has-text('surfels-64')");
  assert.deepEqual(await texts(page, "figcaption"), [
    "Expected: 64 primitives",
    "Actual: 32 primitives in the tree",
    "Difference: 32 missing, marked red",
  ]);
  const [expected, actual, difference] = await pixelsOfPictures(page, ".pictures img");
  const [kept, red] = [new Set(actual.drawn), new Set(difference.red)];
  const lost = expected.drawn.filter((at) => !kept.has(at));
  assert.ok(lost.length > expected.drawn.length / 4);
  assert.deepEqual(
    lost.filter((at) => !red.has(at)),
    [],
  );
  assert.ok(red.size < expected.drawn.length * 0.75);
  assert.deepEqual([expected.red, actual.red], [[], []]);
});

testInChromium("a hang shows its source line, and its commands work", async () => {
  const page = await bench.open(HANG);
  const livelock = page.locator(".finding", { hasText: "livelock" }).first();
  const [file, line] = (await livelock.locator("h4 .mono").innerText()).split(":");
  assert.equal(await livelock.locator("mark").textContent(), bench.shell(`sed -n ${line}p ${file}`, 0));
  assert.equal(await livelock.locator("mark").getAttribute("data-line"), line);
  assert.match(bench.shell(await text(page, ".replay code"), 1), /Reproduced exactly/);
  assert.match(bench.shell(await text(page, ".rerun code"), 1), /FAILED: 1 of 1 result/);

  await page.context().grantPermissions(["clipboard-read", "clipboard-write"]);
  await page.click(".replay button");
  await page.waitForSelector(".replay button:text('Copied')");
  assert.equal(await page.evaluate(() => navigator.clipboard.readText()), await text(page, ".replay code"));
});

test("filters and search narrow the list, and Back undoes a filter", async () => {
  const page = await bench.open(`${REPORT}#results`);
  const count = async () => (await texts(page, ".list li")).length;
  assert.equal(await count(), 30);
  assert.match(await text(page, ".list li:first-child"), /^✕/);
  await page.selectOption("select[name=wave]", { label: "wave: 32" });
  assert.equal(await count(), 15);
  await page.selectOption("select[name=library]", { label: "library: bvh@fixed" });
  assert.equal(await count(), 5);
  await goBack(page);
  assert.equal(await count(), 15);
  await page.click("text=Clear filters");
  assert.equal(await count(), 30);
  await page.fill("#search", "LIVELOCK surfels-42");
  assert.match(await text(page, ".list li"), /^✕ ?hang lbvh\/surfels-42 bvh@group-mask on gfx942 emulated$/);
  await page.fill("#search", "no such thing");
  assert.equal(await text(page, "[role=status]"), "No result matches");
  await page.fill("#search", "");
  await page.click(".standings a:has-text('Passed')");
  assert.ok((await texts(page, ".list .badge")).every((label) => label.endsWith("pass")));
});

testInChromium("a cause leads to its results", async () => {
  const page = await bench.open(REPORT);
  await page.click(".cause a:text('bvh@pair-mask: ')");
  assert.deepEqual(await texts(page, ".list small"), Array(3).fill("bvh@pair-mask on gfx942"));
});

testInChromium("a link opens one result in a new page", async () => {
  const link = await (await bench.open(LOST_SURFELS)).getAttribute(".permalink", "href");
  const page = await bench.open(REPORT + link);
  assert.equal(await text(page, ".detail h2"), "lbvh/surfels-64 bvh@pair-mask on gfx942, clang-22");
  const stray = await bench.open(REPORT + link.replace("64", "65"));
  assert.match(await text(stray, ".detail"), /does not hold the result/);
});

testInChromium("a sweep is a strip whose marks open results", async () => {
  const page = await bench.open(REPORT);
  await page.click(".top a:text('Sweeps')");
  const strip = ".sweep:has-text('pair-mask')";
  assert.deepEqual(await texts(page, `${strip} tr`), ["31 32 33", "gfx942 ✓ ✓ F", "gfx1100 ✓ ✓ ✓"]);
  await page.click(`${strip} .mark.unexpected`);
  assert.match(await text(page, ".detail .message"), /^1 of 33 primitives is missing/);
});

test("a comparison says where it regressed, and sets the results side by side", async () => {
  const page = await bench.open("compared.html");
  assert.match(await text(page, ".banner"), /REGRESSED: 3 of 10 cells\. bvh@fixed → bvh@pair-mask/);
  assert.match(await text(page, ".comparison"), /regressed on wave64 targets only/);
  await page.click(".change:has-text('surfels-64') > summary");
  const halves = page.locator(".change:has-text('surfels-64') .halves > section");
  await halves.first().waitFor();
  const [older, newer] = await halves.all();
  assert.match(await older.innerText(), /^bvh@fixed\s+✓\s*pass/);
  assert.match(await newer.innerText(), /^bvh@pair-mask\s+✕\s*fail[^]*32 missing, marked red/);
  const [left, right] = [await older.boundingBox(), await newer.boundingBox()];
  assert.ok(left.y === right.y && left.x + left.width <= right.x);
});

test("the keyboard alone gets from the grid to a result, and on", async () => {
  const page = await bench.open(REPORT);
  const press = async (...keys) => {
    for (const key of keys) await page.keyboard.press(key);
  };
  for (let tabs = 0; (await page.locator(".grid :focus").count()) === 0; tabs++) {
    assert.ok(tabs < 12, "the grid is among the first stops");
    await press("Tab");
  }
  await press("ArrowRight", "ArrowDown", "ArrowRight", "Enter");
  assert.deepEqual(await texts(page, ".list small"), Array(5).fill("bvh@fixed on gfx1100"));
  await press("j", "j", "ArrowDown", "k");
  assert.match(await text(page, ".detail h2"), /^lbvh\/surfels-33/);
  assert.match(await text(page, ".list :focus"), /surfels-33/);
  await press("1");
  assert.equal(await text(page, ".top [aria-current]"), "Overview");
  await page.keyboard.type("/pair-mask gfx942 -42\n");
  assert.match(await text(page, ".list :focus"), /surfels-42 bvh@pair-mask on gfx942/);
});

testInChromium("every view is accessible in light and dark, contrast included", async () => {
  for (const link of [REPORT, HANG, `${REPORT}#about`, "compared.html"]) {
    await assertAccessible(await bench.open(link));
  }
});

function looksDark(page) {
  return page.evaluate(() => getComputedStyle(document.body).backgroundColor.match(/\d+/)[0] < 128);
}

testInChromium("the theme is the system's at first", async () => {
  const page = await bench.open(REPORT, { colorScheme: "dark" });
  assert.equal(await looksDark(page), true);
  await page.click("button:text('Theme')");
  assert.equal(await looksDark(page), false);
});

test("the chosen theme outlasts the page", async () => {
  for (const isDark of [false, true]) {
    const page = await bench.open(REPORT);
    assert.equal(await looksDark(page), isDark);
    await page.click("button:text('Theme')");
    assert.equal(await looksDark(page), !isDark);
  }
});

test("nothing is cut off on a phone", async () => {
  const views = ["overview", "results", "sweeps", "about"].map((view) => `${REPORT}#${view}`);
  for (const link of [...views, "compared.html"]) await assertFits(await bench.open(link, PHONE));
  const page = await bench.open(HANG, PHONE);
  await page.click(".list a");
  await page.click("summary:has-text('Resources')");
  await assertFits(page);
});

testInChromium("without scripts, the page is the summary", async () => {
  const page = await bench.open(REPORT, { javaScriptEnabled: false });
  assert.match(await page.innerText("body"), /^FAILED[^]*Results by architecture[^]*rerun: gfxmatrix run/);
});
