package upgrade

import "slices"

// KServe 0.16 renamed the mode of models that run without Knative. Until 0.19, a controller that finds the other
// name in a model's status takes the model for one of Knative's (kserve/kserve#5427).
const (
	oldRawMode, newRawMode = "RawDeployment", "Standard"
	renamedIn              = "v0.16.0"
)

// ModeAnnotation holds the mode that a model's author chose. KServe refuses changes while it differs from the status.
const ModeAnnotation = "serving.kserve.io/deploymentMode"

// RenamedMode returns the name by which a version of KServe knows a mode, or "" if that is the name given.
func RenamedMode(mode, kserveVersion string) string {
	running := version(kserveVersion)
	if running == nil {
		return ""
	}
	knowsNewName := slices.Compare(running[:3], version(renamedIn)[:3]) >= 0
	switch {
	case knowsNewName && mode == oldRawMode:
		return newRawMode
	case !knowsNewName && mode == newRawMode:
		return oldRawMode
	}
	return ""
}
