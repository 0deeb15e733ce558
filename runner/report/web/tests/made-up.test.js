// Clicks through the reports of made-up runs: odd text, GPUs, many nights and many results.

import assert from "node:assert/strict";
import { bench, report, test, testInChromium } from "./harness.js";
import { TARGETS, finding, journal, largeJournal } from "./journals.js";
import { PHONE, assertFits, text, texts } from "./support.js";

test("names and logs stay text in every view", async () => {
  const markup = `</script></noscript></title></template><!--<script><b id=odd>"'&amp; #?%{}`;
  const [odd, shown] = [`${markup}\u202e\0`, `${markup}\\u{202e}\\u{0}`];
  const results = (verdict) =>
    [1, 2].map((value) => ({
      cell: {
        suite: odd,
        case: odd + value,
        target: odd,
        library: odd,
        sweep: { name: odd, value },
        parameters: { [odd]: odd, rung: value, step: odd },
      },
      outcome: {
        verdict,
        message: odd,
        log: "logs/odd.log",
        pictures: [{ caption: odd, png: "AAAA" }],
        findings: [finding({ file: odd, kernel: odd, message: odd })],
      },
    }));
  const header = {
    host: odd,
    warnings: [odd],
    selection: { case: [odd] },
    targets: [{ ...TARGETS[0], name: odd, family: odd }],
  };
  bench.write("odd/logs/odd.log", `\u001b[31m${odd}\u001b[0m`);
  bench.write("odd-before/journal.jsonl", journal(results("pass"), header));
  const file = report("odd", journal(results("fail"), header), 1, "--baseline odd-before");
  for (const view of ["overview", "results", "sweeps", "compare", "about"]) {
    const page = await bench.open(`${file}#${view}`);
    assert.ok((await text(page, "main")).includes(shown), view);
    assert.equal(await page.locator("#odd").count(), 0);
  }
  const page = await bench.open(file);
  await page.click(".grid .tile");
  await page.click(".list li:last-child a");
  assert.equal(await text(page, ".detail h2"), `${shown}2 ${shown} ${shown} on ${shown}, clang-22`);
  assert.equal(await text(page, ".log"), shown);

  if (bench.browserName !== "chromium") return;
  const plain = await bench.open(file, { javaScriptEnabled: false });
  assert.ok((await plain.innerText("body")).includes(shown));
  assert.equal(await plain.locator("#odd").count(), 0);
});

test("a finding shows its stacks as text, with a caret under each source line", async () => {
  const stack = [
    { function: "fetch<b>", file: "k.hip", line: 7, column: 8, text: "\t é =\t<b id=odd>" },
    { function: "", file: "/gone/k.hip", line: 9, column: null, is_missing: true },
  ];
  const related = [{ what: "the launch", stack: [{ function: "", file: "lib.so", address: 255 }] }];
  const findings = [finding({ kernel: "_Z3sumv", short_kernel: "sum", stack, related })];
  const file = report(
    "stacks",
    journal([{ cell: { case: "a" }, outcome: { verdict: "fail", findings } }]),
    1,
  );
  const page = await bench.open(`${file}#results`);
  await page.click(".list li:last-child a");
  assert.deepEqual(await texts(page, ".frames .mono"), [
    "k.hip:7:8 in fetch<b>",
    "/gone/k.hip:9",
    "lib.so+0xff",
  ]);
  assert.equal(await page.textContent(".frames pre"), "é = <b id=odd>\n    ^");
  assert.match(await text(page, ".finding"), /in sum, workgroup.*k\.hip:9 \(no such file where it ran\)/s);
});

