// Package node runs a real kubelet and containerd for a test. They run in namespaces and cgroups of the test's own,
// over a read-only root and with no route out, so the host stays as it was.
package node
