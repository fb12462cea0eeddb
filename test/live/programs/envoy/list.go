package main

import (
	"encoding/json"
	"net/http"

	corev3 "github.com/envoyproxy/go-control-plane/envoy/config/core/v3"
)

type listedRoute struct {
	Port    uint32
	TLS     bool
	Domains []string
	// Path is a prefix, a whole path or a regular expression.
	Path    string
	Cluster string
}

// listRoutes tells a test each route that istiod has for this proxy now.
func listRoutes(node *corev3.Node) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) {
		err := subscribe(node, func(s *snapshot) (more bool) {
			if len(s.routes) < len(s.wanted(routesType)) {
				return true
			}
			_ = json.NewEncoder(w).Encode(s.list())
			return false
		})
		if err != nil {
			http.Error(w, err.Error(), http.StatusBadGateway)
		}
	}
}

func (s *snapshot) list() (routes []listedRoute) {
	for _, c := range s.chains {
		for _, host := range s.routes[c.manager.GetRds().GetRouteConfigName()].GetVirtualHosts() {
			for _, r := range host.Routes {
				m := r.GetMatch()
				path := m.GetPrefix() + m.GetPath() + m.GetPathSeparatedPrefix() + m.GetSafeRegex().GetRegex()
				routes = append(routes, listedRoute{c.port, c.secret != "", host.Domains, path, r.GetRoute().GetCluster()})
			}
		}
	}
	return routes
}
