// The address after `#` holds the whole state of the page, so that any view can be shared as a link.

import { results } from "./data.js";

/** Together these name one result, in this run and in the next. */
const COORDINATES = /** @type {const} */ (["suite", "case", "target", "library", "toolchain", "device"]);

export function currentRoute() {
  const [view, ...query] = location.hash.slice(1).split("?");
  return { view, query: new URLSearchParams(query.join("?")) };
}

/** @param {string} view @param {Record<string, string> | URLSearchParams} query */
export function linkTo(view, query = {}) {
  const text = String(new URLSearchParams(query)).replace(/%(2F|40|3A)/g, decodeURIComponent);
  return text === "" ? `#${view}` : `#${view}?${text}`;
}

/**
 * The address with one filter set, or else removed.
 * @param {string} name
 * @param {string | null} value
 */
export function withFilter(name, value) {
  const { view, query } = currentRoute();
  query.delete("at");
  query.delete("page");
  if (value === null) query.delete(name);
  else query.set(name, value);
  return linkTo(view, query);
}

/** @type {Map<number, number> | undefined} */
let namesakes;

/**
 * A program may report two tests of one name. This counts those before `row`.
 * @param {number} row
 */
function earlierNamesakes(row) {
  namesakes ??= new Map(
    results
      .groups(results.rows, [...COORDINATES])
      .filter((rows) => rows.length > 1)
      .flatMap((rows) => rows.map((other, place) => [other, place])),
  );
  return namesakes.get(row) ?? 0;
}

/** @param {number} row @param {Record<string, string> | URLSearchParams} filters */
export function linkToResult(row, filters = {}) {
  const query = new URLSearchParams(filters);
  query.delete("at");
  query.delete("page");
  for (const name of COORDINATES) query.append("at", results.get(row, name));
  if (earlierNamesakes(row) > 0) query.append("at", String(earlierNamesakes(row)));
  return linkTo("results", query);
}

/** @param {URLSearchParams} query @returns {number | undefined} */
export function linkedResult(query) {
  const wanted = query.getAll("at");
  if (wanted.length === 0) return undefined;
  const tests = COORDINATES.map((name, place) => results.test(name, (value) => value === wanted[place]));
  return results.rows.filter((row) => tests.every((test) => test(row)))[
    Number(wanted[COORDINATES.length] ?? 0)
  ];
}

/**
 * Changes the address without a new entry in the browser's history.
 * @param {string} link
 */
export function replaceRoute(link) {
  history.replaceState(history.state, "", link);
  dispatchEvent(new HashChangeEvent("hashchange"));
}
