// One result in full.

import { badge, evidenceOf } from "./badges.js";
import { results, subject } from "./data.js";
import { counted, facts, figure, h, tableOf } from "./dom.js";
import { findings, logs, pictures } from "./findings.js";
import { chartLegend, charts, trendOf } from "./history.js";
import { sameCase, sameSweep } from "./neighbours.js";
import { linkToResult } from "./route.js";

/** @param {string} name @param {string} purpose @param {string} line */
function command(name, purpose, line) {
  const code = h("code", {}, line);
  const click = async () => {
    getSelection()?.selectAllChildren(code);
    // Pages from plain HTTP have no clipboard. The selection then serves.
    const copied = await navigator.clipboard?.writeText(line).then(
      () => true,
      () => false,
    );
    button.textContent = copied ? "Copied" : "Selected";
  };
  const button = h("button", { click, "aria-label": `Copy the ${name} command` }, "Copy");
  return h("div", { class: `command ${name}` }, h("small", {}, purpose), code, button);
}

/** @param {import("./types.js").Result} result */
function commands({ replay, rerun, case_option }) {
  return [
    h("h3", {}, "Reproduce"),
    replay && command("replay", "Replay the stored attempt", replay.join(case_option)),
    command("rerun", "Run this cell again", rerun.join(case_option)),
  ];
}

/** @param {import("./types.js").Result} result */
function expectation({ expect, expects, broken, canary }) {
  if (!expect) return null;
  const lead = canary
    ? "This version is a canary, faulty on purpose. The matrix expects"
    : "The matrix expects";
  const text = broken ? `${broken}. It is declared because: ` : `${lead} ${expects} (${expect.origin}): `;
  return h("p", { class: `note ${broken ? "unexpected" : "known"}` }, text, expect.reason);
}

/** @param {import("./types.js").Result} result @param {import("./types.js").StoredTable} stored */
function kernels({ build }, { builds }) {
  if (build == null || builds[build].kernel_count === 0) return null;
  const { kernels, kernel_count } = builds[build];
  const titles = [
    "Kernel",
    "SGPRs",
    "VGPRs",
    "AGPRs",
    "SGPR spills",
    "VGPR spills",
    "LDS bytes",
    "Scratch bytes",
  ];
  const rows = kernels.map((it) => [
    it.name,
    it.sgprs,
    it.vgprs,
    it.agprs,
    it.sgpr_spills,
    it.vgpr_spills,
    it.lds_bytes,
    it.scratch_bytes,
  ]);
  const shown = kernels.length < kernel_count ? `the first ${kernels.length} of ` : "";
  return h(
    "details",
    {},
    h("summary", {}, `Resources of ${shown}${counted(kernel_count, "kernel")}`),
    tableOf(titles, rows),
  );
}

/** @param {import("./types.js").Result} result */
function circumstances(result) {
  const attempts = result.attempts.map(({ count, verdict, device, host, seed }) =>
    h("div", {}, `${figure(count)} ${verdict} on ${device}, host ${host}, from seed ${seed}`),
  );
  const parameters = Object.entries(result.parameters).map(
    ([name, value]) => `${name} = ${JSON.stringify(value)}`,
  );
  return facts([
    ["Attempts", attempts.length > 0 && attempts],
    ["Parameters", parameters.join(", ")],
    ["Instructions", result.instructions != null && figure(result.instructions)],
    ["Its files", result.kept],
    ["GPU time", result.gpu_times.join("; ")],
    ["Host time", result.runs > 0 && `${result.seconds} s, which is not GPU time`],
  ]);
}

/**
 * What a result says of itself, which may be set beside another.
 * @param {import("./table.js").Table} table
 * @param {number} row
 */
export function account(table, row) {
  const result = table.result(row);
  const { message, runs, failures, rate } = result;
  // A case that only a check failed has that finding for its message.
  const isFinding = result.findings.some(
    (it) => message.startsWith(it.kind) && message.endsWith(`: ${it.message}`),
  );
  return [
    h(
      "p",
      { class: "badges" },
      badge(result.standing, result.label),
      evidenceOf(table, row),
      result.canary && h("span", { class: "tag" }, "canary"),
    ),
    expectation(result),
    message && !isFinding && h("pre", { class: "message" }, message),
    runs > 1 &&
      h(
        "p",
        { class: "rate" },
        `${figure(failures)} of ${figure(runs)} attempts failed`,
        rate && `: ${rate}`,
      ),
    result.gpus.length > 0 &&
      h(
        "ul",
        { class: "gpus" },
        result.gpus.map((line) => h("li", {}, line)),
      ),
    result.remarks.map((remark) => h("p", { class: "note idle" }, remark)),
    pictures(result),
    result.second_opinion && h("p", { class: "note idle" }, result.second_opinion),
    findings(result, table.stored),
    logs(result, table.stored),
    commands(result),
    circumstances(result),
    kernels(result, table.stored),
  ];
}

/** @param {number} row */
export function detail(row) {
  const result = results.result(row);
  const trend = trendOf(row);
  const link = h("a", { class: "permalink", href: linkToResult(row) }, "Link to this result");
  const place = h("small", {}, `${subject(result)} on ${result.target}, ${result.toolchain}`);
  return [
    h("header", {}, h("h2", {}, result.case, place), link),
    account(results, row),
    trend && [h("h3", {}, "History"), charts(trend), chartLegend([trend])],
    sameCase(row),
    sameSweep(row),
  ];
}
