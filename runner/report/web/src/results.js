// The list of results, and the one that is open. A narrow screen shows one of the two at a time.

import { badge, evidenceOf } from "./badges.js";
import { results, subject, toolchainNote } from "./data.js";
import { detail } from "./detail.js";
import { figure, h, refill } from "./dom.js";
import { matching } from "./filter.js";
import { filterBar } from "./filterbar.js";
import { placeName } from "./marks.js";
import { currentRoute, linkTo, linkToResult, linkedResult, replaceRoute } from "./route.js";

const PAGE_LENGTH = 100;

/** @param {number} row @param {URLSearchParams} query @param {boolean} isOpen */
function listEntry(row, query, isOpen) {
  const result = results.result(row);
  const place = `${subject(result)} on ${placeName(row)}${toolchainNote(result.toolchain)}`;
  const link = { href: linkToResult(row, query), "aria-current": isOpen, tabindex: !isOpen && -1 };
  const name = h(
    "span",
    { class: "name" },
    result.case,
    h("small", {}, place, result.canary && ", a canary"),
  );
  return h("li", {}, h("a", link, badge(result.standing, result.label), name, evidenceOf(results, row)));
}

/** The list alone, with the filters of the address. @param {number} page From 0. */
function linkToPage(page) {
  const { query } = currentRoute();
  query.delete("at");
  if (page > 0) query.set("page", String(page + 1));
  else query.delete("page");
  return linkTo("results", query);
}

/** @returns {import("./types.js").View} */
export function resultsView() {
  const bar = filterBar();
  const list = h("ol", { class: "list", "aria-label": "Results" });
  const pane = h("section", { class: "card detail", "aria-label": "The open result" });
  const toList = h("a", { class: "to-list" }, "← Back to the list");
  const position = h("span", { role: "status" });
  const turners = [-1, 1].map((by) =>
    h("button", { click: () => replaceRoute(linkToPage(page() + by)) }, by < 0 ? "Previous" : "Next"),
  );
  const listing = h("div", { class: "card listing" }, list, h("footer", {}, position, turners));
  const split = h("div", { class: "split" }, listing, pane);
  const element = h("div", { class: "stack" }, bar.elements, toList, split);

  /** @type {number[]} */
  let rows = [];
  /** The open result's place among `rows`, or -1. */
  let place = -1;

  const page = () => Math.floor(Math.max(place, 0) / PAGE_LENGTH);
  const focusOpen = () =>
    list.querySelector(/** @type {"a"} */ ("a[aria-current]"))?.focus({ preventScroll: true });

  /** @param {URLSearchParams} query */
  const showList = (query) => {
    const start = page() * PAGE_LENGTH;
    const shown = rows.slice(start, start + PAGE_LENGTH);
    const [hadFocus, scrolled] = [list.contains(document.activeElement), list.scrollTop];
    refill(
      list,
      shown.map((row) => listEntry(row, query, row === rows[place])),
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
    const range = `${figure(start + 1)} to ${figure(start + shown.length)} of ${figure(rows.length)}`;
    position.textContent = rows.length > 0 ? range : "No result matches";
    turners[0].disabled = start === 0;
    turners[1].disabled = start + PAGE_LENGTH >= rows.length;
    turners.forEach((turner) => (turner.hidden = rows.length <= PAGE_LENGTH));
  };

  /** @param {URLSearchParams} query */
  const update = (query) => {
    const groups = matching(query);
    bar.update(query, groups);
    rows = [...groups].flatMap(([standing, rows]) =>
      (query.get("standing") ?? standing) === standing ? rows : [],
    );
    const first = rows[(Number(query.get("page")) - 1) * PAGE_LENGTH] ?? rows.at(0);
    const row = query.has("at") ? linkedResult(query) : first;
    const left = !list.checkVisibility() && place;
    place = row === undefined ? -1 : rows.indexOf(row);
    element.classList.toggle("opened", query.has("at"));
    toList.href = linkToPage(page());
    const hadFocus = pane.contains(document.activeElement);
    showList(query);
    const absent = query.has("at")
      ? "This run does not hold the result that the link names."
      : "No result matches. Remove a filter or a word to see more.";
    refill(pane, row === undefined ? h("p", { class: "quiet" }, absent) : detail(row));
    if (hadFocus) focusOpen();
    if (split.getBoundingClientRect().top < 0) scrollTo(0, 0);
    // A list that comes back into sight shows the entry that was open.
    if (left !== false) list.children[left % PAGE_LENGTH]?.scrollIntoView({ block: "center" });
  };

  /** @param {number} by */
  const step = (by) => {
    if (place + by in rows) replaceRoute(linkToResult(rows[place + by], currentRoute().query));
    focusOpen();
  };
  return { element, update, step };
}
