// What went wrong in one result: its pictures, its findings with their source lines, and its log.

import { counted, gradually, h } from "./dom.js";
import { stacks } from "./stacks.js";

/** @param {{ caption: string, png: string }} picture */
export function image({ caption, png }) {
  return h("img", { src: `data:image/png;base64,${png}`, alt: caption });
}

/** @param {import("./types.js").Result} result */
export function pictures(result) {
  if (result.pictures?.length === 0) {
    return h(
      "p",
      { class: "quiet" },
      "The page has no room for this result's pictures. results.json holds them.",
    );
  }
  const figures = result.pictures?.map((it) => h("figure", {}, image(it), h("figcaption", {}, it.caption)));
  return figures && h("div", { class: "pictures" }, figures);
}

/** @param {import("./types.js").Excerpt} excerpt @param {number | null} culprit */
function sourceLines({ first, lines }, culprit) {
  const shown = lines.map((text, place) =>
    h(first + place === culprit ? "mark" : "span", { "data-line": first + place }, text, "\n"),
  );
  return h("pre", { class: "source", tabindex: 0 }, h("code", {}, shown));
}

/** @param {import("./types.js").Result} result @param {import("./types.js").StoredTable} stored */
export function findings(result, { excerpts }) {
  if (result.findings.length === 0) return null;
  const entries = gradually([...result.findings.entries()], 8, ([place, finding]) => {
    const { where, excerpt } = result.notes[place];
    const hasLine = finding.file != null && finding.line != null;
    const mark = finding.stack?.[0].is_missing ? " (no such file where it ran)" : "";
    const location = hasLine
      ? `${finding.file}:${finding.line}${mark}`
      : `address 0x${BigInt(finding.address).toString(16)}`;
    const absent = "The lines are not shown: the file is gone, or is not known to be as the run compiled it.";
    return h(
      "article",
      { class: `finding ${finding.level}` },
      h("h4", {}, h("b", {}, finding.kind), " ", h("span", { class: "mono" }, location)),
      h("p", {}, finding.message),
      excerpt
        ? sourceLines(excerpts[excerpt], finding.line)
        : hasLine && finding.stack?.[0].text == null && h("p", { class: "quiet" }, absent),
      h("p", { class: "quiet" }, where),
      stacks(finding),
    );
  });
  return [h("h3", {}, counted(result.findings.length, "finding")), entries];
}

// eslint-disable-next-line no-control-regex -- Colour codes start with the escape character.
const COLOUR_CODES = /\u001b\[[\d;]*[mK]|\r(?=\n)/g;

/** @param {string} title @param {string} text @param {boolean} isOpen */
function folded(title, text, isOpen) {
  const body = h("pre", { class: "log", tabindex: 0 }, text.replace(COLOUR_CODES, ""));
  return h("details", { open: isOpen }, h("summary", {}, title), body);
}

/** @param {import("./types.js").Result} result @param {import("./types.js").StoredTable} stored */
export function logs({ log, build, verdict }, stored) {
  const error = build != null && stored.builds[build].error;
  const output =
    log != null &&
    (Object.hasOwn(stored.logs, log)
      ? folded(`Log: ${log}`, stored.logs[log], verdict !== "pass")
      : h(
          "p",
          { class: "quiet" },
          `The log, ${log}, is not in this page: it was gone, or there was no room.`,
        ));
  return [output, error && folded("Build log", error, true)];
}
