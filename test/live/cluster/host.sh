#!/bin/sh
# Prepares the test's own network and mount namespaces for Services, and for all of Kubeflow on a small machine.
set -eu

# The bridge keeps one address, or it would take that of whichever pod came first.
ip link add cni0 address 02:00:00:00:00:01 type bridge
ip link set cni0 up
ip route add 10.96.0.0/16 dev cni0 src "$NODE_ADDRESS"
echo 1 >/proc/sys/net/ipv4/ip_forward
echo 1 >/proc/sys/net/bridge/bridge-nf-call-iptables

# kube-proxy must not be able to tune the kernel's connection tracking.
mount -n --bind /sys/module /sys/module
mount -n -o remount,bind,ro /sys/module

# Kubeflow requests more processors than it uses. kubelet counts those of each NUMA node, so it is shown eight nodes
# that all have the same ones.
nodes=/sys/devices/system/node
cp "$nodes/node0/meminfo" /run/meminfo
mount -n -t tmpfs tmpfs "$nodes"
for node in 0 1 2 3 4 5 6 7; do
  mkdir -p "$nodes/node$node/hugepages"
  cp /run/meminfo "$nodes/node$node/meminfo"
  echo 10 10 10 10 10 10 10 10 >"$nodes/node$node/distance"
  ln -s /sys/devices/system/cpu/cpu[0-9]* "$nodes/node$node"
done

# kubelet weighs its pods by that count, which would starve the control plane. This gives all else the same weight.
system=$(dirname /sys/fs/cgroup/*/cpu.shares)/system
mkdir "$system"
echo $((8 * 1024 * $(nproc --all))) >"$system/cpu.shares"
echo "$PPID" >"$system/cgroup.procs"
