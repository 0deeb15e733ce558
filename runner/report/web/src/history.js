// How each cell did in earlier runs, as small charts.

import { badge } from "./badges.js";
import { report, results, subject } from "./data.js";
import { card, counted, figure, gradually, h, svg } from "./dom.js";
import { linkToResult } from "./route.js";
import { placeName } from "./sweeps.js";

/** @typedef {import("./types.js").Point} Point */
/** @typedef {import("./types.js").Trend} Trend */

const CHART = { pitch: 9, bar: 7, height: 30, stub: 5 };

/** @param {number} row */
export function trendOf(row) {
  const place = results.get(row, "trend");
  return place == null ? undefined : report.history?.trends[place];
}

/** @param {number} run */
function occasion(run) {
  const [started, revision] = report.history?.runs[run] ?? [""];
  return started.slice(0, 16).replace("T", " ") + (revision ? ` at ${revision.slice(0, 8)}` : "");
}

/** @param {Point} point */
function wentWrong([, verdict, , , , failures]) {
  return failures > 0 || verdict === "build-error";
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
    const [run, verdict, expected, evidence, runs, failures] = point;
    const share = runs > 0 ? failures / runs : 1;
    const height = wentWrong(point) ? 2 * CHART.stub + (CHART.height - 2 * CHART.stub) * share : CHART.stub;
    const calm = verdict === "pass" ? "passed" : "idle";
    const standing = wentWrong(point) ? (expected ? "known" : "unexpected") : calm;
    const attempts = runs > 1 ? `, ${failures} of ${runs} failed` : "";
    const box = { x: place * CHART.pitch, y: CHART.height - height, width: CHART.bar, height, rx: 1.5 };
    return svg(
      "rect",
      { class: standing, ...box },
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
function story({ direction, since, rate, points }) {
  const failed = points.filter(wentWrong).length;
  return [
    `${direction}: failed in ${failed} of ${counted(points.length, "run")}`,
    since === null ? "" : `, in each since ${occasion(since)}`,
    rate === null ? "" : `; failure rate ${rate}`,
  ].join("");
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

/** @returns {import("./types.js").View} */
export function historyView() {
  const rows = results.rows.filter(results.test("trend", () => true));
  const ranked = rows.flatMap((row) => {
    const trend = trendOf(row);
    return trend ? [{ row, trend, rank: unrest(trend.points) }] : [];
  });
  const entries = gradually(
    ranked.sort((a, b) => b.rank - a.rank),
    50,
    ({ row, trend }) => {
      const result = results.result(row);
      const name = h(
        "a",
        { href: linkToResult(row) },
        result.case,
        h("small", {}, `${subject(result)} on ${placeName(row)}`),
      );
      return h(
        "div",
        { class: "trend" },
        h("div", {}, badge(result.standing, result.label)),
        name,
        charts(trend),
      );
    },
  );
  const leftOut = report.history?.left_out ?? 0;
  const lead = [
    rows.length > 0
      ? "One bar for each run, oldest first; the taller, the more of its attempts failed."
      : "The history holds none of these cells.",
    leftOut > 0 &&
      ` The page has no room for ${counted(leftOut, "more cell")}; those that never failed go first.`,
  ];
  return { element: card("History", h("p", { class: "quiet" }, lead), entries) };
}
