// Sweeps as strips, one mark for each value and target, so that dependence on the data shows.

import { mostPressing, results, subject, toolchainNote, urgency } from "./data.js";
import { card, counted, gradually, groupBy, h } from "./dom.js";
import { markFor, markLegend, placeName, wrappingStrips } from "./marks.js";
import { linkToResult } from "./route.js";

/** A longer sweep puts neighbouring values into one mark, which shows the worst of them. */
const MOST_MARKS = 128;
const MOST_RANGES = 12;
/** About this many are drawn before the reader asks for more. */
const MARKS_AT_ONCE = 4000;

/** @param {number} row */
function sweepValue(row) {
  return results.get(row, "sweep")?.value ?? 0;
}

/** @type {number[][] | undefined} */
let knownSweeps;

/** The rows of each sweep that has more than one value. */
export function allSweeps() {
  knownSweeps ??= results
    .groups(results.rows.filter(results.test("sweep", () => true)), ["suite", "library", "toolchain"])
    .flatMap((rows) => [...groupBy(rows, (row) => results.get(row, "sweep")?.name).values()])
    .filter((rows) => rows.some((row) => sweepValue(row) !== sweepValue(rows[0])));
  return knownSweeps;
}

/**
 * For example "hang at 33 to 40, 64; fail at 41". Each range leads to its first result.
 * @param {number[]} line The results of one target.
 * @param {Map<import("./types.js").Whole, number>} order Each value's place in the sweep.
 */
function failingRanges(line, order) {
  /** @param {number} row */
  const place = (row) => order.get(sweepValue(row)) ?? 0;
  const failing = line.filter(results.test("standing", (it) => it !== "passed" && it !== "idle"));
  return results
    .groups(
      failing.sort((a, b) => place(a) - place(b)),
      ["label"],
    )
    .map((rows, group) => {
      const starts = rows.filter((row, at) => at === 0 || place(row) > place(rows[at - 1]) + 1);
      const ends = rows.filter((row, at) => at === rows.length - 1 || place(rows[at + 1]) > place(row) + 1);
      const links = starts.slice(0, MOST_RANGES).map((row, at) => {
        const text = [...new Set([row, ends[at]].map(sweepValue))].join(" to ");
        return [at > 0 && ", ", h("a", { href: linkToResult(row) }, text)];
      });
      const more =
        starts.length > MOST_RANGES && ` and ${counted(starts.length - MOST_RANGES, "more range")}`;
      return [group > 0 && "; ", `${results.get(rows[0], "label")} at `, links, more];
    });
}

/** Targets that fail alike share a line. @param {number[][]} lines @param {import("./types.js").Whole[]} values */
function rangeList(lines, values) {
  const order = new Map(values.map((value, place) => [value, place]));
  /** @param {number[]} line */
  const marks = (line) => line.map((row) => `${sweepValue(row)} ${results.get(row, "label")}`).join();
  const items = [...groupBy(lines, marks).values()].flatMap((alike) => {
    const ranges = failingRanges(alike[0], order);
    const names = alike.map(([row]) => placeName(row)).join(", ");
    return ranges.length > 0 ? [h("li", {}, h("b", {}, names), ": ", ranges)] : [];
  });
  return items.length > 0 && h("ul", { class: "ranges" }, items);
}

/** @param {number[]} rows Of one sweep. @param {number} [current] */
export function strips(rows, current) {
  const values = [...new Set(rows.map(sweepValue))].sort((a, b) => Number(a) - Number(b));
  const span = Math.ceil(values.length / MOST_MARKS);
  const placeOf = new Map(values.map((value, place) => [value, Math.floor(place / span)]));
  const starts = values.filter((_, place) => place % span === 0);
  const byPlace = results.groups(rows, ["target", "device"]);
  let lines = byPlace.map((line) => ({ line, name: placeName(line[0]) }));
  const allPass = rows.every((row) => results.get(row, "label") === "pass");
  if (allPass && current === undefined && lines.length > 1 && rows.length === lines.length * values.length) {
    lines = [
      {
        line: rows,
        name: `all ${counted(new Set(rows.map((row) => results.get(row, "target"))).size, "target")}`,
      },
    ];
  }
  const marked = lines.map(({ line, name }) => {
    const marks = groupBy(line, (row) => placeOf.get(sweepValue(row)));
    return { name, marks: starts.map((_, place) => markFor(marks.get(place), current)) };
  });
  return [
    rangeList(byPlace, values),
    wrappingStrips(starts, marked, starts.length > 32 ? "dense" : "plain"),
    span > 1 && h("small", {}, `Each mark shows the worst of ${span} values.`),
  ];
}

/** @returns {import("./types.js").View} */
export function sweepsView() {
  const ranked = allSweeps().map((rows) => ({ rows, rank: urgency(mostPressing(rows)) }));
  const entries = gradually(
    ranked.sort((a, b) => a.rank - b.rank),
    Math.ceil(MARKS_AT_ONCE / ranked.reduce((most, { rows }) => Math.max(most, rows.length), 100)),
    ({ rows }) => {
      const first = results.result(rows[0]);
      const note = h(
        "small",
        {},
        subject(first),
        toolchainNote(first.toolchain),
        first.canary && ", a canary",
      );
      return h("div", { class: "sweep" }, h("h3", {}, first.sweep?.name, note), strips(rows));
    },
  );
  return { element: card("Sweeps", markLegend(allSweeps().flat()), h("div", { class: "flow" }, entries)) };
}
