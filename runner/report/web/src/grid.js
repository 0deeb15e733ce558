// Suites by targets, grouped by family. Canaries are left out.

import { byEvidence, evidenceBadge, tally } from "./badges.js";
import { mostPressing, report, results, subject, toolchainNote } from "./data.js";
import { groupBy, h } from "./dom.js";
import { linkTo } from "./route.js";

/** @param {number[] | undefined} rows @param {Record<string, string>} filters */
function gridCell(rows, filters) {
  if (!rows?.length) return h("td", { class: "vacant" }, "·");
  const standing = results.get(mostPressing(rows), "standing");
  const evidence = byEvidence(rows).map((group) => evidenceBadge(group.evidence));
  const link = { class: `tile ${standing}`, href: linkTo("results", { ...filters, canary: "no" }) };
  return h("td", {}, h("a", link, h("span", {}, tally(rows)), h("span", {}, evidence)));
}

/** A target has two lines if it ran both on a GPU and elsewhere. @param {number[]} rows */
function linesOf(rows) {
  const byDevice = results.groups(rows, ["device"]);
  const isSplit =
    byDevice.length > 1 && byDevice.some((line) => results.get(line[0], "device") === "hardware");
  return isSplit
    ? byDevice.map((line) => ({ line, device: results.get(line[0], "device") }))
    : [{ line: rows, device: "" }];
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

  /** @param {number[]} line @param {Record<string, string>} filters */
  const cells = (line, filters) => {
    const parts = groupBy(line, (row) => columnOf[row]);
    return firsts.map(({ suite, library, toolchain }, place) =>
      gridCell(parts.get(place), { ...filters, suite, library, toolchain }),
    );
  };
  const byTarget = groupBy(rows, (row) => results.get(row, "target"));
  const families = [...groupBy(report.header.targets, (target) => target.family)].map(([family, targets]) => {
    const lines = targets.flatMap(({ name, wave_size }) =>
      linesOf(byTarget.get(name) ?? []).map(({ line, device }) => {
        const filters = { target: name, ...(device && { device }) };
        const link = h("a", { href: linkTo("results", filters) }, name);
        const note = h(
          "small",
          {},
          [`wave${wave_size}`, device].filter((word) => !name.includes(word)).join(", "),
        );
        return h("tr", {}, h("th", { scope: "row" }, link, note), cells(line, filters));
      }),
    );
    const title = h("a", { href: linkTo("results", { family }) }, family);
    lines[0].prepend(h("th", { scope: "rowgroup", rowspan: lines.length, class: "family" }, title));
    return h("tbody", {}, lines);
  });
  const titles = firsts.map((first) =>
    h("th", { scope: "col" }, subject(first), toolchainNote(first.toolchain)),
  );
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
