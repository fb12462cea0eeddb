package main

import (
	"maps"
	"net/http"
	"slices"

	policyv3 "github.com/envoyproxy/go-control-plane/envoy/config/rbac/v3"
	rbacv3 "github.com/envoyproxy/go-control-plane/envoy/extensions/filters/http/rbac/v3"
)

const rbacFilter = "envoy.filters.http.rbac"

// authorize is the filter rbac. Istio turns a CUSTOM policy into shadow rules, whose match switches ext_authz on.
func (e *exchange) authorize(config *rbacv3.RBAC) bool {
	if shadow := e.firstPolicy(config.ShadowRules); shadow != "" {
		e.metadata[rbacFilter] = map[string]any{config.ShadowRulesStatPrefix + "shadow_effective_policy_id": shadow}
	}
	if config.Rules == nil || config.Rules.Action == policyv3.RBAC_LOG {
		return true
	}
	policy := e.firstPolicy(config.Rules)
	if (policy != "") == (config.Rules.Action == policyv3.RBAC_ALLOW) {
		return true
	}
	return e.reply(http.StatusForbidden, "rbac_access_denied_matched_policy["+policy+"]")
}

func (e *exchange) firstPolicy(rules *policyv3.RBAC) string {
	for _, name := range slices.Sorted(maps.Keys(rules.GetPolicies())) {
		policy := rules.Policies[name]
		if slices.ContainsFunc(policy.Permissions, e.permits) && slices.ContainsFunc(policy.Principals, e.identifies) {
			return name
		}
	}
	return ""
}

func (e *exchange) permits(permission *policyv3.Permission) bool {
	switch p := permission.Rule.(type) {
	case *policyv3.Permission_Any:
		return true
	case *policyv3.Permission_AndRules:
		return all(p.AndRules.Rules, e.permits)
	case *policyv3.Permission_OrRules:
		return slices.ContainsFunc(p.OrRules.Rules, e.permits)
	case *policyv3.Permission_NotRule:
		return !e.permits(p.NotRule)
	case *policyv3.Permission_Header:
		return e.matchHeader(p.Header)
	case *policyv3.Permission_UrlPath:
		return e.matchString(p.UrlPath.GetPath(), e.r.URL.Path)
	case *policyv3.Permission_DestinationPort:
		return p.DestinationPort == e.port
	}
	return e.cannot(permission)
}

func (e *exchange) identifies(principal *policyv3.Principal) bool {
	switch p := principal.Identifier.(type) {
	case *policyv3.Principal_Any:
		return true
	case *policyv3.Principal_AndIds:
		return all(p.AndIds.Ids, e.identifies)
	case *policyv3.Principal_OrIds:
		return slices.ContainsFunc(p.OrIds.Ids, e.identifies)
	case *policyv3.Principal_NotId:
		return !e.identifies(p.NotId)
	case *policyv3.Principal_Header:
		return e.matchHeader(p.Header)
	case *policyv3.Principal_Metadata:
		return e.matchMetadata(p.Metadata)
	case *policyv3.Principal_Authenticated_, *policyv3.Principal_FilterState:
		// Both ask for a client's certificate, which no caller has here.
		return false
	}
	return e.cannot(principal)
}
