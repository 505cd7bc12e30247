#!/usr/bin/env bash
# with_slurm.sh STATE COMMAND...
# Runs COMMAND beside a real one-node Slurm that keeps its files in the folder STATE, then stops
# it. Both live in private network and mount namespaces with only loopback, so this needs root,
# leaves the host's Slurm settings alone, and gives jobs no network, as on many clusters.
set -euo pipefail

if [[ -z "${IN_SLURM_NAMESPACE:-}" ]]; then
    IN_SLURM_NAMESPACE=1 exec unshare --net --mount bash "$0" "$@"
fi

state=$(realpath "$1")
shift
host=$(hostname -s)
mkdir -p "$state"/{etc,munge,state,spool}
ip link set lo up
ip address add 127.0.0.2/8 dev lo # With only 127.0.0.1, getaddrinfo finds no IPv4.

cat >"$state/etc/slurm.conf" <<END
ClusterName=test
SlurmctldHost=$host(127.0.0.1)
SlurmUser=root
AuthType=auth/munge
AuthInfo=socket=$state/munge/socket
CommunicationParameters=NoInAddrAny,NoCtldInAddrAny
StateSaveLocation=$state/state
SlurmdSpoolDir=$state/spool
SlurmctldPidFile=$state/slurmctld.pid
SlurmdPidFile=$state/slurmd.pid
SlurmctldLogFile=$state/slurmctld.log
SlurmdLogFile=$state/slurmd.log
JobCompType=jobcomp/filetxt
JobCompLoc=$state/completed.txt
ProctrackType=proctrack/linuxproc
TaskPlugin=task/none
MpiDefault=none
SelectType=select/cons_tres
SelectTypeParameters=CR_CPU_Memory
SlurmdParameters=config_overrides
NodeName=$host NodeAddr=127.0.0.1 CPUs=2 RealMemory=8000
PartitionName=main Nodes=ALL Default=YES State=UP
END
mount --bind "$state/etc" /etc/slurm # A job's inner srun does not inherit SLURM_CONF.

daemons=()
trap 'kill "${daemons[@]}" 2>/dev/null; wait' EXIT

await() {
    for _ in {1..150}; do
        if "$@" 2>/dev/null; then return; fi
        sleep 0.2
    done
    echo "Slurm did not start: see the logs in $state" >&2
    exit 1
}
node_is_idle() { [[ $(sinfo --noheader --format %t) == idle ]]; }

mungekey --create --keyfile "$state/munge/key"
munged --foreground --force --socket "$state/munge/socket" --key-file "$state/munge/key" \
    --pid-file "$state/munge/pid" --seed-file "$state/munge/seed" &>"$state/munge/log" &
daemons+=($!)
await test -S "$state/munge/socket"
slurmctld -D &>/dev/null &
daemons+=($!)
slurmd -D &>/dev/null &
daemons+=($!)
await node_is_idle

"$@"
