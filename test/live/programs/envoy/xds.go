package main

import (
	"context"
	"maps"
	"slices"

	corev3 "github.com/envoyproxy/go-control-plane/envoy/config/core/v3"
	listenerv3 "github.com/envoyproxy/go-control-plane/envoy/config/listener/v3"
	routev3 "github.com/envoyproxy/go-control-plane/envoy/config/route/v3"
	managerv3 "github.com/envoyproxy/go-control-plane/envoy/extensions/filters/network/http_connection_manager/v3"
	tlsv3 "github.com/envoyproxy/go-control-plane/envoy/extensions/transport_sockets/tls/v3"
	discoveryv3 "github.com/envoyproxy/go-control-plane/envoy/service/discovery/v3"
	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials/insecure"
)

const (
	// agentSocket is where pilot-agent relays requests to istiod, with the pod's identity.
	agentSocket  = "unix:///etc/istio/proxy/XDS"
	listenerType = "type.googleapis.com/envoy.config.listener.v3.Listener"
	routesType   = "type.googleapis.com/envoy.config.route.v3.RouteConfiguration"
	secretType   = "type.googleapis.com/envoy.extensions.transport_sockets.tls.v3.Secret"
)

// snapshot is all that istiod has sent. It does not change once it is handed on.
type snapshot struct {
	chains  []chain
	routes  map[string]*routev3.RouteConfiguration
	secrets map[string]*tlsv3.Secret
}

// chain is a listener's filter chain for HTTP.
type chain struct {
	port        uint32
	serverNames []string
	// secret names the certificate, and is empty without TLS.
	secret  string
	manager *managerv3.HttpConnectionManager
}

// subscribe calls update after each answer from istiod, until it wants no more.
func subscribe(node *corev3.Node, update func(*snapshot) (more bool)) error {
	conn, err := grpc.NewClient(agentSocket, grpc.WithTransportCredentials(insecure.NewCredentials()))
	if err != nil {
		return err
	}
	defer conn.Close()
	stream, err := discoveryv3.NewAggregatedDiscoveryServiceClient(conn).StreamAggregatedResources(context.Background())
	if err != nil {
		return err
	}
	nonces, current := map[string]string{}, &snapshot{}
	// A request both acknowledges the last answer of its type and names what is wanted next.
	ask := func(typeURL string) error {
		names := current.wanted(typeURL)
		if typeURL != listenerType && len(names) == 0 {
			return nil
		}
		return stream.Send(&discoveryv3.DiscoveryRequest{
			Node: node, TypeUrl: typeURL, ResourceNames: names, ResponseNonce: nonces[typeURL],
		})
	}
	for next := []string{listenerType}; ; {
		for _, typeURL := range next {
			if err := ask(typeURL); err != nil {
				return err
			}
		}
		answer, err := stream.Recv()
		if err != nil {
			return err
		}
		current, err = current.with(answer)
		if err != nil {
			return err
		}
		more := update(current)
		if !more {
			return nil
		}
		nonces[answer.TypeUrl], next = answer.Nonce, []string{answer.TypeUrl}
		if answer.TypeUrl == listenerType {
			next = append(next, routesType, secretType)
		}
	}
}

func (s *snapshot) wanted(typeURL string) (names []string) {
	for _, c := range s.chains {
		name := map[string]string{routesType: c.manager.GetRds().GetRouteConfigName(), secretType: c.secret}[typeURL]
		if name != "" && !slices.Contains(names, name) {
			names = append(names, name)
		}
	}
	return names
}

func (s *snapshot) with(answer *discoveryv3.DiscoveryResponse) (*snapshot, error) {
	next := &snapshot{s.chains, map[string]*routev3.RouteConfiguration{}, map[string]*tlsv3.Secret{}}
	maps.Copy(next.routes, s.routes)
	maps.Copy(next.secrets, s.secrets)
	if answer.TypeUrl == listenerType {
		next.chains = nil
	}
	for _, packed := range answer.Resources {
		resource, err := packed.UnmarshalNew()
		if err != nil {
			return nil, err
		}
		switch r := resource.(type) {
		case *listenerv3.Listener:
			next.chains = append(next.chains, httpChains(r)...)
		case *routev3.RouteConfiguration:
			next.routes[r.Name] = r
		case *tlsv3.Secret:
			next.secrets[r.Name] = r
		}
	}
	return next, nil
}

func httpChains(listener *listenerv3.Listener) (chains []chain) {
	for _, filters := range listener.FilterChains {
		c := chain{
			port:        listener.GetAddress().GetSocketAddress().GetPortValue(),
			serverNames: filters.GetFilterChainMatch().GetServerNames(),
			manager:     &managerv3.HttpConnectionManager{},
		}
		var security tlsv3.DownstreamTlsContext
		if filters.GetTransportSocket().GetTypedConfig().UnmarshalTo(&security) == nil {
			for _, secret := range security.GetCommonTlsContext().GetTlsCertificateSdsSecretConfigs() {
				c.secret = secret.Name
			}
		}
		for _, filter := range filters.Filters {
			if filter.GetTypedConfig().UnmarshalTo(c.manager) == nil {
				chains = append(chains, c)
			}
		}
	}
	return chains
}
