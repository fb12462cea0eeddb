package upgrade

import "slices"

// KServe 0.16 renamed its modes. A controller that finds the other name in a model's status takes a raw model for
// one of Knative's, and its webhook refuses changes to the model (kserve/kserve#5427).
const renamedIn = "v0.16.0"

var renamedModes = map[string]string{"RawDeployment": "Standard", "Serverless": "Knative"}

// ModeAnnotation holds the mode that a model's author chose. KServe refuses changes while it differs from the status.
const ModeAnnotation = "serving.kserve.io/deploymentMode"

// RenamedMode returns the name by which a version of KServe knows a mode, or "" if that is the name given.
func RenamedMode(mode, kserveVersion string) string {
	running := version(kserveVersion)
	if running == nil {
		return ""
	}
	if slices.Compare(running[:3], version(renamedIn)[:3]) >= 0 {
		return renamedModes[mode]
	}
	for old, current := range renamedModes {
		if mode == current {
			return old
		}
	}
	return ""
}
