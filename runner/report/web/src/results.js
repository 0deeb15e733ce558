// The filters, the list of results, and the one that is open.

import { badge, evidenceBadge, sign } from "./badges.js";
import { STANDINGS, report, results, subject, toolchainNote } from "./data.js";
import { detail } from "./detail.js";
import { figure, h, refill } from "./dom.js";
import { MENUS, matching } from "./filter.js";
import { currentRoute, linkTo, linkToResult, linkedResult, replaceRoute } from "./route.js";

const PAGE_LENGTH = 100;
/** The value of a menu that filters nothing. A choice has `=` before it, since the empty name is one too. */
const ANY = "any";

/** The address with one filter set, or else removed. @param {string} name @param {string | null} value */
function withFilter(name, value) {
  const { query } = currentRoute();
  query.delete("at");
  if (value === null) query.delete(name);
  else query.set(name, value);
  return linkTo("results", query);
}

function filterMenus() {
  const varying = Object.entries(MENUS).filter(
    ([name, menu]) => menu.choices().length > (name === "finding" ? 0 : 1),
  );
  return varying.map(([name, { choices }]) => {
    const options = choices().map((choice) =>
      h("option", { value: `=${encodeURIComponent(choice)}` }, `${name}: ${choice || "none"}`),
    );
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

/** @param {Map<import("./types.js").Standing, number[]>} groups @param {URLSearchParams} query */
function standingLinks(groups, query) {
  const total = [...groups.values()].reduce((sum, rows) => sum + rows.length, 0);
  const cause = report.causes[Number(query.get("cause") ?? NaN)];
  const links = [...groups].map(([standing, rows]) => {
    const link = {
      class: standing,
      href: withFilter("standing", standing),
      "aria-current": query.get("standing") === standing,
    };
    return (
      rows.length > 0 &&
      h("a", link, sign(standing), STANDINGS[standing].name, h("b", {}, figure(rows.length)))
    );
  });
  return [
    h(
      "a",
      { href: withFilter("standing", null), "aria-current": !query.has("standing") },
      "All",
      h("b", {}, figure(total)),
    ),
    links,
    cause && h("span", { class: "clipped quiet" }, `Only ${cause.title}`),
    [...query.keys()].some((key) => key !== "at") &&
      h("a", { class: "clear", href: linkTo("results") }, "Clear filters"),
  ];
}

/** @param {number} row @param {URLSearchParams} query @param {boolean} isOpen */
function listEntry(row, query, isOpen) {
  const result = results.result(row);
  const place = `${subject(result)} on ${result.target}${toolchainNote(result.toolchain)}`;
  const link = { href: linkToResult(row, query), "aria-current": isOpen, tabindex: !isOpen && -1 };
  const name = h(
    "span",
    { class: "name" },
    h("span", { class: "clipped" }, result.case),
    h("small", { class: "clipped" }, place, result.canary && ", a canary"),
  );
  return h(
    "li",
    {},
    h("a", link, badge(result.standing, result.label), name, evidenceBadge(result.evidence)),
  );
}

/** @returns {import("./types.js").View} */
export function resultsView() {
  const input = () => replaceRoute(withFilter("q", search.value || null));
  const placeholder = "Search names, messages and findings  ( / )";
  const search = h("input", { type: "search", id: "search", "aria-label": "Search", placeholder, input });
  const menus = filterMenus();
  const standings = h("nav", { class: "standings", "aria-label": "Standing" });
  const list = h("ol", { class: "list", "aria-label": "Results" });
  const pane = h("section", { class: "card detail", "aria-label": "The open result" });
  const position = h("span", { role: "status" });
  const turners = [-1, 1].map((by) => h("button", { click: () => turn(by) }, by < 0 ? "Previous" : "Next"));

  /** @type {number[]} */
  let rows = [];
  /** The open result's place among `rows`, or -1. */
  let place = -1;

  /** @param {number} wanted */
  const open = (wanted) => {
    if (wanted in rows) replaceRoute(linkToResult(rows[wanted], currentRoute().query));
  };
  /** @param {number} by */
  const turn = (by) => open((Math.floor(Math.max(place, 0) / PAGE_LENGTH) + by) * PAGE_LENGTH);
  const focusOpen = () =>
    list.querySelector(/** @type {"a"} */ ("a[aria-current]"))?.focus({ preventScroll: true });

  /** @param {URLSearchParams} query */
  const showFilters = (query) => {
    if (search.value !== (query.get("q") ?? "")) search.value = query.get("q") ?? "";
    for (const menu of menus) {
      const chosen = query.get(menu.name);
      menu.value = chosen === null ? ANY : `=${encodeURIComponent(chosen)}`;
      menu.classList.toggle("chosen", chosen !== null);
    }
    const groups = matching(query);
    const hadFocus = standings.contains(document.activeElement);
    refill(standings, standingLinks(groups, query));
    if (hadFocus) standings.querySelector(/** @type {"a"} */ ("a[aria-current]"))?.focus();
    return [...groups].flatMap(([standing, rows]) =>
      (query.get("standing") ?? standing) === standing ? rows : [],
    );
  };

  /** @param {URLSearchParams} query */
  const showList = (query) => {
    const start = Math.max(place, 0) - (Math.max(place, 0) % PAGE_LENGTH);
    const page = rows.slice(start, start + PAGE_LENGTH);
    const [hadFocus, scrolled] = [list.contains(document.activeElement), list.scrollTop];
    refill(
      list,
      page.map((row) => listEntry(row, query, row === rows[place])),
    );
    list.scrollTop = scrolled;
    const entry = list.children[place - start];
    if (entry instanceof HTMLElement) {
      list.scrollTop = Math.min(
        Math.max(scrolled, entry.offsetTop + entry.offsetHeight - list.clientHeight),
        entry.offsetTop,
      );
    }
    if (hadFocus) focusOpen();
    const range = `${figure(start + 1)} to ${figure(start + page.length)} of ${figure(rows.length)}`;
    position.textContent = rows.length > 0 ? range : "No result matches";
    turners[0].disabled = start === 0;
    turners[1].disabled = start + PAGE_LENGTH >= rows.length;
  };

  /** @param {URLSearchParams} query */
  const update = (query) => {
    rows = showFilters(query);
    const row = query.has("at") ? linkedResult(query) : rows.at(0);
    place = row === undefined ? -1 : rows.indexOf(row);
    const hadFocus = pane.contains(document.activeElement);
    showList(query);
    const absent = query.has("at")
      ? "This run does not hold the result that the link names."
      : "Nothing to show.";
    refill(pane, row === undefined ? h("p", { class: "quiet" }, absent) : detail(row));
    if (hadFocus) focusOpen();
    if (pane.getBoundingClientRect().top < 0) scrollTo(0, 0);
  };

  const element = h(
    "div",
    { class: "stack" },
    h("div", { class: "filters", role: "search" }, search, menus),
    standings,
    h(
      "div",
      { class: "split" },
      h("div", { class: "card listing" }, list, h("footer", {}, position, turners)),
      pane,
    ),
  );
  /** @param {number} by */
  const step = (by) => {
    open(place + by);
    focusOpen();
  };
  return { element, update, step };
}
