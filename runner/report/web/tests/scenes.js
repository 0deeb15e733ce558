// A real run of the BVH suite, in which two of its canaries stand as ordinary versions.

const MATRIX = `targets = ["gfx942", "gfx1100"]\nsuites = ["demo"]\n`;

/** @param {string} name */
function version(name) {
  const overlay = name === "fixed" ? "" : `"../suites/bvh/canaries/${name}", `;
  return `[versions.${name}]\ninclude = [${overlay}"../suites/bvh/library"]\n`;
}

const SUITE = `name = "bvh"
kind = "bvh"
library = "bvh"
source = "../suites/bvh/kernels/bvh.hip"
include = ["../suites/include", "../suites/intersection/library"]
${["fixed", "pair-mask", "group-mask"].map(version).join("")}
[[case]]
name = "lbvh/surfels-{count}"
builder = "lbvh"
scene = "surfels"
count = "31..33"
seed = 158

[[case]]
name = "lbvh/surfels-{count}"
builder = "lbvh"
scene = "surfels"
count = [42, 64]
seed = 158
`;

/** Leaves it in the folder `run`. @param {import("./support.js").Workbench} bench */
export function runScenes(bench) {
  bench.shell("gfxmatrix init", 0);
  bench.write("matrix.toml", MATRIX);
  bench.write("demo/suite.toml", SUITE);
  bench.shell("gfxmatrix run --out run --device emulator", 1);
}