test("a GPU's results stand apart, with its rate and the emulator's opinion", async () => {
  const gpu = (device, failures) => ({
    host: "node7",
    device,
    model: "MI300X",
    arch: "gfx942",
    runs: 500,
    failures,
    time: { count: 500 - failures, mean: 42e-6, variance: 0 },
  });
  const outcome = {
    verdict: "flaky",
    evidence: "hardware",
    runs: 1000,
    failures: 3,
    devices: [gpu("0000:c1:00.0", 3), gpu("0000:c2:00.0", 0)],
    rerun: { verdict: "pass", message: "", seed: 0 },
  };
  const results = [{ cell: { case: "gemm", device: "hardware" }, outcome }, { cell: { case: "gemm" } }];
  const page = await bench.open(report("gpu", journal(results, { policy: { repeat: 1000 } }), 1));
  const [onGpu, emulated] = await texts(page, ".grid tbody tr:only-child .tile > div");
  assert.match(onGpu, /1 flaky hardware$/);
  assert.match(emulated, /1 pass emulated$/);
  assert.match(await text(page, ".disagreements"), /flaky on hardware, but pass on the emulator/);
  assert.match(await text(page, ".splits"), /split exactly by device/);
  await page.click(".grid .tile.unexpected");
  const [first, second] = await texts(page, ".gpus li");
  assert.match(first, /^0000:c1:00.0 \(MI300X on node7\): 3 of 500 failed: 0.60%, 95% interval/);
  assert.match(second, /0 of 500 failed: rules out/);
  assert.equal(await text(page, ".detail .note"), "On the emulator: pass");
  assert.match(await text(page, ".rerun code"), /--device hardware/);
  assert.match(await text(page, ".detail dl"), /GPU time 42.0 µs on 0000:c1:00.0, the mean of 497; 42.0 µs/);
  assert.deepEqual(await texts(page, ".strips th[scope=col]"), ["gfx942 (GPU)", "gfx942"]);
  await assertFits(await bench.open("gpu/index.html", PHONE));
});

test("a failure's log is open, a pass's is folded, and a build error shows the compiler's words", async () => {
  const error = "k.hip:3:5: error: use of undeclared identifier 'lane'\n    lane += 1;\n    ^";
  const results = [
    { cell: { case: "fails" }, outcome: { verdict: "fail", log: "logs/fails.log" } },
    { cell: { case: "passes" }, outcome: { log: "logs/passes.log" } },
    { cell: { case: "lost" }, outcome: { log: "logs/lost.log" } },
    {
      cell: { case: "breaks", suite: "broken" },
      outcome: {
        verdict: "build-error",
        evidence: "none",
        runs: 0,
        failures: 0,
        message: error.split("\n")[0],
      },
    },
  ];
  for (const name of ["fails", "passes"]) bench.write(`logged/logs/${name}.log`, `it ${name}`);
  const file = report("logged", journal(results, {}, [{ suite: "broken", error }]), 1);
  const open = (name) => bench.open(`${file}#results?case=${name}`);
  assert.equal(await text(await open("fails"), "details[open] .log"), "it fails");
  assert.match(await text(await open("lost"), ".detail"), /The log, logs\/lost.log, is not in this page/);
  const passed = await open("passes");
  assert.equal(await passed.locator(".log").isVisible(), false);
  await passed.click("summary:text('Log')");
  assert.equal(await text(passed, ".log"), "it passes");
  const page = await bench.open(file);
  await page.click(".cause a:has-text('broken: build-error')");
  assert.equal(await page.innerText(".log"), error);
});

testInChromium("a ladder shows the highest rung, and leads to the one that stopped it", async () => {
  const results = ["pass", "pass", "fail", "pass"].map((verdict, place) => ({
    cell: { case: `rung-${place + 1}`, parameters: { rung: place + 1, step: "abcd"[place] } },
    outcome: { verdict },
  }));
  const page = await bench.open(report("ladder", journal(results), 1));
  assert.equal(await text(page, "tr:has(.rungs)"), "gfx942 1 2 F 4 2 (b) emulated fail on rung 3 (c)");
  await page.click(".rungs .unexpected");
  assert.match(await text(page, ".detail h2"), /^rung-3/);
});

