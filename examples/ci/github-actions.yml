# A campaign on lavapipe. The repository has spvfuzz-diff as a submodule, shaders in corpus/, and
# accepted findings in known.txt.
name: spvfuzz-diff
on: [push, pull_request]
jobs:
  fuzz:
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v4
        with:
          submodules: true
      - run: spvfuzz-diff/scripts/install-deps
      - run: cargo install --locked --path spvfuzz-diff
      - run: >
          spvfuzz-diff corpus --device llvmpipe --seed ${{ github.run_id }} --time 10m
          --strict --known known.txt --out results
      - uses: actions/upload-artifact@v4
        if: always()
        with:
          name: results
          path: results
