//! Bundles, shards, merging, Slurm, and runs that are cut short.

mod bundles;
