// The call stacks of a finding, with a caret under each source line.

import { h } from "./dom.js";

/** The column counts bytes. @param {string} text @param {number | null} column */
function withCaret(text, column) {
  const bytes = new TextEncoder().encode(text);
  const line = text.trimStart().replaceAll("\t", " ");
  if (!column || column > bytes.length + 1) return line;
  const before = new TextDecoder().decode(bytes.subarray(0, column - 1)).trimStart();
  return `${line}\n${" ".repeat([...before].length)}^`;
}

/** @param {import("./types.js").Frame} frame */
function frameItem({ function: name, file, line, column, address, text, is_missing: isMissing }) {
  const numbers = [line, column].map((number) => (number == null ? "" : `:${number}`)).join("");
  const offset = address == null ? "" : `+0x${BigInt(address).toString(16)}`;
  return h(
    "li",
    {},
    h("span", { class: "mono" }, `${file}${numbers}${offset}`, name && ` in ${name}`),
    isMissing && h("span", { class: "quiet" }, " (no such file where it ran)"),
    text != null && h("pre", { tabindex: 0 }, withCaret(text, column)),
  );
}

/** @param {import("./types.js").Finding} finding */
export function stacks({ stack = [], related = [] }) {
  const all = [{ what: "the call stack, innermost first", stack }, ...related];
  return all
    .filter((it) => it.stack.length > 0)
    .map((it) =>
      h("section", { class: "frames" }, h("p", {}, it.what), h("ol", {}, it.stack.map(frameItem))),
    );
}
