// The data that `src/html/` puts into the page. Whole numbers beyond 2^53 arrive as text.

export type Whole = number | string;
export type Status = "passed" | "incomplete" | "failed";
export type Standing = "unexpected" | "unproved" | "known" | "passed" | "idle";
export type Evidence = "none" | "compiled" | "emulated" | "hardware";

export interface Finding {
  kind: string;
  level: string;
  kernel: string;
  file: string | null;
  line: number | null;
  address: Whole;
  message: string;
  short_kernel?: string;
  stack?: Frame[];
  related?: { what: string; stack: Frame[] }[];
}

export interface Frame {
  function: string;
  file: string;
  line: number | null;
  column: number | null;
  address?: Whole;
  text?: string;
  is_missing?: boolean;
}

/** A result as `results.json` has it, and the wording that `rows.rs` adds. */
export interface Result {
  suite: string;
  case: string;
  target: string;
  library: string;
  toolchain: string;
  device: string;
  canary: boolean;
  parameters: Record<string, unknown>;
  sweep: { name: string; value: Whole } | null;
  expect: { reason: string; origin: string } | null;
  verdict: string;
  evidence: Evidence;
  runs: number;
  failures: number;
  seconds: number;
  message: string;
  seed: Whole | null;
  instructions: Whole | null;
  findings: Finding[];
  attempts: { verdict: string; count: number; seed: Whole; host: string; device: string }[];
  log: string | null;
  /** Empty if the page had no room for them. */
  pictures: { caption: string; png: string }[] | null;
  standing: Standing;
  label: string;
  mark: string;
  broken: string | null;
  expects: string | null;
  rate: string | null;
  kept: string | null;
  gpus: string[];
  gpu_times: string[];
  second_opinion: string | null;
  /** One for each finding. */
  notes: { where: string; excerpt: string | null }[];
  build: number | null;
  rerun: [string, string];
  replay: [string, string] | null;
  case_option: string;
  /** What a reader should know whatever the verdict. */
  remarks: string[];
  /** The name of its cause. */
  cause: string | null;
  /** How it differs from the baseline, if it does. */
  change: string | null;
  trend: number | null;
}

export interface Kernel {
  name: string;
  sgprs: number;
  vgprs: number;
  agprs: number;
  sgpr_spills: number;
  vgpr_spills: number;
  lds_bytes: number;
  scratch_bytes: number;
}

export interface Excerpt {
  first: number;
  lines: string[];
}

export interface StoredTable {
  length: number;
  /** Row `n` has `values[codes[n]]`. `values[0]` is null, and stands for rows past the end of `codes` too. */
  columns: Record<string, { values: unknown[]; codes: number[] }>;
  logs: Record<string, string>;
  excerpts: Record<string, Excerpt>;
  builds: { error: string | null; kernels: Kernel[]; kernel_count: number }[];
}

export interface Target {
  name: string;
  family: string;
  wave_size: number;
  required_evidence: Evidence;
}

export interface Header {
  version: string;
  started: string;
  host: string;
  sources: { matrix: string; revision: string | null; edited: boolean };
  policy: { seed: Whole; repeat: number; checks: Record<string, string> };
  targets: Target[];
  toolchains: { name: string; version: string; flags: string[] }[];
}

export interface Cause {
  standing: Standing;
  /** How many causes have this standing, listed or not. */
  among: number;
  title: string;
  /** The same trouble has the same name in the next run. */
  name: string;
  /** The row of its first result. */
  first: number;
  count: number;
  targets: string;
  cases: string;
  detail: string | null;
}

export interface Climb {
  suite: string;
  library: string;
  toolchain: string;
  target: string;
  device: string;
  rungs: { number: number; step: string | null; verdict: string; result: number }[];
  reached: string;
  evidence: Evidence;
  stopped_by: string | null;
}

export interface Comparison {
  status: Status;
  verdict: string;
  /** Where cases regressed, and where they improved. */
  reaches: string[];
  names: [string, string];
  /** The results of the older run. Null if both sides are of this run. */
  baseline: StoredTable | null;
  /** The kind of change, and the rows of its older and newer result. */
  changes: [string, number | null, number | null][];
}

export type Point = [
  /** A place in `History.runs`. */
  run: number,
  verdict: string,
  expected: boolean,
  evidence: Evidence,
  runs: number,
  failures: number,
  instructions: Whole | null,
  gpuSeconds: number | null,
];

export interface Trend {
  direction: string;
  /** These three are places in `History.runs`, and may be older than `points`. */
  first_failure: number | null;
  failing_since: number | null;
  last_pass: number | null;
  runs: number;
  failed_runs: number;
  rate: string | null;
  /** The GPU that the times are of. */
  model: string | null;
  /** The latest, oldest first. */
  points: Point[];
}

export interface History {
  runs: [started: string, revision: string | null][];
  trends: Trend[];
  left_out: number;
}

export interface Gate {
  status: Status;
  verdict: string;
  /** Whether it refuses a run that would otherwise look fit to ship. */
  leads: boolean;
  refusals: [rule: string, summary: string, advice: string][];
}

export interface Report {
  status: Status;
  verdict: string;
  selection: string[];
  seconds: number | null;
  header: Header;
  results: StoredTable;
  causes: Cause[];
  ladders: Climb[];
  parts: string | null;
  gpus: string[];
  /** The tab that it opens on. */
  start?: string;
  gate?: Gate;
  comparison?: Comparison;
  history?: History;
}

/** One tab's content. A view that can `update` keeps its elements, and so the focus, when the address changes. */
export interface View {
  element: HTMLElement;
  update?: (query: URLSearchParams) => void;
  /** Opens the next or the previous entry. */
  step?: (by: number) => void;
}

export type Child = Node | string | number | null | undefined | false | Child[];
