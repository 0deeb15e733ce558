// Getting to a result and back: causes, search, filters, sweeps, links and Back.

import assert from "node:assert/strict";
import { assertAccessible, bench, report, test, testInChromium } from "./harness.js";
import { TARGETS, finding, journal, largeJournal } from "./journals.js";
import { PHONE, assertFits, goBack, isInSight, text, texts } from "./support.js";

const LONG_NAME =
  "RocprimDeviceSegmentedRadixSortTests/params<unsigned_long_long,double>.SortPairsDescending";

function varied() {
  const expect = { verdict: [], reason: "the flags are not padded", origin: "matrix.toml:9" };
  const compiled = (verdict) => ({ verdict, evidence: "compiled", runs: 0, failures: 0, attempts: [] });
  const results = [
    {
      cell: { case: "linear/a-1" },
      outcome: { log: "logs/a.log", notes: ["it did without managed memory"] },
    },
    { cell: { case: "linear/b-12", target: "gfx1100", parameters: { tile: 96 } } },
    {
      cell: { case: "nonlinear/a-1", library: "demo@bad", canary: true, expect },
      outcome: { verdict: "fail" },
    },
    { cell: { case: `${LONG_NAME}/7`, target: "gfx1100", device: "none" }, outcome: compiled("built") },
    { cell: { case: `${LONG_NAME}/8`, target: "gfx1100", device: "none" }, outcome: compiled("skip") },
  ];
  bench.write("varied/logs/a.log", "warming up the allocator");
  return report("varied", journal(results, { targets: TARGETS }), 3);
}

testInChromium("one finding is one cause, whose link holds on the next night", async () => {
  const findings = [finding({ kind: "stale-read", line: 12 })];
  const stale = ["fail", "flaky"].map((verdict) => ({
    cell: { case: verdict },
    outcome: { verdict, findings },
  }));
  const other = { cell: { case: "other" }, outcome: { verdict: "crash" } };
  const page = await bench.open(report("monday", journal(stale), 1));
  const title = "demo: stale-read at k.hip:12 (fail, flaky)";
  assert.equal(await text(page, ".cause a"), `✕${title}`);
  assert.ok(bench.shell("gfxmatrix report monday", 1).includes(`\n${title}\n`));
  const link = await page.getAttribute(".cause a", "href");
  const next = await bench.open(report("tuesday", journal([other, ...stale]), 1) + link);
  assert.deepEqual(await texts(next, ".list .name"), ["fail demo on gfx942", "flaky demo on gfx942"]);
  const cured = await bench.open(report("wednesday", journal([other]), 1) + link);
  assert.match(await text(cured, ".chip"), /stale-read at k.hip:12 \(not in this run\)/);
});

test("a search finds whatever the page shows", async () => {
  const page = await bench.open(`${varied()}#results`);
  for (const [words, cases] of Object.entries({
    canary: "nonlinear/a-1",
    CDNA: "linear/a-1 nonlinear/a-1",
    "wave32 emulated": "linear/b-12",
    "linear/*": "linear/a-1 linear/b-12",
    "'*a-?'": "linear/a-1 nonlinear/a-1",
    "gfx11* *[!a]-1*": "linear/b-12",
    "*-1": "linear/a-1 nonlinear/a-1",
    "known padded": "nonlinear/a-1",
    "demo@bad on gfx942, a canary": "nonlinear/a-1",
    allocator: "linear/a-1",
    "managed memory": "linear/a-1",
    "tile = 96": "linear/b-12",
    "[z-a] (": "",
  })) {
    await page.fill("#search", words);
    const found = (await texts(page, ".list .name")).map((name) => name.split(" ")[0]);
    assert.equal(found.sort().join(" "), cases, words);
  }
});

test("a count opens as many results, and their names are whole", async () => {
  const page = await bench.open(varied());
  await page.click(".banner a:has-text('1 compiled')");
  assert.deepEqual(await texts(page, ".list .name"), [`${LONG_NAME}/7 demo on gfx1100`]);
  await assertFits(page);
});

testInChromium("a filter that matches nothing shows, and can be removed", async () => {
  const file = varied();
  for (const filter of ["target=gfx9999", "suite=gone", "standing=odd", "cause=0"]) {
    const page = await bench.open(`${file}#results?${filter}`);
    assert.equal(await text(page, ".chip"), `${filter.replace("=", ": ")} (not in this run)✕`);
    await page.click(".chip");
    assert.equal(await text(page, "[role=status]"), "1 to 5 of 5");
  }
  const page = await bench.open(`${file}#results?standing=unexpected`);
  assert.equal(await text(page, ".standings [aria-current]"), "✕Not as expected0");
});

