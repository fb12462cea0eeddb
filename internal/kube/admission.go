package kube

import (
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
)

// IsDenial reports whether an admission webhook or policy has refused a request. Its author chooses the status code.
func IsDenial(err error) bool { return mentions(err, "denied the request", "denied request") }

// IsRefusal reports whether the server has judged an object and refused it.
// Missing rights, outages and conflicts say nothing about the object.
func IsRefusal(err error) bool {
	isAboutCaller := mentions(err, `forbidden: user "`)
	return IsMalformed(err) || IsDenial(err) || apierrors.IsForbidden(err) && !isAboutCaller && !IsPremature(err)
}

// IsPremature reports whether admission has refused an object only for something that may yet come or go.
func IsPremature(err error) bool {
	return apierrors.IsForbidden(err) && !IsDenial(err) && (apierrors.HasStatusCause(err, corev1.NamespaceTerminatingCause) ||
		mentions(err, "not found", "no priorityclass with name", "status unknown for quota", "is terminating"))
}

// IsOverQuota reports whether a ResourceQuota has no room for an object.
func IsOverQuota(err error) bool {
	return apierrors.IsForbidden(err) && mentions(err, "exceeded quota")
}

// IsAllocated reports whether another Service has the node port or the address that a Service asks for.
func IsAllocated(err error) bool {
	return apierrors.IsInvalid(err) && mentions(err, "already allocated")
}

// SaysImmutable reports whether a refusal speaks of something that cannot change. A denial may mean anything by that.
func SaysImmutable(err error) bool {
	return mentions(err, "immutable", "may not change", "cannot change", "not be changed", "updates to")
}

// mentions takes its phrases in lower case.
func mentions(err error, phrases ...string) bool {
	if err == nil {
		return false
	}
	text := strings.ToLower(err.Error())
	return slices.ContainsFunc(phrases, func(phrase string) bool { return strings.Contains(text, phrase) })
}
