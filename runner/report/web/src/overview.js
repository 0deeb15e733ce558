// The first screen: the verdict, the grid, and what needs attention.

import { EVIDENCE, EVIDENCE_MEANINGS, badge, byEvidence, evidenceBadge, sign } from "./badges.js";
import {
  STANDINGS,
  STANDING_OF_STATUS,
  STANDING_ORDER,
  report,
  results,
  subject,
  toolchainNote,
} from "./data.js";
import { baselineCard, gateCard } from "./decisions.js";
import { card, counted, figure, gradually, groupBy, h, part, tableOf } from "./dom.js";
import { image } from "./findings.js";
import { grid } from "./grid.js";
import { markLegend, markLink } from "./marks.js";
import { linkTo } from "./route.js";

function banner() {
  const { status, verdict } = report.gate?.leads ? report.gate : report;
  const standing = STANDING_OF_STATUS[status];
  const evidence = byEvidence(results.rows).map(({ evidence, count }) =>
    h(
      "a",
      { href: linkTo("results", { evidence }) },
      evidenceBadge(evidence, `${figure(count)} ${evidence}`),
    ),
  );
  const notes = [...report.selection, ...(report.parts ? [report.parts] : [])];
  if (!results.distinct("evidence").includes("hardware")) notes.unshift("no evidence from a GPU");
  if (report.gate?.leads)
    notes.unshift(`tests ${report.verdict.replace(/^\w+/, (word) => word.toLowerCase())}`);
  const gate =
    report.gate?.leads === false &&
    badge(
      STANDING_OF_STATUS[report.gate.status],
      report.gate.status === "passed" ? "gate: may ship" : "gate: refused",
    );
  return h(
    "section",
    { class: `banner ${standing}` },
    sign(standing),
    h("h1", {}, verdict),
    h(
      "p",
      {},
      evidence,
      notes.map((note) => h("span", {}, note)),
      gate,
    ),
  );
}

/** @param {import("./types.js").Cause} cause */
function causeEntry({ standing, title, name, first, count, targets, cases, detail }) {
  const picture = results.get(first, "pictures")?.at(-1);
  const words = [
    h("a", { href: linkTo("results", { cause: name }) }, sign(standing), title),
    detail && h("p", { class: "gist mono" }, detail),
    h("p", { class: "gist quiet" }, `${counted(count, "result")} on ${targets}: ${cases}`),
  ];
  return h("div", { class: `cause ${standing}` }, h("div", {}, words), picture && image(picture));
}

/** @param {import("./types.js").Standing} standing @param {HTMLElement | null} lead */
function causeCard(standing, lead) {
  const causes = report.causes.filter((cause) => cause.standing === standing);
  if (causes.length === 0 && !lead) return null;
  const entries = gradually(causes, 5, causeEntry);
  const unlisted = (causes[0]?.among ?? 0) - causes.length;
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
    return markLink(result, title, { text: verdict === "pass" ? number : undefined });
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
    const legend = markLegend(climbs.flatMap((climb) => climb.rungs.map((rung) => rung.result)));
    legend.querySelector("[data-verdict=pass]")?.replaceChildren("n");
    legend.append(h("span", {}, "n is the number of the rung"));
    return card(`Ladder of ${name}`, table, legend);
  });
}

/** Explains each sign that the grid holds. @param {HTMLElement} table */
function gridLegend(table) {
  const standings = STANDING_ORDER.filter((it) => table.querySelector(`.count.${it}`));
  const evidence = EVIDENCE.filter((it) => table.querySelector(`.evidence.${it}`)).reverse();
  return h(
    "p",
    { class: "legend" },
    standings.map((it) => h("span", { class: it }, sign(it), STANDINGS[it].name.toLowerCase())),
    table.querySelector(".vacant") && h("span", {}, "· no case for this target"),
    evidence.map((it) => h("span", {}, evidenceBadge(it), `: ${EVIDENCE_MEANINGS[it]}`)),
  );
}

/** @returns {import("./types.js").View} */
export function overview() {
  const [table, gate, warnings] = [grid(), gateCard(), part("warnings")];
  const leading = [report.gate?.leads && gate, baselineCard()].filter(Boolean);
  const attention = [
    causeCard("unexpected", part("splits")),
    causeCard("unproved", part("gaps")),
    !report.gate?.leads && gate,
    partCard("disagreements"),
    warnings && card("Warnings", warnings),
  ].filter(Boolean);
  const element = h(
    "div",
    { class: "stack" },
    banner(),
    leading.length > 0 && h("div", { class: "decisions" }, leading),
    h(
      "div",
      { class: "beside", style: `--columns: ${table.querySelectorAll("thead th").length - 2}` },
      card("Results by architecture", table, gridLegend(table), part("rates")),
      attention.length > 0 && h("div", { class: "stack" }, attention),
    ),
    canaryCard(),
    partCard("repeats"),
    ladderCards(),
    causeCard("known", null),
  );
  return { element };
}
