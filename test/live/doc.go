// Package live runs kfctl against Kubeflow's real programs on a real node. Run it with "make live".
package live
