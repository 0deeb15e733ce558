//! The commands. The comments here are the help text.

use std::num::NonZero;
use std::path::PathBuf;

use clap::Parser;
use gfxmatrix_config::Jobs;
use gfxmatrix_process::WORKER_COMMAND;

use crate::arguments::{Scope, StoredResult};
use crate::release::{bisect, compare, gate, history};

const EXIT_CODES: &str = "\
Exit codes:
  0  all as expected
  1  a result was not as expected; this wins over 3
  2  bad usage or configuration, or a selection that matches nothing
  3  incomplete: the infrastructure failed, the run was cut short, or required evidence is lacking";

/// Builds GPU kernels for every target, runs the suites, and reports by architecture
#[derive(Parser)]
#[command(name = "gfxmatrix", version, after_help = EXIT_CODES)]
pub enum Command {
    /// Write matrix.toml and the bundled suites
    Init {
        /// Where the files go. If one exists there with other contents, nothing is written
        #[arg(default_value = ".")]
        dir: PathBuf,
        /// Write a suite for the CMake project in DIR instead
        #[arg(long)]
        cmake: bool,
    },
    /// List the cells that `run` would run
    List {
        #[command(flatten)]
        scope: Scope,
        #[command(flatten)]
        sharding: crate::fleet::Sharding,
    },
    /// Compile the kernels, and show the resources that each uses
    #[command(mut_arg("matrix", |matrix| matrix.visible_alias(None)))]
    Build {
        #[command(flatten)]
        scope: Scope,
        #[command(flatten)]
        jobs: Jobs,
        /// Also write a bundle, which `run --bundle DIR` takes on a machine with no compiler
        #[arg(long, value_name = "DIR", visible_alias = "out")]
        bundle: Option<PathBuf>,
        /// Put the times of this earlier run in the bundle, to balance its shards
        #[arg(long, value_name = "RUN", requires = "bundle")]
        times: Option<PathBuf>,
    },
    /// Build, run and report
    #[command(after_help = EXIT_CODES)]
    Run(crate::run::RunArguments),
    /// Write a run's reports again from its journal, even if it was killed
    Report {
        /// A run's folder
        run: PathBuf,
        /// Add the comparison with this earlier run, and the gate's answer, to index.html
        #[arg(long, value_name = "RUN")]
        baseline: Option<PathBuf>,
        /// Add charts from this history to index.html
        #[arg(long, value_name = "FILE")]
        history: Option<PathBuf>,
    },
    /// Run any HIP program on the emulator
    #[command(
        after_help = "The exit code is the command's. If that was 0, it is 1 for a finding, a crash or a hang, \
                            and 3 if a launch could not be emulated."
    )]
    #[command(mut_arg("jobs", |jobs| jobs.help("The most threads that one launch may use [default: one for each core]")))]
    Exec(gfxmatrix_investigate::exec::Request),
    /// Check that this machine can build and run the matrix, or what a binary needs
    Doctor {
        /// A program, library, bundle or code object: list its targets, and the instructions and calls we lack
        #[arg(conflicts_with = "matrix")]
        file: Option<PathBuf>,
        /// Look only at the code in FILE that this target would load; may be repeated
        #[arg(long, value_name = "T", requires = "file", value_delimiter = ',')]
        target: Vec<gfxmatrix_isa::Target>,
        /// The matrix to check [default: matrix.toml, if there is one]
        #[arg(long, value_name = "FILE")]
        matrix: Option<PathBuf>,
        /// Compare the emulator with this host's AMD GPUs on the instruction tests
        #[arg(long, conflicts_with = "file")]
        hardware: bool,
        /// Where --hardware writes what it found
        #[arg(long, value_name = "FILE", default_value = "gfxmatrix-hardware.json", requires = "hardware")]
        out: PathBuf,
        /// How many random programs --hardware adds to the written ones
        #[arg(long, value_name = "N", default_value_t = 40, requires = "hardware", value_parser = clap::value_parser!(u64).range(..=100_000))]
        programs: u64,
    },
    /// Run one stored result again, exactly
    Replay(StoredResult),
    /// Cut one stored failure down to a minimal case, and save that in its suite
    Shrink {
        #[command(flatten)]
        result: StoredResult,
        /// Schedules to try on each smaller case [default: 20 for a flaky result, else 1]
        #[arg(long, value_name = "N")]
        repeat: Option<NonZero<u32>>,
    },
    /// Write the triangles of a generator, a mesh file or a case as OBJ
    Scene(crate::scene::SceneArguments),
    /// List this host's GPUs, and probe those that are free
    #[command(
        after_help = "The exit code is 3 if a device is sick, or one that [devices] expects is missing."
    )]
    Devices(crate::devices::Arguments),
    /// Print the jobs into which a CI system can divide a run
    Plan(crate::fleet::PlanArguments),
    /// Join the runs that shared a plan, and check that they cover it exactly
    #[command(after_help = "The exit code is that of a run. A gap in the plan gives 3, \
                        and runs that do not belong together 2.")]
    Merge {
        /// Where the merged run goes
        #[arg(long, value_name = "DIR")]
        out: PathBuf,
        /// For runs that are not shards: the matrix, if it has moved [default: the one that they used]
        #[arg(long, visible_alias = "bundle", value_name = "FILE")]
        matrix: Option<PathBuf>,
        /// The runs' folders
        #[arg(required = true, value_name = "RUN")]
        runs: Vec<PathBuf>,
    },
    /// Decide whether a run may ship
    #[command(after_help = "The exit code is 0 if it may, and 1 if not.")]
    Gate(gate::Arguments),
    /// Show what changed between two runs, or two library versions or toolchains
    #[command(after_help = "The exit code is 1 on a regression, and 3 if not all could be compared.")]
    Compare(compare::Arguments),
    /// Find the commit or version of a library with which one cell began to fail, or was fixed
    #[command(after_help = "The exit code is 0 if it was found, 1 if an end is not as claimed, \
                        and 3 if revisions that cannot be tested hide it.")]
    Bisect(bisect::Arguments),
    /// Show when each cell first failed, its flake rate and its trend
    History(history::Arguments),
    #[command(flatten)]
    Install(crate::install::Command),
    #[command(name = WORKER_COMMAND, hide = true)]
    Worker,
}
