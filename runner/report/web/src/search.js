// Finds results by anything that the page shows of them.

import { STANDINGS, report, results } from "./data.js";
import { h } from "./dom.js";
import { replaceRoute, withFilter } from "./route.js";

/** @typedef {import("./types.js").Result} Result */
/** @typedef {(accepts: (text: string) => boolean) => (row: number) => boolean} Searchable */

/** Every text within a value, in lower case. @param {unknown} value @param {string[]} found */
function textsIn(value, found = []) {
  if (typeof value === "string") found.push(value.toLowerCase());
  else if (typeof value === "object" && value !== null) {
    for (const part of Array.isArray(value) ? value : Object.values(value)) textsIn(part, found);
  }
  return found;
}

/**
 * @template {keyof Result} Name
 * @param {Name} name
 * @param {(value: NonNullable<Result[Name]>) => unknown} shown What the page shows for a value of this column.
 * @returns {Searchable}
 */
function searchable(name, shown = (value) => value) {
  /** @type {string[][] | undefined} */
  let known;
  return (accepts) => {
    const { values, codes } = results.column(name);
    known ??= values.map((value) => (value == null ? [] : textsIn(shown(value))));
    const answers = known.map((texts) => texts.some(accepts));
    return (row) => answers[codes[row] ?? 0];
  };
}

/** @param {string} name */
function traitsOf(name) {
  const target = report.header.targets.find((it) => it.name === name);
  return target && [target.family, `wave${target.wave_size}`];
}

/** Globs apply to these. */
const SEARCHED_NAMES = [
  .../** @type {const} */ (["suite", "case", "target", "library", "toolchain", "label"]).map((name) =>
    searchable(name),
  ),
  searchable("target", (name) => traitsOf(name)?.[0]),
  searchable("findings", (all) => all.map((it) => [it.kind, it.kernel, it.short_kernel, it.file])),
];

const SEARCHED_TEXTS = [
  .../** @type {const} */ (["message", "broken", "remarks", "gpus", "second_opinion", "kept", "cause"]).map(
    (name) => searchable(name),
  ),
  searchable("findings", (all) => all.map((it) => [it, `${it.file}:${it.line}`])),
  searchable("expect"),
  searchable("sweep"),
  searchable("pictures", (all) => all.map((it) => it.caption)),
  searchable("log", (name) => [name, results.stored.logs[name]]),
  searchable("build", (place) => results.stored.builds[place].error),
];

/** These match from the start of a word, so that "64" does not find every wave64 target. */
const SEARCHED_WORDS = [
  // A name that is copied from the page reads "bvh on gfx942".
  searchable("target", (name) => [traitsOf(name), "on"]),
  searchable("canary", (canary) => canary && "a canary canaries"),
  searchable("standing", (standing) => STANDINGS[standing].name),
  searchable("evidence"),
  searchable("change"),
  searchable("device", (device) => device === "hardware" && "hardware GPU"),
  searchable("trend", (place) => report.history?.trends[place].direction),
];

/** These repeat the names of other results, so they count only for a word that is nowhere else. */
const SEARCHED_LAST = [
  .../** @type {const} */ (["notes", "rate", "gpu_times", "expects", "rerun", "replay"]).map((name) =>
    searchable(name),
  ),
  searchable("notes", (all) => all.map((it) => it.excerpt && results.stored.excerpts[it.excerpt])),
  searchable("attempts", (all) => all.map((it) => [it, `seed ${it.seed}`])),
  searchable("parameters", (all) => Object.entries(all).map(([key, it]) => `${key} = ${JSON.stringify(it)}`)),
  searchable("build", (place) => results.stored.builds[place].kernels),
];

/**
 * As on the command line, but it may also start within a name, after a sign such as `/`.
 * @param {string} glob
 */
function globPattern(glob) {
  /** @param {string} token */
  const translated = (token) => {
    if (token.length > 1) return token.replace(/^\[!/, "[^").replaceAll("\\", "\\\\");
    return token === "?" ? "." : token.replace(/[$()*+.[\\\]^{|}]/, "\\$&");
  };
  const [first, ...others] = glob.split("*").map((piece) => piece.replace(/\[[^\]]+\]|./g, translated));
  const last = others.length > 0 ? `.*${others.pop()}` : "";
  // A piece between stars takes its first match and keeps it, so that no glob is slow.
  const middle = others.map((piece, place) => `(?=(.*?${piece}))(?:\\${place + 1})`);
  try {
    return new RegExp(`${first ? "(?<![a-z\\d])" : "^"}${first}${middle.join("")}${last}$`);
  } catch {
    return null;
  }
}

/** @param {string} word In lower case. */
function searchFor(word) {
  const glob = /[*?[]/.test(word) ? globPattern(word) : null;
  /** @param {string} text */
  const holds = (text) => text.includes(word);
  /** @param {((row: number) => boolean)[]} tests */
  const any = (tests) => /** @param {number} row */ (row) => tests.some((test) => test(row));
  const test = any([
    ...SEARCHED_NAMES.map((it) => it((text) => holds(text) || Boolean(glob?.test(text)))),
    ...SEARCHED_TEXTS.map((it) => it(holds)),
    ...SEARCHED_WORDS.map((it) => it((text) => ` ${text}`.includes(` ${word}`))),
  ]);
  return results.rows.some(test) ? test : any(SEARCHED_LAST.map((it) => it(holds)));
}

/**
 * The rows that hold every word of the address's search.
 * @param {number[]} rows
 * @param {URLSearchParams} query
 */
export function searched(rows, query) {
  // What is pasted from a shell or a sentence brings its quotes and commas.
  const words = (query.get("q") ?? "").toLowerCase().split(/\s+/);
  const bare = words.map((word) => word.replace(/^['"`(]+|['"`),:;]+$/g, "")).filter(Boolean);
  return bare.reduce((rows, word) => rows.filter(searchFor(word)), rows);
}

/** A field whose text lives in the address. */
export function searchField() {
  const input = () => replaceRoute(withFilter("q", element.value || null));
  const placeholder = "Search for words or a glob  ( / )";
  const element = h("input", { type: "search", id: "search", "aria-label": "Search", placeholder, input });
  /** @param {URLSearchParams} query */
  const update = (query) => {
    if (element.value !== (query.get("q") ?? "")) element.value = query.get("q") ?? "";
  };
  return { element, update };
}
