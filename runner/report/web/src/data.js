// The run that this page holds.

import { Table } from "./table.js";

/** @type {import("./types.js").Report} */
export const report = JSON.parse(document.getElementById("data")?.textContent ?? "");

export const results = new Table(report.results);

/** The most pressing first. */
export const STANDINGS = /** @type {const} */ ({
  unexpected: { sign: "✕", name: "Not as expected" },
  unproved: { sign: "!", name: "Not proved" },
  known: { sign: "◆", name: "Known failures" },
  passed: { sign: "✓", name: "Passed" },
  idle: { sign: "–", name: "Not executed" },
});

export const STANDING_OF_STATUS = /** @type {const} */ ({
  passed: "passed",
  incomplete: "unproved",
  failed: "unexpected",
});

export const STANDING_ORDER = /** @type {import("./types.js").Standing[]} */ (Object.keys(STANDINGS));

const URGENCY = results
  .column("standing")
  .values.map((standing) => STANDING_ORDER.indexOf(standing ?? "idle"));

/** @param {number} row @returns {number} Lower is more pressing. */
export function urgency(row) {
  return URGENCY[results.column("standing").codes[row]];
}

/** @param {number[]} rows At least one. */
export function mostPressing(rows) {
  return rows.reduce((worst, row) => (urgency(row) < urgency(worst) ? row : worst));
}

/** @param {Pick<import("./types.js").Result, "suite" | "library">} result */
export function subject({ suite, library }) {
  if (library === "") return suite;
  return library.startsWith(`${suite}@`) ? library : `${suite} ${library}`;
}

/** @param {string} toolchain Named only if the run has several. */
export function toolchainNote(toolchain) {
  return report.header.toolchains.length > 1 ? ` (${toolchain})` : "";
}