function colours(page, root) {
  const distinct = (marks) => [...new Set(marks.map((it) => getComputedStyle(it).backgroundColor))].sort();
  return page.$$eval(`${root} .mark`, distinct);
}

test("a sweep of 128 wraps, tells hangs from failures, and writes its ranges out", async () => {
  const verdict = (value) =>
    value > 32 && value <= 40 ? "hang" : value > 96 || value === 41 ? "fail" : "pass";
  const results = Array.from({ length: 128 }, (_, place) => place + 1).map((value) => ({
    cell: { case: `n-${value}`, sweep: { name: "n-{count}", value } },
    outcome: { verdict: verdict(value) },
  }));
  const file = report("swept", journal(results), 1);
  for (const options of [{}, PHONE]) {
    const page = await bench.open(`${file}#sweeps`, options);
    assert.equal(await text(page, ".ranges"), "gfx942: hang at 33 to 40; fail at 41, 97 to 128");
    assert.equal(await page.locator(".strips .mark").count(), 128);
    await assertFits(page);
    assert.equal((await colours(page, ".strips")).length, 3);
    assert.deepEqual(await colours(page, ".legend"), await colours(page, ".strips"));
    await page.click(".ranges a:text('97 to 128')");
    assert.match(await text(page, ".detail h2"), /^n-97 /);
  }
});

testInChromium("each way to fail has a readable mark of its own, declared or not", async () => {
  const verdicts = ["fail", "hang", "timeout", "crash", "flaky"];
  const declared = { verdict: verdicts, reason: "known", origin: "matrix.toml:9" };
  const results = [...verdicts, ...verdicts].map((verdict, value) => ({
    cell: { case: `n-${value}`, sweep: { name: "n-{count}", value }, expect: value < 5 ? null : declared },
    outcome: { verdict },
  }));
  const page = await bench.open(`${report("marks", journal(results), 1)}#sweeps`);
  assert.equal((await colours(page, ".strips")).length, 10);
  assert.match(await text(page, ".legend"), /Hhang .*Hhang, as declared/);
  await assertAccessible(page);
});

test("Back returns to the same view, and a tab keeps its filters", async () => {
  const page = await bench.open(report("many", largeJournal(600, 7), 1));
  const follow = async (selector) => {
    const link = page.locator(selector).last();
    await link.scrollIntoViewIfNeeded();
    const place = await link.boundingBox();
    await link.click();
    await texts(page, "main");
    return async () => assert.deepEqual(await link.boundingBox(), place);
  };
  await page.click(".more");
  await page.click(".more");
  const causeIsAsBefore = await follow(".cause a");
  await goBack(page);
  assert.ok((await page.evaluate(() => scrollY)) > 0);
  assert.equal(await page.locator(".cause").count(), 15);
  await causeIsAsBefore();

  await page.click(".top a:text('Results')");
  await page.click("text=Clear filters");
  await page.fill("#search", "gfx903");
  const entryIsAsBefore = await follow(".list a");
  await page.click(".top a:text('About')");
  await page.click(".top a:text('Results')");
  assert.equal(await text(page, "[role=status]"), "1 to 60 of 60");
  for (let steps = 0; steps < 3; steps++) await goBack(page);
  assert.equal(await page.inputValue("#search"), "gfx903");
  await entryIsAsBefore();
});

test("on a phone, a tapped result opens in sight, and the list comes back where it was", async () => {
  const page = await bench.open(report("many", largeJournal(600, 7), 1), PHONE);
  assert.ok((await page.locator(".banner").boundingBox()).height < PHONE.viewport.height / 5);
  await page.click(".top a:text('Results')");
  await page.click("button:text('Next')");
  assert.equal(await text(page, "[role=status]"), "101 to 200 of 600");
  const entry = ".list li:nth-child(60) .name";
  const name = await text(page, entry);
  for (const leave of [() => goBack(page), () => page.click(".to-list")]) {
    await page.click(entry);
    assert.equal(await text(page, ".detail h2"), `${name}, clang-22`);
    assert.ok(await isInSight(page, ".detail h2"));
    await leave();
    assert.equal(await text(page, entry), name);
    assert.ok(await isInSight(page, entry));
  }
  await page.click("button:text('Filters')");
  await page.selectOption("select[name=target]", { label: "target: gfx903" });
  assert.equal(await text(page, "[role=status]"), "1 to 60 of 60");
});
