// Sweeps as strips, one mark for each value and target, so that dependence on the data shows.

import { mostPressing, results, subject, toolchainNote, urgency } from "./data.js";
import { card, counted, gradually, groupBy, h } from "./dom.js";
import { linkToResult } from "./route.js";

/** A longer sweep puts neighbouring values into one mark, which shows the worst of them. */
const MOST_MARKS = 128;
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
 * The square that stands for some results, and leads to the worst of them.
 * @param {number[] | undefined} rows
 * @param {number} [current]
 */
export function markFor(rows, current) {
  if (!rows) return null;
  const row = mostPressing(rows);
  const [standing, name, target, label, mark] = /** @type {const} */ ([
    "standing",
    "case",
    "target",
    "label",
    "mark",
  ]).map((field) => results.get(row, field));
  const title = `${name} on ${target}: ${label}${rows.length > 1 ? `, the worst of ${rows.length}` : ""}`;
  const isCurrent = current !== undefined && rows.includes(current);
  const link = { class: `mark ${standing}`, href: linkToResult(row), title, "aria-label": title };
  return h("a", { ...link, "aria-current": isCurrent }, mark === "." ? "✓" : mark);
}

/** @param {number[]} rows Of one sweep. @param {number} [current] */
export function strips(rows, current) {
  const values = [...new Set(rows.map(sweepValue))].sort((a, b) => Number(a) - Number(b));
  const span = Math.ceil(values.length / MOST_MARKS);
  const placeOf = new Map(values.map((value, place) => [value, Math.floor(place / span)]));
  const starts = values.filter((_, place) => place % span === 0);
  const isDense = starts.length > 32;
  const every = isDense ? 8 : 1;
  const labels = starts
    .filter((_, place) => place % every === 0)
    .map((value) => h("th", { scope: "col", colspan: every }, value));
  let lines = results.groups(rows, ["target", "device"]).map((line) => ({ line, name: placeName(line[0]) }));
  const allPass = rows.every((row) => results.get(row, "label") === "pass");
  if (allPass && current === undefined && lines.length > 1 && rows.length === lines.length * values.length) {
    lines = [
      {
        line: rows,
        name: `all ${counted(new Set(rows.map((row) => results.get(row, "target"))).size, "target")}`,
      },
    ];
  }
  const body = lines.map(({ line, name }) => {
    const marks = groupBy(line, (row) => placeOf.get(sweepValue(row)));
    const cells = starts.map((_, place) => h("td", {}, markFor(marks.get(place), current)));
    return h("tr", {}, h("th", { scope: "row" }, name), cells);
  });
  const head = h("thead", {}, h("tr", {}, h("td"), labels));
  const table = h(
    "table",
    { class: `strips${isDense ? " dense" : ""}`, "data-arrows": true },
    head,
    h("tbody", {}, body),
  );
  return h("div", { class: "scroll" }, table);
}

/** The target, and the device if that is a GPU. @param {number} row */
export function placeName(row) {
  return results.get(row, "target") + (results.get(row, "device") === "hardware" ? " (GPU)" : "");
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
  const swept = results.groups(allSweeps().flat(), ["verdict"]).map(([row]) => results.result(row));
  const legend = swept.map(({ mark, verdict }) =>
    h("span", {}, h("b", {}, mark === "." ? "✓" : mark), ` ${verdict}`),
  );
  return {
    element: card("Sweeps", h("p", { class: "legend" }, legend), h("div", { class: "flow" }, entries)),
  };
}
