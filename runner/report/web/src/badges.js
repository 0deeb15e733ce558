// Verdicts and evidence, each told by a sign and a word as well as by colour.

import { STANDINGS, results, urgency } from "./data.js";
import { figure, h } from "./dom.js";

/** Weakest first. */
export const EVIDENCE = /** @type {const} */ (["none", "compiled", "emulated", "hardware"]);

export const EVIDENCE_MEANINGS = {
  none: "nothing was built or run",
  compiled: "it was built, but no kernel was seen to run",
  emulated: "the target's machine code ran on the emulator",
  hardware: "it ran on a GPU",
};

/** @param {import("./types.js").Standing} standing */
export function sign(standing) {
  return h("span", { class: "sign", "aria-hidden": "true" }, STANDINGS[standing].sign);
}

/** @param {import("./types.js").Standing} standing @param {string} text */
export function badge(standing, text) {
  return h("span", { class: `badge ${standing}` }, sign(standing), text);
}

/** @param {import("./types.js").Evidence} evidence @param {string} text */
export function evidenceBadge(evidence, text = evidence) {
  const bars = [1, 2, 3].map((level) => h("i", { class: level <= EVIDENCE.indexOf(evidence) && "lit" }));
  const meter = h("span", { class: "meter", "aria-hidden": "true" }, bars);
  return h("span", { class: `evidence ${evidence}`, title: EVIDENCE_MEANINGS[evidence] }, meter, text);
}

/** A skip claims nothing, so its evidence is not shown, counted or filtered for. */
export const claimsEvidence = results.test("verdict", (verdict) => verdict !== "skip");

/** @param {import("./table.js").Table} table @param {number} row */
export function evidenceOf(table, row) {
  return table.get(row, "verdict") !== "skip" && evidenceBadge(table.get(row, "evidence"));
}

/**
 * The rows with each kind of evidence, strongest first.
 * @param {number[]} rows
 */
export function byEvidence(rows) {
  return results
    .groups(rows.filter(claimsEvidence), ["evidence"])
    .map((group) => ({ evidence: results.get(group[0], "evidence"), count: group.length }))
    .sort((a, b) => EVIDENCE.indexOf(b.evidence) - EVIDENCE.indexOf(a.evidence));
}

/**
 * For example "2 hang" and "37 pass", the most pressing first.
 * @param {number[]} rows
 */
export function tally(rows) {
  const groups = results.groups(rows, ["standing", "label"]).sort((a, b) => urgency(a[0]) - urgency(b[0]));
  return groups.map((group) => {
    const standing = results.get(group[0], "standing");
    const text = `${figure(group.length)} ${results.get(group[0], "label")}`;
    return h("span", { class: `count ${standing}` }, sign(standing), text);
  });
}
