// Picks the results that an address asks for.

import { claimsEvidence } from "./badges.js";
import { STANDING_ORDER, report, results, urgency } from "./data.js";
import { groupBy } from "./dom.js";
import { searched } from "./search.js";

/**
 * @typedef {object} Filter
 * @property {() => string[]} choices
 * @property {(wanted: string) => (row: number) => boolean} test
 */

/**
 * @param {"suite" | "target" | "library" | "toolchain" | "device" | "verdict" | "evidence" | "change" | "case" | "cause"} name
 * @returns {Filter}
 */
function byColumn(name) {
  return {
    choices: () => results.distinct(name).map(String),
    test: (wanted) => results.test(name, (value) => String(value) === wanted),
  };
}

/** @param {(target: import("./types.js").Target) => string} trait @returns {Filter} */
function byTrait(trait) {
  const groups = groupBy(report.header.targets, trait);
  return {
    choices: () => [...groups.keys()],
    test: (wanted) =>
      results.test("target", (name) => groups.get(wanted)?.some((it) => it.name === name) ?? false),
  };
}

/** @type {Record<string, Filter>} Each is a key in the address, and a menu. */
export const MENUS = {
  suite: byColumn("suite"),
  library: byColumn("library"),
  target: byColumn("target"),
  family: byTrait((target) => target.family),
  wave: byTrait((target) => String(target.wave_size)),
  toolchain: byColumn("toolchain"),
  device: byColumn("device"),
  verdict: byColumn("verdict"),
  evidence: {
    ...byColumn("evidence"),
    test: (wanted) => {
      const has = byColumn("evidence").test(wanted);
      return (row) => has(row) && claimsEvidence(row);
    },
  },
  change: byColumn("change"),
  finding: {
    choices: () => [...new Set(results.distinct("findings").flatMap((all) => all.map((it) => it.kind)))],
    test: (wanted) => results.test("findings", (all) => all.some((finding) => finding.kind === wanted)),
  },
  canary: {
    choices: () => results.distinct("canary").map((canary) => (canary ? "yes" : "no")),
    test: (wanted) => results.test("canary", (canary) => canary === (wanted === "yes")),
  },
};

/** @type {Record<string, Filter>} Those without a menu are set by links. */
export const FILTERS = { ...MENUS, case: byColumn("case"), cause: byColumn("cause") };

/**
 * The rows that pass every filter but `standing`, grouped by that: the most pressing first, and canaries last.
 * @param {URLSearchParams} query
 */
export function matching(query) {
  const filters = Object.entries(FILTERS).filter(([name]) => query.has(name));
  const tests = filters.map(([name, filter]) => filter.test(query.get(name) ?? ""));
  const rows = searched(
    tests.reduce((rows, test) => rows.filter(test), results.rows),
    query,
  );
  const isCanary = results.test("canary", (canary) => canary);
  const groups = groupBy([...rows.filter((row) => !isCanary(row)), ...rows.filter(isCanary)], urgency);
  return new Map(STANDING_ORDER.map((standing, place) => [standing, groups.get(place) ?? []]));
}
