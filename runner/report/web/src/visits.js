// Remembers how each entry of the browser's history looked, so that Back returns to the same view.

/**
 * @typedef {object} Visit
 * @property {import("./types.js").View} view It keeps what the reader has unfolded.
 * @property {number} top
 * @property {number} listTop
 */

/** Browsers keep no more entries. */
const MOST_VISITS = 100;

/** @type {Map<number, Visit>} */
const visits = new Map();

// Across a reload, only the browser can restore the position.
addEventListener("pagehide", () => (history.scrollRestoration = "auto"));
addEventListener("pageshow", () => requestAnimationFrame(() => (history.scrollRestoration = "manual")));

/** @returns {number} The key of the browser's current entry. */
export function currentEntry() {
  if (typeof history.state !== "number") history.replaceState(Math.random(), "");
  return history.state;
}

/** @param {number} entry @param {import("./types.js").View} view */
export function rememberVisit(entry, view) {
  visits.delete(entry);
  visits.set(entry, { view, top: scrollY, listTop: view.element.querySelector(".list")?.scrollTop ?? 0 });
  if (visits.size > MOST_VISITS) visits.delete([...visits.keys()][0]);
}

/** @param {number} entry */
export function earlierVisit(entry) {
  return visits.get(entry);
}

/** @param {Visit} visit */
export function restoreScroll({ view, top, listTop }) {
  view.element.querySelector(".list")?.scrollTo(0, listTop);
  scrollTo(0, top);
}
