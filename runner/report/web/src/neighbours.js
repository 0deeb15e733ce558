// One case on the other targets, versions and toolchains: the quickest hint at what a failure depends on.

import { results, subject, toolchainNote } from "./data.js";
import { groupBy, h } from "./dom.js";
import { allSweeps, markFor, placeName, strips } from "./sweeps.js";

/** @param {number} row */
export function sameCase(row) {
  const rows = results.alike(row, ["suite", "case"]);
  if (rows.length < 2) return null;
  const places = [...new Set(rows.map(placeName))];
  const lines = results.groups(rows, ["library", "toolchain"]).map((line) => {
    const [first, marks] = [results.result(line[0]), groupBy(line, placeName)];
    const name = h("th", { scope: "row" }, subject(first), toolchainNote(first.toolchain));
    return h(
      "tr",
      {},
      name,
      places.map((place) => h("td", {}, markFor(marks.get(place), row))),
    );
  });
  const head = h(
    "tr",
    {},
    h("td"),
    places.map((place) => h("th", { scope: "col" }, place)),
  );
  const table = h(
    "table",
    { class: "strips wide", "data-arrows": true },
    h("thead", {}, head),
    h("tbody", {}, lines),
  );
  return [h("h3", {}, "This case elsewhere"), h("div", { class: "scroll" }, table)];
}

/** @param {number} row */
export function sameSweep(row) {
  const sweep = results.get(row, "sweep");
  const rows = sweep && allSweeps().find((rows) => rows.includes(row));
  return rows && [h("h3", {}, `Sweep ${sweep.name}`), strips(rows, row)];
}
