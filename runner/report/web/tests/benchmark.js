// How long large reports take to write and to open. It prints a table, and judges nothing.

import { statSync } from "node:fs";
import { join } from "node:path";
import { largeJournal } from "./journals.js";
import { Workbench, texts } from "./support.js";

const ROUNDS = 5;
const RUNS = [
  { results: 100, failingEvery: 11 },
  { results: 100_000, failingEvery: 11 },
  { results: 100_000, failingEvery: 1 },
];

/** @param {number[]} times */
function median(times) {
  return Math.round(times.sort((a, b) => a - b)[times.length >> 1]);
}

/**
 * From the start of navigation until two frames after the page is there. `work` is the processor time of the
 * page's process, which a busy machine hardly changes.
 */
async function open(bench, link) {
  const page = await bench.open(link, { isOwn: true });
  await texts(page, "h1");
  const time = await page.evaluate(() => performance.now());
  const tools = await page.context().newCDPSession(page);
  await tools.send("Performance.enable");
  const { metrics } = await tools.send("Performance.getMetrics");
  return { page, time, work: 1000 * metrics.find(({ name }) => name === "ProcessTime").value };
}

/** Until the frame after the list has changed. */
function search(page) {
  return page.evaluate(async () => {
    const [start, field] = [performance.now(), document.getElementById("search")];
    field.value = "size-7 gfx903";
    field.dispatchEvent(new Event("input"));
    await new Promise((done) => requestAnimationFrame(() => setTimeout(done)));
    return performance.now() - start;
  });
}

const bench = new Workbench();
await bench.start();
const table = [];
for (const [place, { results, failingEvery }] of RUNS.entries()) {
  bench.write(`${place}/journal.jsonl`, largeJournal(results, failingEvery));
  const start = performance.now();
  bench.shell(`gfxmatrix report ${place}`, 1);
  const written = Math.round(performance.now() - start);
  const times = { overview: [], work: [], list: [], search: [] };
  for (let round = 0; round < ROUNDS; round++) {
    const overview = await open(bench, `${place}/index.html`);
    times.overview.push(overview.time);
    times.work.push(overview.work);
    await bench.closePages();
    const { page, time } = await open(bench, `${place}/index.html#results`);
    times.list.push(time);
    times.search.push(await search(page));
    await bench.closePages();
  }
  table.push({
    results,
    failing: Math.ceil(results / failingEvery),
    MB: Math.round(statSync(join(bench.folder, `${place}/index.html`)).size / 1e5) / 10,
    "all reports, ms": written,
    "open, ms": median(times.overview),
    "times the first":
      Math.round((10 * median(times.overview)) / (table[0]?.["open, ms"] ?? median(times.overview))) / 10,
    "processor, ms": median(times.work),
    "open a result, ms": median(times.list),
    "search, ms": median(times.search),
  });
}
await bench.stop();
console.table(table);
