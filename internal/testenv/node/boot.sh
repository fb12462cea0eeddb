#!/bin/sh
# Usage: boot.sh WORK BOOT_ID KUBELET_FLAG...
# One life of the node. Runs as PID 1 of new namespaces, so killing it is a power cut.
set -eu
[ $$ = 1 ] || { echo "not in a new PID namespace" >&2; exit 1; }
work=$1 boot_id=$2
shift 2

mount -n --make-rprivate /
mount -n -t proc proc /proc
mkdir -p "$work/disk/lib" "$work/disk/log"
mount -n --bind "$work/disk/lib" /var/lib
mount -n --bind "$work/disk/log" /var/log
mount -n -t tmpfs tmpfs /run
mount -n -t tmpfs tmpfs /opt
mount -n --bind /dev/null /dev/kmsg

# CNI plugins that run as pods install themselves in the usual folders.
mkdir -p /opt/cni /run/etc/upper/cni /run/etc/work
cp -r /usr/lib/cni /opt/cni/bin
mount -n -t overlay -o lowerdir=/etc,upperdir=/run/etc/upper,workdir=/run/etc/work overlay /etc
mount -n -t tmpfs tmpfs /etc/cni
mkdir /etc/cni/net.d
# containerd tries an image's own registry after ours, and must not even look its name up outside.
rm -f /etc/resolv.conf
echo "nameserver $NODE_ADDRESS" >/etc/resolv.conf

# kubelet must find the settings that it wants, and must not be able to set the kernel's.
for tree in vm kernel fs; do
  mount -n --bind "/proc/sys/$tree" "/proc/sys/$tree"
  mount -n -o remount,bind,ro "/proc/sys/$tree"
done
pretend() {
  echo "$2" >"/run/${1##*/}"
  mount -n --bind "/run/${1##*/}" "/proc/sys/$1"
}
pretend vm/overcommit_memory 1
pretend vm/panic_on_oom 0
pretend kernel/panic 10
pretend kernel/panic_on_oops 1
pretend kernel/keys/root_maxkeys 1000000
pretend kernel/keys/root_maxbytes 25000000
pretend kernel/random/boot_id "$boot_id"
mount -n --make-rshared /

cat >/etc/cni/net.d/10-pods.conflist <<END
{"cniVersion": "0.3.1", "name": "pods", "plugins": [{
  "type": "bridge", "bridge": "cni0", "isDefaultGateway": true, "hairpinMode": true,
  "ipam": {"type": "host-local", "subnet": "10.98.0.0/22"}}]}
END
cat >/run/containerd.toml <<END
version = 2
disabled_plugins = ["io.containerd.snapshotter.v1.aufs", "io.containerd.snapshotter.v1.zfs"]
[plugins."io.containerd.grpc.v1.cri"]
  sandbox_image = "$PAUSE_IMAGE"
  restrict_oom_score_adj = true
  disable_apparmor = true
  cni.bin_dir = "/opt/cni/bin"
  cni.conf_dir = "/etc/cni/net.d"
  registry.mirrors."*".endpoint = ["http://$REGISTRY"]
END
cat >/run/kubelet.yaml <<END
apiVersion: kubelet.config.k8s.io/v1beta1
kind: KubeletConfiguration
containerRuntimeEndpoint: unix:///run/containerd/containerd.sock
cgroupDriver: cgroupfs
protectKernelDefaults: true
oomScoreAdj: 0
failSwapOn: false
failCgroupV1: false
healthzPort: 0
makeIPTablesUtilChains: false
resolvConf: ""
volumePluginDir: /var/lib/volume-plugins
imageGCHighThresholdPercent: 100
evictionHard: {memory.available: 0%, nodefs.available: 0%, nodefs.inodesFree: 0%, imagefs.available: 0%}
$KUBELET_SETTINGS
END

containerd --config /run/containerd.toml &
if [ ! -e /var/lib/images-imported ]; then
  until [ -S /run/containerd/containerd.sock ]; do sleep 0.1; done
  for tarball in "$work"/*.tar; do ctr -n k8s.io images import "$tarball"; done
  touch /var/lib/images-imported
fi
# Like systemd, start kubelet again if it exits, as it does when containerd is not up yet.
while :; do
  "$work/kubelet" --config /run/kubelet.yaml --kubeconfig "$work/kubelet.kubeconfig" "$@" &
  until [ -e "$work/restart-kubelet" ] || ! kill -0 $!; do sleep 0.2; done
  kill -KILL $! || true
  wait $! || true
  rm -f "$work/restart-kubelet"
done
