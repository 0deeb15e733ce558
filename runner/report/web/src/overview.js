// The first screen: the verdict, the grid, and what needs attention.

import { EVIDENCE, EVIDENCE_MEANINGS, badge, byEvidence, evidenceBadge, sign } from "./badges.js";
import { STANDINGS, report, results, subject, toolchainNote } from "./data.js";
import { card, counted, figure, gradually, groupBy, h, part, tableOf } from "./dom.js";
import { image } from "./findings.js";
import { grid } from "./grid.js";
import { linkTo, linkToResult } from "./route.js";

export const STANDING_OF_STATUS = /** @type {const} */ ({
  passed: "passed",
  incomplete: "unproved",
  failed: "unexpected",
});

function banner() {
  const standing = STANDING_OF_STATUS[report.status];
  const evidence = byEvidence(results.rows).map(({ evidence, count }) =>
    h(
      "a",
      { href: linkTo("results", { evidence }) },
      evidenceBadge(evidence, `${figure(count)} ${evidence}`),
    ),
  );
  const notes = [...report.selection, ...(report.parts ? [report.parts] : [])];
  if (!results.distinct("evidence").includes("hardware")) notes.unshift("no evidence from a GPU");
  const gate =
    report.gate &&
    badge(STANDING_OF_STATUS[report.gate], report.gate === "passed" ? "gate: may ship" : "gate: refused");
  return h(
    "section",
    { class: `banner ${standing}` },
    sign(standing),
    h(
      "div",
      {},
      h("h1", {}, report.verdict),
      h(
        "p",
        {},
        evidence,
        notes.map((note) => h("span", {}, note)),
      ),
    ),
    gate,
  );
}

/** @param {[number, import("./types.js").Cause]} entry */
function causeEntry([place, { standing, title, first, count, targets, cases, detail }]) {
  const picture = results.get(first, "pictures")?.at(-1);
  const words = [
    h("a", { href: linkTo("results", { cause: String(place) }) }, sign(standing), title),
    detail && h("p", { class: "gist mono" }, detail),
    h("p", { class: "gist quiet" }, `${counted(count, "result")} on ${targets}: ${cases}`),
  ];
  return h("div", { class: `cause ${standing}` }, h("div", {}, words), picture && image(picture));
}

/** @param {import("./types.js").Standing} standing @param {HTMLElement | null} lead */
function causeCard(standing, lead) {
  const causes = [...report.causes.entries()].filter(([, cause]) => cause.standing === standing);
  if (causes.length === 0 && !lead) return null;
  const entries = gradually(causes, 5, causeEntry);
  const unlisted = (causes[0]?.[1].among ?? 0) - causes.length;
  const rest = h(
    "a",
    { href: linkTo("results", { standing }) },
    `The results hold ${counted(unlisted, "more cause")}.`,
  );
  return card(STANDINGS[standing].name, lead, entries, unlisted > 0 && h("p", {}, rest));
}

/** @param {string} name */
function partCard(name) {
  const page = part(name);
  return page && h("section", { class: "card" }, page);
}

function canaryCard() {
  const page = part("canaries");
  if (!page) return null;
  const firsts = results.groups(results.rows.filter(results.test("canary", (canary) => canary)), ["library"]);
  page.querySelectorAll("td:first-child").forEach((cell, place) => {
    const href = linkTo("results", { library: results.get(firsts[place][0], "library") });
    cell.replaceChildren(h("a", { href }, cell.textContent));
  });
  return h("section", { class: "card" }, page);
}

/** @param {import("./types.js").Climb} climb */
function rungs(climb) {
  const links = climb.rungs.map(({ number, step, verdict, result }) => {
    const title = `rung ${number}${step ? ` (${step})` : ""}: ${verdict}`;
    const link = {
      class: `mark ${results.get(result, "standing")}`,
      href: linkToResult(result),
      title,
      "aria-label": title,
    };
    return h("a", link, verdict === "pass" ? number : results.get(result, "mark"));
  });
  return h("span", { class: "rungs" }, links);
}

function ladderCards() {
  const ladders = groupBy(report.ladders, (climb) => subject(climb) + toolchainNote(climb.toolchain));
  return [...ladders].map(([name, climbs]) => {
    const rows = climbs.map((climb) => [
      climb.target,
      rungs(climb),
      climb.reached,
      climb.evidence === "none" ? "" : evidenceBadge(climb.evidence),
      climb.stopped_by,
    ]);
    const table = tableOf(["Target", "Rungs", "Highest rung", "Evidence", "Stopped by"], rows);
    table.dataset.arrows = "";
    return card(`Ladder of ${name}`, table);
  });
}

/** @returns {import("./types.js").View} */
export function overview() {
  const legend = [...EVIDENCE]
    .slice(1)
    .reverse()
    .map((it) => h("span", {}, evidenceBadge(it), `: ${EVIDENCE_MEANINGS[it]}`));
  const [table, gate, warnings] = [grid(), part("gate"), part("warnings")];
  const attention = [
    causeCard("unexpected", part("splits")),
    causeCard("unproved", part("gaps")),
    gate && card("Gate", gate),
    partCard("disagreements"),
    warnings && card("Warnings", warnings),
  ].filter(Boolean);
  const element = h(
    "div",
    { class: "stack" },
    banner(),
    h(
      "div",
      { class: "beside", style: `--columns: ${table.querySelectorAll("thead th").length - 2}` },
      card("Results by architecture", table, h("p", { class: "legend" }, legend), part("rates")),
      attention.length > 0 && h("div", { class: "stack" }, attention),
    ),
    canaryCard(),
    partCard("repeats"),
    ladderCards(),
    causeCard("known", null),
  );
  return { element };
}
