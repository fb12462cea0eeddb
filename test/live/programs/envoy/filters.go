package main

import (
	"io"
	"net/http"
	"slices"
	"strings"

	authzv3 "github.com/envoyproxy/go-control-plane/envoy/extensions/filters/http/ext_authz/v3"
	jwtv3 "github.com/envoyproxy/go-control-plane/envoy/extensions/filters/http/jwt_authn/v3"
	rbacv3 "github.com/envoyproxy/go-control-plane/envoy/extensions/filters/http/rbac/v3"
	managerv3 "github.com/envoyproxy/go-control-plane/envoy/extensions/filters/network/http_connection_manager/v3"
	matcherv3 "github.com/envoyproxy/go-control-plane/envoy/type/matcher/v3"
)

// bystanders are the filters that have no say in who gets in.
var bystanders = []string{
	"istio.metadata_exchange", "istio.alpn", "istio.stats", "envoy.filters.http.grpc_stats",
	"envoy.filters.http.fault", "envoy.filters.http.cors", "envoy.filters.http.router",
}

// filter reports whether the request may go on. If not, it has been answered.
func (e *exchange) filter(filters []*managerv3.HttpFilter) bool {
	return all(filters, func(filter *managerv3.HttpFilter) bool {
		if slices.Contains(bystanders, filter.Name) {
			return true
		}
		config, _ := filter.GetTypedConfig().UnmarshalNew()
		switch c := config.(type) {
		case *rbacv3.RBAC:
			return e.authorize(c)
		case *authzv3.ExtAuthz:
			return e.askService(c)
		case *jwtv3.JwtAuthentication:
			return e.authenticate(c)
		}
		e.cannot(filter.Name)
		return e.reply(http.StatusNotImplemented, "")
	})
}

// askService is the filter ext_authz, through which oauth2-proxy sees each request.
func (e *exchange) askService(config *authzv3.ExtAuthz) bool {
	if config.FilterEnabledMetadata != nil && !e.matchMetadata(config.FilterEnabledMetadata) {
		return true
	}
	service := config.GetHttpService()
	address := "http://" + serviceOf(service.GetServerUri().GetCluster()) + service.GetPathPrefix() + e.r.RequestURI
	question, err := http.NewRequestWithContext(e.r.Context(), e.r.Method, address, nil)
	if err != nil {
		return e.reply(http.StatusBadRequest, "ext_authz_error")
	}
	question.Host = e.r.Host
	e.copyHeaders(question.Header, e.r.Header, config.AllowedHeaders, "Authorization")
	e.copyHeaders(question.Header, e.r.Header, service.GetAuthorizationRequest().GetAllowedHeaders())
	answer, err := http.DefaultTransport.RoundTrip(question)
	if err != nil {
		return config.FailureModeAllow || e.reply(http.StatusForbidden, "ext_authz_error")
	}
	defer answer.Body.Close()
	passed := service.GetAuthorizationResponse()
	if answer.StatusCode == http.StatusOK {
		e.copyHeaders(e.r.Header, answer.Header, passed.GetAllowedUpstreamHeaders())
		e.copyHeaders(e.w.Header(), answer.Header, passed.GetAllowedClientHeadersOnSuccess())
		return true
	}
	e.copyHeaders(e.w.Header(), answer.Header, passed.GetAllowedClientHeaders(), "Location", "Www-Authenticate")
	e.w.Header().Set(detailsHeader, "ext_authz_denied")
	e.w.WriteHeader(answer.StatusCode)
	_, _ = io.Copy(e.w, answer.Body)
	return false
}

func (e *exchange) copyHeaders(to, from http.Header, allowed *matcherv3.ListStringMatcher, always ...string) {
	for name, values := range from {
		matches := func(m *matcherv3.StringMatcher) bool { return e.matchString(m, strings.ToLower(name)) }
		if slices.Contains(always, name) || slices.ContainsFunc(allowed.GetPatterns(), matches) {
			to[name] = values
		}
	}
}
