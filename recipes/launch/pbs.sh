#!/usr/bin/env bash
# Runs a jdococr command on every node of a PBS job. From the folder to work in, with jdococr on PATH:
#
#   qsub -V -r y -l select=2:ngpus=8 -l walltime=24:00:00 -- /path/to/pbs.sh experiment table=main benchmark.path=vjroda
#
# If the time runs out, submit the same line again.
set -euo pipefail

program=$(PATH=${PBS_O_PATH:-$PATH} command -v jdococr)
# The node file has a line for each slot, and pbsdsh counts those from 0. We want each host's first.
mapfile -t slots < <(awk '!seen[$0]++ {print NR - 1}' "$PBS_NODEFILE")
meeting=("JDOCOCR_NODES=${#slots[@]}" "MASTER_ADDR=$(head -n 1 "$PBS_NODEFILE")")
meeting+=("MASTER_PORT=${MASTER_PORT:-$((20000 + ${PBS_JOBID%%[!0-9]*} % 12000))}")

# PBS signals every process of the job. This one has to outlast the checkpoint that the others then write.
trap '' TERM
tasks=()
for node in "${!slots[@]}"; do
    pbsdsh -n "${slots[node]}" -- /usr/bin/env --default-signal -C "$PBS_O_WORKDIR" \
        "${meeting[@]}" "JDOCOCR_NODE=$node" "$program" "$@" &
    tasks+=($!)
done
status=0
for task in "${tasks[@]}"; do
    wait "$task" || status=$?
done
exit "$status"
