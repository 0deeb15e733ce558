// What other runs add to a report: the baseline, the gate and the history.

import assert from "node:assert/strict";
import { assertAccessible, bench, report, test, testInChromium } from "./harness.js";
import { TARGETS, journal } from "./journals.js";
import { PHONE, assertFits, isInSight, text, texts } from "./support.js";

/** Two cases on two targets. `scan` has this verdict on gfx942. */
function night(verdict, header = {}) {
  const results = TARGETS.flatMap(({ name: target }) => [
    { cell: { case: "sort", target } },
    { cell: { case: "scan", target }, outcome: target === "gfx942" ? { verdict, message: "wrong" } : {} },
  ]);
  return journal(results, { targets: TARGETS, ...header });
}

function regressed() {
  bench.write("before/journal.jsonl", night("pass"));
  return report("regressed", night("fail"), 1, "--baseline before");
}

/** All its tests pass, but half of the baseline's have vanished. */
function refused() {
  bench.write("before/journal.jsonl", night("pass"));
  const results = TARGETS.map(({ name: target }) => ({ cell: { case: "sort", target } }));
  return report("refused", journal(results, { targets: TARGETS }), 0, "--baseline before");
}

test("the first screen says what regressed and where, and leads there", async () => {
  const file = regressed();
  for (const options of [{}, PHONE]) {
    const page = await bench.open(file, options);
    assert.match(await text(page, ".baseline"), /REGRESSED: 1 of 4 cells.*gfx942.*fail scan demo on gfx942/);
    assert.ok(await isInSight(page, ".baseline .links"));
    await page.click(".regressions a");
    assert.deepEqual(await texts(page, ".list .name"), ["scan demo on gfx942"]);
  }
});

testInChromium("the entries of a comparison lead to their results", async () => {
  const page = await bench.open(`${regressed()}#compare`, PHONE);
  await assertFits(page);
  await page.click(".to-result");
  assert.equal(await text(page, ".detail h2"), "scan demo on gfx942, clang-22");
  await page.click(".top a:text('Comparison')");
  await page.click("td a:text('scan')");
  assert.deepEqual(await texts(page, ".list .name"), ["scan demo on gfx942", "scan demo on gfx1100"]);
});

test("a refusal leads the report of a run that passed", async () => {
  const page = await bench.open(refused(), PHONE);
  assert.match(await text(page, ".banner.unexpected h1"), /^REFUSED/);
  assert.match(await page.title(), /REFUSED/);
  assert.doesNotMatch(await text(page, "main"), /PASSED/);
  assert.match(await text(page, ".decisions .note"), /vanished.*scan/);
  assert.ok(await isInSight(page, ".decisions .note"));
  await assertAccessible(page);
});

testInChromium("without scripts, the refusal and the regressions come first too", async () => {
  const plain = async (file) => (await bench.open(file, { javaScriptEnabled: false })).innerText("body");
  assert.match(await plain(refused()), /^REFUSED[^]*vanished[^]*The tests\s+PASSED/);
  assert.match(await plain(regressed()), /^FAILED[^]*REGRESSED[^]*scan\s+gfx942[^]*The tests/);
});

test("history tells the first failure however old, leaves later runs out, and can be searched", async () => {
  const started = (day) => new Date(Date.UTC(2026, 0, day, 2)).toISOString().replace(".000", "");
  for (let day = 1; day <= 40; day++) {
    const fails = { always: day > 2, again: day === 2 || day > 4, later: day > 37 };
    const results = Object.entries(fails).map(([name, fails]) => ({
      cell: { case: name },
      outcome: { verdict: fails ? "fail" : "pass" },
    }));
    bench.write(`days/${day}/journal.jsonl`, journal(results, { started: started(day) }));
  }
  bench.shell("gfxmatrix history add --file days.sqlite days", 0);
  bench.shell("gfxmatrix report days/37 --history days.sqlite", 1);
  const printed = bench.shell("gfxmatrix history --file days.sqlite", 0);
  assert.match(printed, /always.* 2026-01-03T02:00:00Z /);
  assert.match(printed, /again.* 2026-01-02T02:00:00Z +2026-01-05T02:00:00Z /);

  const page = await bench.open("days/37/index.html#history", PHONE);
  await assertFits(page);
  await assertAccessible(page);
  const found = async (words) => {
    await page.fill("#search", words);
    return text(page, ".trend");
  };
  assert.match(
    await found("always"),
    /^[^|]*failed in 35 of 37 runs, in each since 2026-01-03 02:00 UTC[^|]*$/,
  );
  assert.equal(await page.locator(".trend rect").count(), 30);
  assert.match(
    await found("again"),
    /34 of 37 runs, first on 2026-01-02 02:00 UTC, in each since 2026-01-05/,
  );
  assert.match(await found("later"), /it has never failed/);
  assert.match(await text(page, ".legend"), /pass failure/);
  assert.equal(await found("none-such"), "");
  assert.equal(await text(page, "[role=status]"), "No cell matches");

  // A run that the history does not hold yet counts too.
  const today = journal([{ cell: { case: "later" }, outcome: { verdict: "fail" } }], {
    started: started(41),
  });
  const latest = await bench.open(`${report("today", today, 1, "--history days.sqlite")}#history`);
  assert.match(await text(latest, ".trend"), /failed in 4 of 41 runs, in each since 2026-02-07/);
});
