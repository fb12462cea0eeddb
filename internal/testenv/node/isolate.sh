#!/bin/sh
# Usage: NODE_ADDRESS=IP isolate.sh WORK KUBELET HIERARCHIES COMMAND...
# Runs as PID 1 of new namespaces, already in cgroups of its own. Leaves only WORK writable.
set -eu
[ $$ = 1 ] || { echo "not in a new PID namespace" >&2; exit 1; }
work=$1 kubelet=$2 hierarchies=$3
shift 3

mount -n --make-rprivate /
mount -n -t proc proc /proc
mount -n --bind "$work" "$work"
# A boot hides /opt and /var/lib, where the program may live.
touch "$work/kubelet"
mount -n --bind "$kubelet" "$work/kubelet"
# With "bind", only this namespace's mount turns read-only, not the file system.
mount -n -o remount,bind,ro /
mount -n -t tmpfs tmpfs /run

# There is no default route, so nothing leads out.
unset http_proxy https_proxy HTTP_PROXY HTTPS_PROXY
ip link set lo up
ip address add "$NODE_ADDRESS/32" dev lo

# Mounted afresh, each hierarchy has our cgroup as its root, so kubepods lands inside it.
mount -n -t sysfs sysfs /sys
mount -n -t tmpfs tmpfs /sys/fs/cgroup
for hierarchy in $hierarchies; do
  folder=/sys/fs/cgroup/${hierarchy#name=}
  mkdir "$folder"
  case $hierarchy in name=*) hierarchy=none,$hierarchy ;; esac
  mount -n -t cgroup -o "$hierarchy" cgroup "$folder"
done
exec "$@"
