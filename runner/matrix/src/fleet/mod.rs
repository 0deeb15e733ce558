//! Spreads a plan over machines: bundles, shards, merging and Slurm.
