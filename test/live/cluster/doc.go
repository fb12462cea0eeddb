// Package cluster builds a one-node cluster on which Kubeflow's unmodified manifests run: with real programs where
// they can be had, and with stubs for the rest. "make live-tools" builds the programs.
package cluster
