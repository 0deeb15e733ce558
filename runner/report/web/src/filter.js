// Picks the results that an address asks for.

import { STANDING_ORDER, report, results, urgency } from "./data.js";
import { groupBy } from "./dom.js";

/**
 * @typedef {object} Filter
 * @property {() => string[]} choices
 * @property {(wanted: string) => (row: number) => boolean} test
 */

/**
 * @param {"suite" | "target" | "library" | "toolchain" | "device" | "verdict" | "evidence" | "standing" | "cause"} name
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
  evidence: byColumn("evidence"),
  finding: {
    choices: () => [...new Set(results.distinct("findings").flatMap((all) => all.map((it) => it.kind)))],
    test: (wanted) => results.test("findings", (all) => all.some((finding) => finding.kind === wanted)),
  },
  canary: {
    choices: () => results.distinct("canary").map((canary) => (canary ? "yes" : "no")),
    test: (wanted) => results.test("canary", (canary) => canary === (wanted === "yes")),
  },
};

const SEARCHED = /** @type {const} */ ([
  "suite",
  "case",
  "target",
  "library",
  "toolchain",
  "label",
  "message",
]);

/** @param {string} word In lower case. */
function searchFor(word) {
  /** @param {string} text */
  const holds = (text) => text.toLowerCase().includes(word);
  const tests = SEARCHED.map((name) => results.test(name, holds));
  tests.push(
    results.test("gpus", (lines) => lines.some(holds)),
    results.test("findings", (all) =>
      all.some((it) => holds(`${it.kind} ${it.kernel} ${it.file ?? ""}:${it.line ?? ""} ${it.message}`)),
    ),
  );
  return /** @param {number} row */ (row) => tests.some((test) => test(row));
}

/**
 * The rows that pass every filter but `standing`, grouped by that: the most pressing first, and canaries last.
 * @param {URLSearchParams} query
 */
export function matching(query) {
  const filters = Object.entries({ ...MENUS, cause: byColumn("cause") }).filter(([name]) => query.has(name));
  const tests = filters.map(([name, filter]) => filter.test(query.get(name) ?? ""));
  tests.push(...(query.get("q")?.toLowerCase().match(/\S+/g) ?? []).map(searchFor));
  const rows = tests.reduce((rows, test) => rows.filter(test), results.rows);
  const isCanary = results.test("canary", (canary) => canary);
  const groups = groupBy([...rows.filter((row) => !isCanary(row)), ...rows.filter(isCanary)], urgency);
  return new Map(STANDING_ORDER.map((standing, place) => [standing, groups.get(place) ?? []]));
}
