#!/usr/bin/env bash
# Runs a campaign as a Slurm job array, and merges the shards when all have ended.
# OUT has to be on a file system that every node sees. A task that Slurm requeues resumes its shard.
#
# Usage: slurm.sh SHARDS OUT [CAMPAIGN OPTION...]
#    as in: slurm.sh 16 results corpus/ --device 0 --seed "$(date +%s)" --time 8h
# CPUS is the number of cores for each shard, STORE the folder of a --store, and KNOWN a known list. Other options
# for sbatch go in its own variables, such as SBATCH_PARTITION and SBATCH_GRES.
set -euo pipefail

case ${1:-} in
--shard-task)
    shards=$2 out=$3
    shift 3
    exec spvfuzz-diff "$@" --shard "$SLURM_ARRAY_TASK_ID/$shards" --out "$out/shard-$SLURM_ARRAY_TASK_ID" \
        --jobs "$SLURM_CPUS_PER_TASK" --resume ${STORE:+--store "$STORE"}
    ;;
--merge-task)
    exec spvfuzz-diff merge "$2"/shard-* --out "$2/merged" --strict --junit "$2/junit.xml" \
        ${STORE:+--store "$STORE"} ${KNOWN:+--known "$KNOWN"}
    ;;
esac

shards=${1:?usage: slurm.sh SHARDS OUT [CAMPAIGN OPTION...]}
out=${2:?usage: slurm.sh SHARDS OUT [CAMPAIGN OPTION...]}
shift 2
mkdir -p "$out/logs"
array=$(sbatch --parsable --job-name spvfuzz --array "1-$shards" --cpus-per-task "${CPUS:-1}" \
    --requeue --open-mode append --output "$out/logs/shard-%a.log" "$0" --shard-task "$shards" "$out" "$@")
# A shard exits with 1 or 2 if it has a finding or is unfinished, so the merge waits for any ending.
sbatch --job-name spvfuzz-merge --dependency "afterany:${array%%;*}" --output "$out/logs/merge.log" "$0" --merge-task "$out"
