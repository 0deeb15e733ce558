# Publishes a tag only if it passes the gate against the last release. GPUs and checked emulation run side by side.
name: release

on:
  push:
    tags: ["v*"]

jobs:
  matrix:
    uses: ./.github/workflows/matrix.yml
    permissions:
      actions: write
      contents: read
    with:
      plan: --gpu gfx90a,gfx942 --shards 2 --device both

  publish:
    needs: matrix
    runs-on: ubuntu-latest
    permissions:
      contents: write
    steps:
      - uses: actions/download-artifact@v4
        with:
          name: report
          path: report
      - name: Publish the release with its report
        env:
          GH_TOKEN: ${{ github.token }}
          GH_REPO: ${{ github.repository }}
        run: |
          tar -czf test-results.tar.gz report
          gh release create "$GITHUB_REF_NAME" --generate-notes report/index.html test-results.tar.gz
