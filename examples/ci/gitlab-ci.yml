# Two jobs for a driver's repository, which has spvfuzz-diff as a submodule. Its own script
# `ci/build-driver SOURCE DIR` builds the driver, and leaves the manifest at DIR/icd.json.
default:
  image: rust:1-bookworm
  before_script:
    - spvfuzz-diff/scripts/install-deps
    - cargo install --locked --path spvfuzz-diff
  artifacts:
    when: always
    paths: [results]
    reports:
      junit: junit.xml

variables:
  GIT_SUBMODULE_STRATEGY: normal

# Fails only for a test that passes without the change.
pre-merge:
  rules:
    - if: $CI_PIPELINE_SOURCE == "merge_request_event"
  script:
    - git fetch origin "$CI_MERGE_REQUEST_DIFF_BASE_SHA" && git worktree add base FETCH_HEAD
    - ci/build-driver base old && ci/build-driver . new
    - spvfuzz-diff --device new/icd.json --baseline old/icd.json --time 5m --out results --junit junit.xml

# Fails for each bug that nobody has accepted. The store is kept in the cache. To accept bugs, start
# the schedule with their ids in the variable ACCEPT.
nightly:
  rules:
    - if: $CI_PIPELINE_SOURCE == "schedule"
  timeout: 2h
  cache:
    key: bug-store
    paths: [bug-store]
    when: always
  script:
    - ci/build-driver . new
    - if [ -n "$ACCEPT" ]; then spvfuzz-diff bugs accept --store bug-store $ACCEPT; fi
    - spvfuzz-diff --device new/icd.json --store bug-store --time 1h --out results --junit junit.xml
