# The fleet's GPUs, and the emulator for the other targets. The baseline is the last night that passed the gate.
name: nightly

on:
  schedule:
    - cron: "17 1 * * *"
  workflow_dispatch:

# Each night hands its history on to the next.
concurrency: nightly

jobs:
  matrix:
    uses: ./.github/workflows/matrix.yml
    permissions:
      actions: write
      contents: read
    with:
      plan: --gpu gfx90a,gfx942 --shards 2
      baseline-branch: ${{ github.ref_name }}
