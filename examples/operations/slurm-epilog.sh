#!/usr/bin/env bash
# Checks this node once its last job has ended, and drains it if the check fails. In slurm.conf:
#   Epilog=/etc/slurm/slurm-epilog.sh
# It exits with 0 whatever it finds, since Slurm would otherwise drain the node with a reason that says nothing.
set -u

# Slurm gives an epilog no search path.
export PATH=${XFERLAB_PATH:-/usr/local/bin:/usr/bin:/bin}
results=${XFERLAB_RESULTS:-/var/lib/xferlab}                   # share it, for 'xferlab report --fleet'
metrics=${XFERLAB_METRICS:-/var/lib/prometheus/node-exporter} # the folder of node_exporter's textfile collector
node=$SLURMD_NODENAME

# Every node of a cluster has the same epilog, and one without GPUs has nothing to check.
sinfo --noheader --nodes="$node" --format=%G | grep -q gpu || exit 0

# Jobs that end together must not check the same links at once.
exec 9>>"${XFERLAB_LOCK:-/run/xferlab-epilog.lock}" && flock --nonblock 9 || exit 0

# Another job's traffic would pass for a slow link.
jobs=$(squeue --noheader --nodelist="$node" --states=RUNNING,SUSPENDED,CONFIGURING --format=%A) || exit 0
grep -qvx -e "${SLURM_JOB_ID:-}" -e '' <<<"$jobs" && exit 0

# These show only the GPUs of the job that has ended.
unset CUDA_VISIBLE_DEVICES ROCR_VISIBLE_DEVICES HIP_VISIBLE_DEVICES GPU_DEVICE_ORDINAL
# Or xferlab would take itself for one process of that job.
unset "${!SLURM_@}"

outputs=()
[[ -d $results && -w $results ]] && outputs+=(--output "$results/$node.json")
[[ -d $metrics && -w $metrics ]] && outputs+=(--output "$metrics/xferlab.prom")
line=$(xferlab run healthcheck --deadline 3min --format drain "${outputs[@]}")
code=$?

if [[ -n $line ]]; then
  scontrol update NodeName="$node" State=DRAIN Reason="xferlab: ${line#*$'\t'}"
elif ((code != 0)); then
  # With no line there is no verdict on the node. A mistake in this script must not drain a cluster.
  echo "xferlab gave no verdict on $node, and exited with $code" >&2
fi
exit 0
