// How each cell did in earlier runs, as small charts.

import { badge } from "./badges.js";
import { report, results, subject, toolchainNote } from "./data.js";
import { card, counted, figure, gradually, h, moment, refill, svg } from "./dom.js";
import { placeName } from "./marks.js";
import { linkToResult } from "./route.js";
import { searchField, searched } from "./search.js";

/** @typedef {import("./types.js").Point} Point */
/** @typedef {import("./types.js").Trend} Trend */

const CHART = { pitch: 9, bar: 7, height: 30, stub: 5 };

const BAR_MEANINGS = {
  passed: "pass",
  unexpected: "failure; the taller, the more attempts failed",
  known: "declared failure",
  idle: "did not run",
};

/** @param {number} row */
export function trendOf(row) {
  const place = results.get(row, "trend");
  return place == null ? undefined : report.history?.trends[place];
}

/** @param {number} run */
function occasion(run) {
  const [started, revision] = report.history?.runs[run] ?? [""];
  return moment(started) + (revision ? ` at ${revision.slice(0, 8)}` : "");
}

/** @param {Point} point */
function wentWrong([, verdict, , , , failures]) {
  return failures > 0 || verdict === "build-error";
}

/** @param {Point} point */
function barStanding(point) {
  const [, verdict, expected] = point;
  if (wentWrong(point)) return expected ? "known" : "unexpected";
  return verdict === "pass" ? "passed" : "idle";
}

/** @param {Trend[]} trends */
export function chartLegend(trends) {
  const drawn = new Set(trends.flatMap(({ points }) => points.map((point) => String(barStanding(point)))));
  const bars = Object.entries(BAR_MEANINGS)
    .filter(([standing]) => drawn.has(standing))
    .map(([standing, meaning]) => h("span", {}, h("i", { class: `bar ${standing}` }), meaning));
  const line = h("span", {}, "A line shows the cost of the runs that passed.");
  return h("p", { class: "legend" }, h("span", {}, "A bar for each recent run, oldest first:"), bars, line);
}

/** @param {Point[]} points @param {string} label @param {import("./types.js").Child} shapes */
function chart(points, label, shapes) {
  const size = { width: points.length * CHART.pitch, height: CHART.height };
  return svg("svg", { class: "chart", ...size, role: "img", "aria-label": label }, shapes);
}

/**
 * A bar for each run, as tall as the share of its attempts that failed. A pass is a stub.
 * @param {Trend} trend
 */
function outcomeChart(trend) {
  const { points } = trend;
  const bars = points.map((point, place) => {
    const [run, verdict, , evidence, runs, failures] = point;
    const share = runs > 0 ? failures / runs : 1;
    const height = wentWrong(point) ? 2 * CHART.stub + (CHART.height - 2 * CHART.stub) * share : CHART.stub;
    const attempts = runs > 1 ? `, ${failures} of ${runs} failed` : "";
    const box = { x: place * CHART.pitch, y: CHART.height - height, width: CHART.bar, height, rx: 1.5 };
    return svg(
      "rect",
      { class: barStanding(point), ...box },
      svg("title", {}, `${occasion(run)}: ${verdict}, ${evidence}${attempts}`),
    );
  });
  return chart(points, story(trend), bars);
}

/**
 * GPU time, or else the emulator's count of instructions. Only passes count, since a failure may stop early.
 * @param {Trend} trend
 */
function costChart({ points, model }) {
  const known = points.flatMap(([, verdict, , , , , instructions, gpuSeconds], place) => {
    const count = model === null ? instructions : gpuSeconds && Math.round(gpuSeconds * 1e6);
    return verdict === "pass" && count != null ? [{ place, count: Number(count) }] : [];
  });
  if (known.length < 2) return null;
  const counts = known.map(({ count }) => count);
  const [low, high] = [Math.min(...counts), Math.max(...counts)];
  // Changes of less than a twentieth stay small, so that noise does not look like a step.
  const range = Math.max(high - low, high / 20, 1);
  /** @param {number} count */
  const y = (count) => CHART.height / 2 - ((count - (low + high) / 2) / range) * (CHART.height - 6);
  const line = known
    .map(({ place, count }) => `${place * CHART.pitch + CHART.bar / 2},${y(count)}`)
    .join(" ");
  const ends = [...new Set([counts[0], counts[counts.length - 1]])].map(figure).join(" to ");
  const label = `${ends} ${model === null ? "instructions" : `µs on ${model}`}`;
  return [chart(points, label, svg("polyline", { points: line })), h("small", {}, label)];
}

/** @param {Trend} trend */
function story({ direction, first_failure, failing_since, last_pass, runs, failed_runs, rate }) {
  if (first_failure === null) return `${direction}: it has never failed`;
  const isUnbroken = failing_since === first_failure;
  return [
    `${direction}: failed in ${failed_runs} of ${counted(runs, "run")}`,
    !isUnbroken && `first on ${occasion(first_failure)}`,
    failing_since !== null && `in each since ${occasion(failing_since)}`,
    failing_since !== null && last_pass !== null && `last passed on ${occasion(last_pass)}`,
    rate !== null && `failure rate ${rate}`,
  ]
    .filter(Boolean)
    .join(", ");
}

/** @param {Trend} trend */
export function charts(trend) {
  const outcomes = h("div", {}, outcomeChart(trend), h("small", {}, story(trend)));
  return h("div", { class: "charts" }, outcomes, h("div", {}, costChart(trend)));
}

/** Higher for a cell that surprised, and then for one that changed. @param {Point[]} points */
function unrest(points) {
  const changes = points.filter((point, place) => place > 0 && point[1] !== points[place - 1][1]).length;
  return (points.some(([, , expected]) => !expected) ? points.length : 0) + changes;
}

/** @param {number} row */
function trendEntry(row) {
  const [result, trend] = [results.result(row), trendOf(row)];
  const place = h("small", {}, `${subject(result)} on ${placeName(row)}${toolchainNote(result.toolchain)}`);
  const name = h("a", { href: linkToResult(row) }, result.case, place);
  return h(
    "div",
    { class: "trend" },
    h("div", {}, badge(result.standing, result.label)),
    name,
    trend && charts(trend),
  );
}

/** @returns {import("./types.js").View} */
export function historyView() {
  const rows = results.rows
    .filter(results.test("trend", () => true))
    .map((row) => ({ row, rank: unrest(trendOf(row)?.points ?? []) }))
    .sort((a, b) => b.rank - a.rank)
    .map(({ row }) => row);
  const [search, position, entries] = [searchField(), h("p", { class: "quiet", role: "status" }), h("div")];
  /** @type {string | null | undefined} */
  let listed;
  /** @param {URLSearchParams} query */
  const update = (query) => {
    search.update(query);
    // Coming back to the same search keeps the entries that were unfolded.
    if (listed === query.get("q")) return;
    listed = query.get("q");
    const found = searched(rows, query);
    position.textContent = found.length > 0 ? counted(found.length, "cell") : "No cell matches";
    refill(entries, gradually(found, 50, trendEntry));
  };
  const { trends = [], left_out = 0 } = report.history ?? {};
  const noRoom = `The page has no room for ${counted(left_out, "more cell")}; those that never failed go first.`;
  const element = card(
    "History",
    h("div", { class: "filters", role: "search" }, search.element, position),
    chartLegend(trends),
    left_out > 0 && h("p", { class: "quiet" }, noRoom),
    entries,
  );
  return { element, update };
}
