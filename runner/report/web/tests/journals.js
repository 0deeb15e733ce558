// Made-up runs, for what a real one cannot give quickly or without a GPU.

export const TARGETS = [
  { name: "gfx942", family: "CDNA", wave_size: 64, required_evidence: "emulated" },
  { name: "gfx1100", family: "RDNA", wave_size: 32, required_evidence: "emulated" },
];

/** @param {object} fields */
export function finding(fields = {}) {
  const place = { kernel: "k", file: "k.hip", line: 7, address: 64, workgroup: [0, 0, 0], wave: 0, lane: 3 };
  return { kind: "race", level: "error", ...place, count: 1, message: "two waves write", ...fields };
}

/**
 * The text of `journal.jsonl`. What a result leaves out is as for a pass on the emulator.
 * @param {{ cell: object, outcome?: object }[]} results
 * @param {object} header
 * @param {object[]} builds
 */
export function journal(results, header = {}, builds = []) {
  const usual = { suite: "demo", target: "gfx942", library: "", toolchain: "clang-22", device: "emulator" };
  const toolchains = [{ name: "clang-22", compiler: "clang", version: "22", flags: [] }];
  const started = {
    format: 1,
    header: {
      started: "2026-03-01T02:00:00Z",
      targets: TARGETS.slice(0, 1),
      toolchains,
      policy: { repeat: 1 },
      ...header,
    },
    cells: results.map(({ cell }) => ({ ...usual, ...cell })),
  };
  const events = results.map(({ outcome }, cell) => {
    const { verdict = "pass" } = outcome ?? {};
    const attempts = [{ verdict, count: 1, seed: 0, host: "node", device: "emulated" }];
    const counts = { runs: 1, failures: Number(verdict !== "pass"), seconds: 0.1, seed: 0 };
    return {
      result: {
        cell,
        outcome: {
          verdict,
          evidence: "emulated",
          ...counts,
          message: "",
          findings: [],
          attempts,
          ...outcome,
        },
      },
    };
  });
  const ended = { seconds: 1, interrupted: false };
  const built = builds.map((build) => ({
    built: { ...usual, cached: false, seconds: 1, code: "", sources: {}, kernels: [], ...build },
  }));
  return [{ started }, ...built, ...events, { ended }].map((event) => `${JSON.stringify(event)}\n`).join("");
}

/**
 * Sweeps of 100 values on ten targets. Each case, time, count of instructions and failure is unlike the others.
 * @param {number} length
 * @param {number} failingEvery
 */
export function largeJournal(length, failingEvery) {
  const targets = Array.from({ length: 10 }, (_, place) => ({
    ...TARGETS[place % 2],
    name: `gfx${900 + place}`,
  }));
  const results = Array.from({ length }, (_, row) => {
    const [value, sweep] = [Math.floor(row / 10) % 100, `DeviceScan/${Math.floor(row / 1000)}.Inclusive`];
    const cell = {
      suite: `suite-${Math.floor(row / 1000) % 5}`,
      case: `${sweep}/size-${value}`,
      target: targets[row % 10].name,
      parameters: { size: value },
      sweep: { name: `${sweep}/size-{size}`, value },
    };
    const failure = row % failingEvery === 0 && {
      verdict: "fail",
      message: `element ${row} of the output is ${row * 3}, not ${row * 7}`,
      findings: [
        finding({ line: row % 500, message: `waves 0 and 1 write byte ${row} with no barrier between` }),
      ],
    };
    return { cell, outcome: { seconds: row / 9973, instructions: 1000 + row * 13, ...failure } };
  });
  return journal(results, { targets });
}
