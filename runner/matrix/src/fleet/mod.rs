//! Spreads a plan over machines: bundles, shards, merging and Slurm.

pub(crate) mod bundle;
mod share;

pub(crate) use share::Share;
