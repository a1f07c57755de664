# Two jobs for a driver's repository, which has spvfuzz-diff as a submodule. Its own script
# `ci/build-driver SOURCE DIR` builds the driver, and leaves the manifest at DIR/icd.json.
name: spvfuzz-diff
on:
  pull_request:
  schedule:
    - cron: "0 2 * * *"
jobs:
  # Fails only for a test that passes without the change.
  pre-merge:
    if: github.event_name == 'pull_request'
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v4
        with:
          submodules: true
          fetch-depth: 2
      - run: spvfuzz-diff/scripts/install-deps && cargo install --locked --path spvfuzz-diff
      - run: git worktree add base HEAD^1 && ci/build-driver base old && ci/build-driver . new
      - run: spvfuzz-diff --device new/icd.json --baseline old/icd.json --time 5m --out results
      - uses: actions/upload-artifact@v4
        if: always()
        with:
          name: results
          path: results

  # Fails for each bug that nobody has accepted. The store is the branch `bug-store`, which you start
  # with an empty commit. To accept a bug, run `spvfuzz-diff bugs accept` there and push.
  nightly:
    if: github.event_name == 'schedule'
    runs-on: ubuntu-latest
    permissions:
      contents: write
    steps:
      - uses: actions/checkout@v4
        with:
          submodules: true
      - uses: actions/checkout@v4
        with:
          ref: bug-store
          path: bug-store
      - run: spvfuzz-diff/scripts/install-deps && cargo install --locked --path spvfuzz-diff
      - run: ci/build-driver . new
      - run: spvfuzz-diff --device new/icd.json --store bug-store --time 1h --out results
      - if: always()
        working-directory: bug-store
        run: |
          git add --all
          git -c user.name=CI -c user.email= commit --allow-empty --message "Update the bugs"
          git pull --rebase && git push
      - uses: actions/upload-artifact@v4
        if: always()
        with:
          name: results
          path: results
