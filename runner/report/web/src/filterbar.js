// The search field, the menus and the chips above the list of results.

import { sign } from "./badges.js";
import { STANDINGS, report, results } from "./data.js";
import { figure, h, refill } from "./dom.js";
import { FILTERS, MENUS } from "./filter.js";
import { linkTo, withFilter } from "./route.js";
import { searchField } from "./search.js";

/** @typedef {Map<import("./types.js").Standing, number[]>} ByStanding */

/** The value of a menu that filters nothing. A choice has `=` before it, since the empty name is one too. */
const ANY = "any";

/** @param {string} choice */
function menuValue(choice) {
  return `=${encodeURIComponent(choice)}`;
}

function filterMenus() {
  const varying = Object.entries(MENUS).filter(
    ([name, menu]) => menu.choices().length > (["finding", "change"].includes(name) ? 0 : 1),
  );
  return varying.map(([name, { choices }]) => {
    const options = choices().map((it) => h("option", { value: menuValue(it) }, `${name}: ${it || "none"}`));
    const change = () =>
      (location.hash = withFilter(name, menu.value === ANY ? null : decodeURIComponent(menu.value.slice(1))));
    const menu = h(
      "select",
      { name, "aria-label": name, change },
      h("option", { value: ANY }, name),
      options,
    );
    return menu;
  });
}

/**
 * A filter that no menu shows. A click removes it.
 * @param {string} name
 * @param {string} text
 * @param {boolean} isKnown Whether the run has what it asks for.
 */
export function filterChip(name, text, isKnown) {
  const link = { class: `chip ${isKnown ? "" : "unproved"}`, href: withFilter(name, null) };
  const remove = h("b", { role: "img", "aria-label": "Remove this filter" }, "✕");
  return h("a", link, `${name}: ${text || "none"}`, !isKnown && " (not in this run)", remove);
}

/** @param {URLSearchParams} query @param {HTMLSelectElement[]} menus */
function filterChips(query, menus) {
  return Object.entries(FILTERS).map(([name, { choices, test }]) => {
    const wanted = query.get(name);
    if (wanted === null || menus.some((menu) => menu.name === name && menu.value !== ANY)) return null;
    const cause = name === "cause" && report.causes.find((it) => it.name === wanted);
    const isIdle = name !== "cause" && results.rows.length > 0 && results.rows.every(test(wanted));
    return !isIdle && filterChip(name, cause ? cause.title : wanted, choices().includes(wanted));
  });
}

/** @param {ByStanding} groups @param {URLSearchParams} query */
function standingLinks(groups, query) {
  const wanted = query.get("standing");
  const total = [...groups.values()].reduce((sum, rows) => sum + rows.length, 0);
  const all = { href: withFilter("standing", null), "aria-current": wanted === null };
  const links = [...groups].map(([standing, rows]) => {
    const link = {
      class: standing,
      href: withFilter("standing", standing),
      "aria-current": wanted === standing,
    };
    const words = [sign(standing), STANDINGS[standing].name, h("b", {}, figure(rows.length))];
    return (rows.length > 0 || wanted === standing) && h("a", link, words);
  });
  const stray = wanted !== null && !Object.hasOwn(STANDINGS, wanted) && filterChip("standing", wanted, false);
  return [h("a", all, "All", h("b", {}, figure(total))), links, stray];
}

export function filterBar() {
  const [search, menus] = [searchField(), filterMenus()];
  // On a phone, the menus that filter nothing stay folded away until this is pressed.
  const click = () => (unfold.ariaExpanded = String(unfold.ariaExpanded !== "true"));
  const unfold = h("button", { class: "unfold", "aria-expanded": "false", click }, "Filters");
  const standings = h("nav", { class: "standings", "aria-label": "Standing" });

  /** @param {URLSearchParams} query @param {ByStanding} groups */
  const update = (query, groups) => {
    search.update(query);
    for (const menu of menus) {
      const chosen = query.get(menu.name);
      menu.value = chosen === null ? ANY : menuValue(chosen);
      menu.value ||= ANY;
      menu.classList.toggle("chosen", menu.value !== ANY);
    }
    const hadFocus = standings.contains(document.activeElement);
    const isFiltered = [...query.keys()].some((key) => key !== "at" && key !== "page");
    const clear = isFiltered && h("a", { class: "clear", href: linkTo("results") }, "Clear filters");
    refill(standings, standingLinks(groups, query), filterChips(query, menus), clear);
    if (hadFocus) standings.querySelector(/** @type {"a"} */ ("a[aria-current]"))?.focus();
  };
  const fields = h(
    "div",
    { class: "filters", role: "search" },
    search.element,
    menus.length > 0 && unfold,
    menus,
  );
  return { elements: [fields, standings], update };
}
