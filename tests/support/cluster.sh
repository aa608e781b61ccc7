#!/bin/bash
# Two-node real SLURM (Debian 12, 22.05) in a private network namespace that has only lo. Needs root.
#   apt-get install -y --no-install-recommends slurmctld slurmd slurm-client munge iproute2
# usage: cluster.sh up | cluster.sh run CMD... | cluster.sh down      (state in $SLURM_TEST_DIR)
set -euo pipefail
D=${SLURM_TEST_DIR:-${TMPDIR:-/tmp}/slurm-test-cluster}
export SLURM_CONF=$D/slurm.conf
inside() { nsenter -t "$(cat "$D/holder.pid")" -n -m --wdns="$PWD" "$@"; }
start() { local n=$1; shift
  setsid nsenter -t "$(cat "$D/holder.pid")" -n -m --wdns="$PWD" "$@" </dev/null >"$D/$n.log" 2>&1 &
  echo $! >>"$D/pids"; }
await() { for _ in $(seq 300); do "$@" >/dev/null 2>&1 && return; sleep .1; done
  echo "timed out: $* (logs in $D)" >&2; exit 1; }
listening() { inside ss -Hltn "sport = :$1" | grep -q .; }
idle() { [ "$(inside sinfo -hN -t idle -o %t | grep -cx idle)" = 2 ]; }
drained() { [ -z "$(inside squeue -h)" ]; }
case ${1:-up} in
up)
  [ ! -e "$D" ] || { echo "$D exists: run down first" >&2; exit 1; }
  mkdir -p "$D"/{state,n1,n2}; chmod 755 "$D"
  # private bind mount on /etc/slurm: the jobstep plugin strips SLURM_CONF before it calls srun
  # 127.0.0.2: SLURM resolves with AI_ADDRCONFIG, which fails when 127.0.0.1 is the only IPv4 address
  setsid unshare --net --mount sh -ec 'mount --bind "$0" /etc/slurm; ip link set lo up; ip addr add 127.0.0.2/8 dev lo; touch "$0/ns"; exec sleep infinity' "$D" </dev/null >/dev/null 2>&1 &
  echo $! | tee "$D/holder.pid" >"$D/pids"; await test -e "$D/ns"
  mungekey -c -k "$D/munge.key"
  start munged munged -F -f --key-file="$D/munge.key" --socket="$D/munge.sock" --pid-file="$D/munge.pid" --seed-file="$D/munge.seed"
  await test -S "$D/munge.sock"
  cat >"$SLURM_CONF" <<CONF
ClusterName=test
SlurmctldHost=$(hostname -s)(127.0.0.1)
SlurmctldPort=16817
SlurmUser=root
AuthInfo=socket=$D/munge.sock
CommunicationParameters=NoCtldInAddrAny,NoInAddrAny
StateSaveLocation=$D/state
SlurmctldPidFile=$D/ctld.pid
SlurmdSpoolDir=$D/%n
SlurmdPidFile=$D/%n.pid
ProctrackType=proctrack/linuxproc
TaskPlugin=task/none
MpiDefault=none
MailProg=/bin/true
SelectType=select/cons_tres
SelectTypeParameters=CR_Core_Memory
DefMemPerCPU=500
SlurmdParameters=config_overrides
SchedulerParameters=batch_sched_delay=0,sched_interval=1
JobAcctGatherType=jobacct_gather/linux
JobAcctGatherFrequency=task=1
JobAcctGatherParams=OverMemoryKill
ReturnToService=2
MinJobAge=600
KillWait=2
NodeName=n1 NodeHostname=$(hostname -s) NodeAddr=127.0.0.1 Port=17001 CPUs=2 RealMemory=4000
NodeName=n2 NodeHostname=$(hostname -s) NodeAddr=127.0.0.1 Port=17002 CPUs=2 RealMemory=4000
PartitionName=main Nodes=n1,n2 Default=YES MaxTime=INFINITE State=UP
CONF
  start slurmctld slurmctld -D -i; await listening 16817
  for n in n1 n2; do start "$n" slurmd -D -N "$n"; done
  await idle; inside sinfo -N ;;
run) shift; exec nsenter -t "$(cat "$D/holder.pid")" -n -m --wdns="$PWD" "$@" ;;
down)
  [ -e "$D/pids" ] || exit 0
  if listening 16817; then inside scancel -p main || true; (await drained) || true; fi
  # Without cgroups, a cancelled job's processes can outlive it.
  network=$(readlink "/proc/$(cat "$D/holder.pid")/ns/net")
  [ "$network" != "$(readlink /proc/self/ns/net)" ] || { echo "the cluster is gone: remove $D" >&2; exit 1; }
  for p in $(tac "$D/pids"); do kill "$p" 2>/dev/null || continue
    for _ in $(seq 100); do [ -e "/proc/$p/ns/net" ] || break; sleep .1; done; done
  for p in /proc/[0-9]*; do
    if [ "$(readlink "$p/ns/net")" = "$network" ]; then kill -9 "${p#/proc/}" 2>/dev/null || true; fi
  done
  rm -rf "$D" ;;
esac
