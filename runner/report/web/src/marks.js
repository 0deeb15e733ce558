// The small squares that stand for results, and their legend.

import { STANDINGS, mostPressing, results, urgency } from "./data.js";
import { h } from "./dom.js";
import { linkToResult } from "./route.js";

/** @param {number} row */
function markLook(row) {
  const mark = results.get(row, "mark");
  const look = { class: `mark ${results.get(row, "standing")}`, "data-verdict": results.get(row, "verdict") };
  return { look, letter: mark === "." ? "✓" : mark };
}

/** @param {number} row @param {string} title @param {{ text?: number, isCurrent?: boolean }} options */
export function markLink(row, title, { text, isCurrent }) {
  const { look, letter } = markLook(row);
  const link = { href: linkToResult(row), title, "aria-label": title, "aria-current": isCurrent };
  return h("a", { ...look, ...link }, text ?? letter);
}

/**
 * The square that stands for some results, and leads to the worst of them.
 * @param {number[] | undefined} rows
 * @param {number} [current]
 */
export function markFor(rows, current) {
  if (!rows) return null;
  const row = mostPressing(rows);
  const [name, target, label] = /** @type {const} */ (["case", "target", "label"]).map((field) =>
    results.get(row, field),
  );
  const title = `${name} on ${target}: ${label}${rows.length > 1 ? `, the worst of ${rows.length}` : ""}`;
  return markLink(row, title, { isCurrent: current !== undefined && rows.includes(current) });
}

/** Explains each mark that these rows get. @param {number[]} rows */
export function markLegend(rows) {
  const firsts = results.groups(rows, ["standing", "verdict"]).map(([row]) => row);
  const entries = firsts
    .sort((a, b) => urgency(a) - urgency(b))
    .map((row) => {
      const [{ look, letter }, { standing, verdict }] = [markLook(row), results.result(row)];
      const isPlain = standing === "idle" || (standing === "passed") === (verdict === "pass");
      const note = standing === "known" ? ", as declared" : `, ${STANDINGS[standing].name.toLowerCase()}`;
      const text = verdict + (isPlain && standing !== "known" ? "" : note);
      return h("span", {}, h("b", look, letter), text);
    });
  return h("p", { class: "legend" }, entries);
}

/** The target, and the device if that is a GPU. @param {number} row */
export function placeName(row) {
  return results.get(row, "target") + (results.get(row, "device") === "hardware" ? " (GPU)" : "");
}

/** Marks in one table of a wrapping strip. */
const MARKS_PER_BLOCK = 8;

/**
 * Lines of marks under titles. They are cut into blocks, which wrap as words do.
 * @param {import("./types.js").Child[]} titles
 * @param {{ name: string, marks: import("./types.js").Child[] }[]} lines
 * @param {"plain" | "dense" | "wide"} form A dense strip shows only the first title of each block.
 */
export function wrappingStrips(titles, lines, form) {
  const length = form === "wide" ? 1 : MARKS_PER_BLOCK;
  const blocks = Array.from({ length: Math.ceil(titles.length / length) }, (_, block) => {
    const [start, end] = [block * length, (block + 1) * length];
    const shown = titles.slice(start, form === "dense" ? start + 1 : end);
    const head = shown.map((title) => h("th", { scope: "col", colspan: form === "dense" && length }, title));
    const body = lines.map(({ name, marks }) =>
      h(
        "tr",
        {},
        h("th", { scope: "row" }, h("span", { title: name }, name)),
        marks.slice(start, end).map((mark) => h("td", {}, mark)),
      ),
    );
    return h("table", {}, h("thead", {}, h("tr", {}, h("td"), head)), h("tbody", {}, body));
  });
  const style = `--letters: ${Math.max(...lines.map(({ name }) => name.length))}`;
  return h("div", { class: `strips ${form}`, style, "data-arrows": true }, blocks);
}
