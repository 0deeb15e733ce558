// What the run was made from, and how to drive this page.

import { report } from "./data.js";
import { card, facts, h, tableOf } from "./dom.js";

const SHORTCUTS = [
  ["/", "search the results, or the history"],
  ["j  k", "open the next or the previous result; so do ↓ and ↑ in the list"],
  ["← ↑ → ↓", "move within a grid or a strip"],
  ["1 … 6", "go to a tab"],
  ["t", "switch between light and dark"],
  ["?", "show this page"],
];

/** @param {number} digits */
export function revisionText(digits) {
  const { revision, edited } = report.header.sources;
  return revision && revision.slice(0, digits) + (edited ? ", edited" : "");
}

/** @returns {import("./types.js").View} */
export function aboutView() {
  const { version, started, host, sources, policy, targets, toolchains } = report.header;
  const checks = Object.entries(policy.checks).map(([kind, level]) =>
    level === "error" ? kind : `${kind} (${level})`,
  );
  const run = facts([
    ["Started", started],
    ["Took", report.seconds === null ? "it was killed, or is still going" : `${report.seconds.toFixed(1)} s`],
    ["Host", host],
    ["Parts", report.parts],
    ["GPUs", report.gpus.length > 0 && report.gpus.map((line) => h("div", {}, line))],
    ["Matrix", sources.matrix],
    ["Revision", revisionText(Infinity)],
    ["Left out", report.selection.join("; ")],
    ["Seed", policy.seed],
    ["Repeat", policy.repeat],
    ["Checks", checks.join(", ")],
    ["gfxmatrix", version],
  ]);
  const element = h(
    "div",
    { class: "stack" },
    card("This run", run),
    card(
      "Toolchains",
      tableOf(
        ["Name", "Version", "Flags"],
        toolchains.map((it) => [it.name, it.version, it.flags.join(" ")]),
      ),
    ),
    card(
      "Targets",
      tableOf(
        ["Target", "Family", "Wave", "Required evidence"],
        targets.map((it) => [it.name, it.family, it.wave_size, it.required_evidence]),
      ),
    ),
    card(
      "Keyboard",
      tableOf(
        ["Keys", "Action"],
        SHORTCUTS.map(([keys, action]) => [h("kbd", {}, keys), action]),
      ),
    ),
  );
  return { element };
}
