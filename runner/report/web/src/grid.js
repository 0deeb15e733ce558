// Suites by targets, grouped by family. Canaries are left out.

import { byEvidence, evidenceBadge, tally } from "./badges.js";
import { mostPressing, report, results, subject, toolchainNote } from "./data.js";
import { groupBy, h } from "./dom.js";
import { linkTo } from "./route.js";

/** @param {number[] | undefined} rows @param {string} title @param {Record<string, string>} filters */
function gridCell(rows, title, filters) {
  if (!rows?.length) return h("td", { class: "vacant", "data-title": title }, "·");
  // No count may pass emulation off as hardware.
  const isOnGpu = results.test("evidence", (evidence) => evidence === "hardware");
  const lines = [rows.filter(isOnGpu), rows.filter((row) => !isOnGpu(row))]
    .filter((line) => line.length > 0)
    .map((line) => {
      const evidence = byEvidence(line).map((group) => evidenceBadge(group.evidence));
      return h("div", {}, h("span", {}, tally(line)), h("span", {}, evidence));
    });
  const standing = results.get(mostPressing(rows), "standing");
  const link = { class: `tile ${standing}`, href: linkTo("results", { ...filters, canary: "no" }) };
  return h("td", { "data-title": title }, h("a", link, lines));
}

export function grid() {
  const rows = results.rows.filter(results.test("canary", (canary) => !canary));
  if (rows.length === 0)
    return h("p", { class: "quiet" }, "This run holds no results but those of canaries.");
  const columns = results.groups(rows, ["suite", "library", "toolchain"]);
  /** @type {number[]} */
  const columnOf = new Array(results.rows.length);
  columns.forEach((column, place) => column.forEach((row) => (columnOf[row] = place)));
  const firsts = columns.map(([row]) => results.result(row));
  const names = firsts.map((first) => subject(first) + toolchainNote(first.toolchain));

  /** @param {number[]} line @param {Record<string, string>} filters */
  const cells = (line, filters) => {
    const parts = groupBy(line, (row) => columnOf[row]);
    return firsts.map(({ suite, library, toolchain }, place) =>
      gridCell(parts.get(place), names[place], { ...filters, suite, library, toolchain }),
    );
  };
  const byTarget = groupBy(rows, (row) => results.get(row, "target"));
  const families = [...groupBy(report.header.targets, (target) => target.family)].map(([family, targets]) => {
    const lines = targets.map(({ name, wave_size }) => {
      const link = h("a", { href: linkTo("results", { target: name }) }, name);
      const note = !name.includes("wave") && h("small", {}, `wave${wave_size}`);
      return h(
        "tr",
        {},
        h("th", { scope: "row" }, link, note),
        cells(byTarget.get(name) ?? [], { target: name }),
      );
    });
    const title = h("a", { href: linkTo("results", { family }) }, family);
    lines[0].prepend(h("th", { scope: "rowgroup", rowspan: lines.length, class: "family" }, title));
    return h("tbody", {}, lines);
  });
  const titles = names.map((name) => h("th", { scope: "col" }, name));
  const head = h("tr", {}, h("th", { scope: "col" }, "Family"), h("th", { scope: "col" }, "Target"), titles);
  const total =
    report.header.targets.length > 1 &&
    h("tr", {}, h("th", { scope: "row", colspan: 2 }, "All"), cells(rows, {}));
  const table = h(
    "table",
    { class: "grid", "data-arrows": true },
    h("thead", {}, head),
    families,
    h("tfoot", {}, total),
  );
  table.classList.toggle("stacked", columns.length > 4 || table.querySelector(".count + .count") !== null);
  return h("div", { class: "scroll" }, table);
}
