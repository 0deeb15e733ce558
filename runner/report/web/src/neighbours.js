// One case on the other targets, versions and toolchains: the quickest hint at what a failure depends on.

import { results, subject, toolchainNote } from "./data.js";
import { groupBy, h } from "./dom.js";
import { markFor, markLegend, placeName, wrappingStrips } from "./marks.js";
import { allSweeps, strips } from "./sweeps.js";

/** @param {number} row */
export function sameCase(row) {
  const rows = results.alike(row, ["suite", "case"]);
  if (rows.length < 2) return null;
  const places = [...new Set(rows.map(placeName))];
  const lines = results.groups(rows, ["library", "toolchain"]).map((line) => {
    const [first, marks] = [results.result(line[0]), groupBy(line, placeName)];
    const name = subject(first) + toolchainNote(first.toolchain);
    return { name, marks: places.map((place) => markFor(marks.get(place), row)) };
  });
  return [h("h3", {}, "This case elsewhere"), wrappingStrips(places, lines, "wide"), markLegend(rows)];
}

/** @param {number} row */
export function sameSweep(row) {
  const sweep = results.get(row, "sweep");
  const rows = sweep && allSweeps().find((rows) => rows.includes(row));
  return rows && [h("h3", {}, `Sweep ${sweep.name}`), strips(rows, row), markLegend(rows)];
}