test("history is a chart for each cell, and a baseline adds the comparison and the gate", async () => {
  const verdicts = ["pass", "pass", "pass", "fail", "fail"];
  verdicts.forEach((verdict, night) => {
    const steady = { cell: { case: "steady" }, outcome: { instructions: 1000 + 100 * night } };
    const time = { count: 5, mean: (night + 1) * 1e-5, variance: 0 };
    const devices = [{ model: night === 0 ? "MI250" : "MI300X", runs: 5, time }];
    const timed = { cell: { case: "timed", device: "hardware" }, outcome: { evidence: "hardware", devices } };
    const results = [
      steady,
      timed,
      { cell: { case: "breaks" }, outcome: { verdict, message: `night ${night}` } },
    ];
    bench.write(
      `night-${night}/journal.jsonl`,
      journal(results, { started: `2026-03-0${night + 1}T02:00:00Z` }),
    );
  });
  bench.shell("gfxmatrix history add --file history.sqlite night-*", 0);
  bench.shell("gfxmatrix report night-4 --history history.sqlite --baseline night-1", 1);
  const page = await bench.open("night-4/index.html");
  assert.match(await text(page, ".banner"), /gate: refused/);

  await page.click(".top a:text('History')");
  const [breaks, steady, timed] = await texts(page, ".trend");
  assert.match(breaks, /breaks .* broke: failed in 2 of 5 runs, in each since 2026-03-04/);
  assert.match(steady, /1,000 to 1,400 instructions/);
  assert.match(timed, /20 to 50 µs on MI300X/);
  const heights = await page
    .locator(".trend:first-child rect")
    .evaluateAll((bars) => bars.map((bar) => bar.getBBox().height));
  assert.deepEqual(
    heights.map((height) => height > heights[0]),
    [false, false, false, true, true],
  );
  await page.click(".trend a");
  assert.match(await text(page, ".detail .charts"), /^broke/);

  await page.click(".top a:text('Comparison')");
  assert.deepEqual(await texts(page, ".halves .message"), ["night 1", "night 4"]);
});

testInChromium("a long list is paged, and a link reaches its end", async () => {
  const file = report("large", largeJournal(2000, 97), 1);
  const page = await bench.open(`${file}#results`);
  assert.equal(await text(page, "[role=status]"), "1 to 100 of 2,000");
  await page.click("button:text('Next')");
  assert.equal(await text(page, "[role=status]"), "101 to 200 of 2,000");
  await page.keyboard.press("k");
  assert.equal(await text(page, "[role=status]"), "1 to 100 of 2,000");
  await page.fill("#search", "1.inclusive/size-99 gfx909");
  const linked = await bench.open(file + (await page.getAttribute(".permalink", "href")));
  assert.equal(await text(linked, "[role=status]"), "1,901 to 2,000 of 2,000");
});

testInChromium("tests of one name have links of their own, and a large seed keeps its digits", async () => {
  const attempts = [{ verdict: "fail", count: 1, seed: 12345, host: "node", device: "emulated" }];
  const results = ["first", "second"].map((message) => ({
    cell: { case: "twin" },
    outcome: { verdict: "fail", message, attempts },
  }));
  const page = await bench.open(
    `${report("twins", journal(results).replaceAll("12345", "18446744073709551615"), 1)}#results`,
  );
  await page.click(".list li:last-child a");
  assert.equal(await text(page, ".message"), "second");
  assert.match(await text(page, ".detail dl"), /from seed 18446744073709551615/);
});

testInChromium("an empty run and a killed one open in every view", async () => {
  const killed = journal([{ cell: { case: "a" } }]).split("\n")[0] + "\n";
  for (const [file, verdict] of [
    [report("empty", journal([], { targets: [] }), 0), /^PASSED: 0 results/],
    [report("killed", killed, 3), /^INCOMPLETE/],
  ]) {
    const page = await bench.open(file);
    assert.match(await text(page, "h1"), verdict);
    for (const tab of await page.locator(".top nav a").all()) {
      await tab.click();
      assert.notEqual(await text(page, "main"), "");
    }
  }
});
