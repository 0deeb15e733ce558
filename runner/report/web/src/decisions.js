// What the first screen says of the baseline and the gate.

import { badge, sign } from "./badges.js";
import { STANDING_OF_STATUS, report, results, subject } from "./data.js";
import { card, counted, h, part } from "./dom.js";
import { placeName } from "./marks.js";
import { linkTo } from "./route.js";

const MOST_REGRESSIONS = 3;
const MOST_PLACES = 4;

/** @param {number[]} rows One case, on the targets where it regressed in one way. */
function regressionEntry(rows) {
  const result = results.result(rows[0]);
  const places = [...new Set(rows.map(placeName))];
  const more = places.length > MOST_PLACES && ` and ${places.length - MOST_PLACES} more`;
  const href = linkTo("results", { change: "regression", suite: result.suite, case: result.case });
  const where = h("small", {}, `${subject(result)} on ${places.slice(0, MOST_PLACES).join(", ")}`, more);
  return h(
    "li",
    {},
    badge(result.standing, result.label),
    h("a", { class: "name", href }, result.case, where),
  );
}

export function baselineCard() {
  if (!report.comparison) return null;
  const { status, verdict, reaches } = report.comparison;
  const standing = STANDING_OF_STATUS[status];
  const regressed = results.rows.filter(results.test("change", (kind) => kind === "regression"));
  const cases = results.groups(regressed, ["suite", "case", "library", "label"]);
  const rest = cases.length > MOST_REGRESSIONS && `All ${counted(regressed.length, "regression")}`;
  const element = card(
    "Against the baseline",
    h("p", { class: `answer ${standing}` }, sign(standing), verdict),
    reaches.map((sentence) => h("p", {}, sentence)),
    cases.length > 0 &&
      h("ul", { class: "regressions" }, cases.slice(0, MOST_REGRESSIONS).map(regressionEntry)),
    h(
      "p",
      { class: "links" },
      rest && h("a", { href: linkTo("results", { change: "regression" }) }, rest),
      h("a", { href: linkTo("compare") }, "Open the comparison"),
    ),
  );
  element.classList.add("baseline");
  return element;
}

export function gateCard() {
  if (!report.gate) return null;
  const { status, verdict, leads, refusals } = report.gate;
  const standing = STANDING_OF_STATUS[status];
  const reasons = refusals.map(([rule, summary, advice]) =>
    h(
      "p",
      { class: "note unexpected" },
      h("b", {}, rule),
      `: ${summary}`,
      h("small", {}, `To do: ${advice}`),
    ),
  );
  const answer = !leads && h("p", { class: `answer ${standing}` }, sign(standing), verdict);
  return card(leads ? "Why the gate refuses it" : "Gate", answer, reasons, part("gate"));
}
