// What changed between two runs or two versions, with each pair of results side by side.

import { badge, evidenceOf, sign } from "./badges.js";
import { STANDING_OF_STATUS, report, results, subject, toolchainNote } from "./data.js";
import { account } from "./detail.js";
import { card, figure, gradually, groupBy, h, part } from "./dom.js";
import { filterChip } from "./filterbar.js";
import { linkTo, linkToResult } from "./route.js";
import { Table } from "./table.js";

/** @type {Record<string, import("./types.js").Standing>} In the order in which they are listed. */
const CHANGE_STANDINGS = {
  regression: "unexpected",
  undecided: "unproved",
  stopped: "unproved",
  vanished: "unproved",
  weaker: "unproved",
  fix: "passed",
  "still-failing": "known",
};

/** @param {string} kind */
function changeRank(kind) {
  const kinds = Object.keys(CHANGE_STANDINGS);
  return kinds.includes(kind) ? kinds.indexOf(kind) : kinds.length;
}

/**
 * @param {import("./types.js").Comparison["changes"][number]} change
 * @param {Table} older
 * @param {[string, string]} names
 * @param {boolean} isOpen
 */
function changeEntry([kind, oldRow, newRow], older, names, isOpen) {
  const sides = [
    { table: older, row: oldRow },
    { table: results, row: newRow },
  ];
  const result = newRow === null ? older.result(oldRow ?? 0) : results.result(newRow);
  const verdicts = sides.map(({ table, row }) => {
    if (row === null) return h("span", { class: "quiet" }, "absent");
    return h("span", {}, badge(table.get(row, "standing"), table.get(row, "label")), evidenceOf(table, row));
  });
  const name = h(
    "span",
    { class: "name" },
    result.case,
    h(
      "small",
      {},
      `${older === results ? result.suite : subject(result)} on ${result.target}${toolchainNote(result.toolchain)}`,
    ),
  );
  const head = h(
    "summary",
    {},
    h("span", {}, badge(CHANGE_STANDINGS[kind] ?? "idle", kind)),
    name,
    verdicts[0],
    "→",
    verdicts[1],
  );
  // Thousands of changes may be listed, and few are opened.
  const toggle = () => {
    if (!entry.open || entry.childElementCount > 1) return;
    const halves = sides.map(({ table, row }, side) =>
      h(
        "section",
        { class: "detail" },
        h("h3", {}, names[side]),
        row === null ? h("p", { class: "quiet" }, "It has no such result.") : account(table, row),
      ),
    );
    entry.append(h("div", { class: "halves" }, halves));
  };
  const entry = h("details", { class: "change", open: isOpen, toggle }, head);
  toggle();
  const link = newRow !== null && h("a", { class: "to-result", href: linkToResult(newRow) }, "Open result");
  return h("div", { class: "changed" }, entry, link);
}

/** In the tables that the program rendered, each case of this run leads to its results. @param {Element} page */
function linkCases(page) {
  const known = new Set(results.distinct("case"));
  for (const cell of page.querySelectorAll("td[data-title=Case]")) {
    const name = cell.textContent ?? "";
    if (known.has(name)) cell.replaceChildren(h("a", { href: linkTo("results", { case: name }) }, name));
  }
}

/** @param {URLSearchParams} query @returns {import("./types.js").View} */
export function compareView(query) {
  if (!report.comparison) return { element: h("div") };
  const { status, verdict, names, baseline, changes } = report.comparison;
  const older = baseline ? new Table(baseline) : results;
  const kinds = [...groupBy(changes, ([kind]) => kind)].sort(([a], [b]) => changeRank(a) - changeRank(b));
  const links = kinds.map(([kind, all]) => {
    const standing = CHANGE_STANDINGS[kind] ?? "idle";
    const link = {
      class: standing,
      href: linkTo("compare", { kind }),
      "aria-current": query.get("kind") === kind,
    };
    return h("a", link, sign(standing), kind, h("b", {}, figure(all.length)));
  });
  const every = h(
    "a",
    { href: linkTo("compare"), "aria-current": !query.has("kind") },
    "All",
    h("b", {}, figure(changes.length)),
  );
  const shown = kinds.flatMap(([kind, all]) => ((query.get("kind") ?? kind) === kind ? all : []));
  const entries = gradually(shown, 15, (change) => changeEntry(change, older, names, change === shown[0]));
  const standing = STANDING_OF_STATUS[status];
  // The rendered comparison has its title and verdict, what it found, and then tables under headings.
  const [, , ...blocks] = part("comparison")?.children ?? [];
  blocks.forEach(linkCases);
  const firstHeading = blocks.findIndex((block) => block.matches("h2"));
  const tables = firstHeading < 0 ? [] : blocks.splice(firstHeading);
  const title = [h("h1", {}, verdict), h("p", {}, `${names[0]} → ${names[1]}`)];
  const stray = query.has("kind") && shown.length === 0 && filterChip("kind", query.get("kind") ?? "", false);
  const element = h(
    "div",
    { class: "stack" },
    h("section", { class: `banner ${standing}` }, sign(standing), title),
    blocks.length > 0 && h("section", { class: "card page comparison" }, blocks),
    (changes.length > 0 || stray) &&
      card(
        "Side by side",
        h("nav", { class: "standings", "aria-label": "Kind of change" }, every, links, stray),
        entries,
      ),
    tables.length > 0 && h("section", { class: "card page" }, tables),
  );
  return { element };
}
