// The frame of the page: its tabs, its theme and its shortcuts.

import { aboutView, revisionText } from "./about.js";
import { compareView } from "./compare.js";
import { report } from "./data.js";
import { h, moment } from "./dom.js";
import { historyView } from "./history.js";
import { followArrow, prepareArrows } from "./keys.js";
import { overview } from "./overview.js";
import { resultsView } from "./results.js";
import { currentRoute, linkTo, replaceRoute } from "./route.js";
import { allSweeps, sweepsView } from "./sweeps.js";
import { restoreTheme, switchTheme } from "./theme.js";
import { currentEntry, earlierVisit, rememberVisit, restoreScroll } from "./visits.js";

const TABS = [
  { name: "overview", title: "Overview", create: overview, isThere: true },
  { name: "results", title: "Results", create: resultsView, isThere: true },
  { name: "sweeps", title: "Sweeps", create: sweepsView, isThere: allSweeps().length > 0 },
  { name: "compare", title: "Comparison", create: compareView, isThere: Boolean(report.comparison) },
  { name: "history", title: "History", create: historyView, isThere: Boolean(report.history) },
  { name: "about", title: "About", create: aboutView, isThere: true },
].filter((tab) => tab.isThere);

const tabLinks = TABS.map(({ name, title }) => h("a", { href: linkTo(name) }, title));
const content = h("main", { tabindex: -1 });

/** @type {{ entry: number, tab: (typeof TABS)[number], view: import("./types.js").View } | undefined} */
let shown;

function show() {
  const { view: name, query } = currentRoute();
  const wanted = name || report.start;
  const tab = TABS.find((tab) => tab.name === wanted) ?? TABS[0];
  const [before, entry] = [shown, currentEntry()];
  if (before) rememberVisit(before.entry, before.view);
  const earlier = entry === before?.entry ? undefined : earlierVisit(entry);
  const kept = before?.tab === tab && before.view.update ? before.view : undefined;
  const view = earlier?.view ?? kept ?? tab.create(query);
  shown = { entry, tab, view };
  if (view !== before?.view) {
    const hadFocus = content.contains(document.activeElement);
    if (before && before.tab !== tab) scrollTo(0, 0);
    content.replaceChildren(view.element);
    if (hadFocus) content.focus({ preventScroll: true });
  }
  view.update?.(query);
  if (earlier) restoreScroll(earlier);
  prepareArrows(content);
  tabLinks.forEach((link, place) => (link.ariaCurrent = TABS[place] === tab ? "page" : null));
  // A tab comes back with the filters that it had.
  tabLinks[TABS.indexOf(tab)].href = linkTo(tab.name, query);
}

function startSearch() {
  // At once, so that the very next key lands in the field.
  if (!document.getElementById("search")) {
    history.pushState(null, "", location.href);
    replaceRoute(linkTo("results"));
  }
  document.getElementById("search")?.focus();
}

/** @param {KeyboardEvent} event @returns {(() => void) | undefined} */
function shortcut({ key, target }) {
  const step = shown?.view.step;
  if (target instanceof HTMLSelectElement) return undefined;
  if (target instanceof HTMLInputElement)
    return ["Enter", "ArrowDown"].includes(key) ? () => step?.(0) : undefined;
  const isInList = target instanceof Element && target.closest(".list") !== null;
  const tab = key === "?" ? TABS.at(-1) : TABS[Number(key) - 1];
  if (tab) return () => tabLinks[TABS.indexOf(tab)].click();
  if (key === "j" || (isInList && key === "ArrowDown")) return () => step?.(1);
  if (key === "k" || (isInList && key === "ArrowUp")) return () => step?.(-1);
  return { "/": startSearch, t: switchTheme }[key];
}

addEventListener("keydown", (event) => {
  if (event.ctrlKey || event.metaKey || event.altKey) return;
  const action = shortcut(event);
  if (action || followArrow(event)) event.preventDefault();
  action?.();
});
addEventListener("hashchange", show);

const origin = [moment(report.header.started), revisionText(8)];
document.body.append(
  h(
    "header",
    { class: "top" },
    h("span", { class: "brand" }, h("i", { "aria-hidden": "true" }), "gfxmatrix"),
    h("nav", { "aria-label": "Views" }, tabLinks),
    h("span", { class: "quiet" }, origin.filter(Boolean).join(" · ")),
    h("button", { click: switchTheme, title: "Switch between light and dark (t)" }, "Theme"),
  ),
  content,
);
restoreTheme();
show();
