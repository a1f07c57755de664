# Four shards on lavapipe, merged into one report. The repository has spvfuzz-diff as a submodule,
# shaders in corpus/, and accepted findings in known.txt.
default:
  image: rust:1-bookworm
  before_script:
    - spvfuzz-diff/scripts/install-deps
    - cargo install --locked --path spvfuzz-diff

variables:
  GIT_SUBMODULE_STRATEGY: normal

# The merge gives the verdict, since only it has the known list. It also reports unfinished shards.
fuzz:
  parallel: 4
  script:
    - spvfuzz-diff corpus --device llvmpipe --seed "$CI_PIPELINE_ID" --time 10m
        --shard "$CI_NODE_INDEX/$CI_NODE_TOTAL" --out "shard-$CI_NODE_INDEX" || [ $? -le 2 ]
  artifacts:
    paths: ["shard-*"]

report:
  needs: [fuzz]
  script:
    - spvfuzz-diff merge shard-* --out results --strict --known known.txt --junit junit.xml
  artifacts:
    when: always
    paths: [results]
    reports:
      junit: junit.xml
