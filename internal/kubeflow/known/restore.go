package known

import "github.com/kfctl/kfctl/internal/object"

// PodSettings are patterns for the custom objects that shape or guard pods. They are restored before what starts pods.
var PodSettings = []object.ID{
	{Group: "kubeflow.org", Kind: "PodDefault", Name: "*"},
	{Group: "*.istio.io", Kind: "*", Name: "*"},
	{Group: "*", Kind: "*Runtime", Name: "*"},
	{Group: "argoproj.io", Kind: "*Template", Name: "*"},
}

// How jobs, experiments and workflows say that they have ended.
var (
	// EndConditions are types of condition, which are then True.
	EndConditions = []string{"Complete", "Completed", "Succeeded", "Failed"}
	// EndStates are the values, in any letter case, of a field in StateFields.
	EndStates = []string{"succeeded", "completed", "failed", "error"}
	// StateFields are those of pods and Argo's Workflows, and of Spark's applications.
	StateFields = [][]string{{"status", "phase"}, {"status", "applicationState", "state"}}
)
