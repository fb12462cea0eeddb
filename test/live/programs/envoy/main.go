// Command envoy stands in for Envoy, under Istio's real pilot-agent. As a sidecar it passes connections through.
// As a gateway it obeys the listeners, filters and routes that istiod sends, and answers 501 to what it cannot obey.
package main

import (
	"encoding/json"
	"fmt"
	"log"
	"net/http"
	"net/http/httputil"
	"net/url"
	"os"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	corev3 "github.com/envoyproxy/go-control-plane/envoy/config/core/v3"
	"google.golang.org/protobuf/encoding/protojson"
)

// These ports are Istio's.
const (
	adminAddress  = "127.0.0.1:15000"
	agentAddress  = "127.0.0.1:15020"
	healthAddress = ":15021"
	statsAddress  = ":15090"
)

func main() {
	node, err := readNode(os.Args[slices.Index(os.Args, "-c")+1])
	if err != nil {
		log.Fatal(err)
	}
	var configured atomic.Bool
	go serve(adminAddress, admin(&configured))
	go serve(healthAddress, httputil.NewSingleHostReverseProxy(&url.URL{Scheme: "http", Host: agentAddress}))
	go serve(statsAddress, listRoutes(node))

	// A sidecar turns ready once istiod has answered, as Envoy does, and has no use for later answers.
	update := func(*snapshot) (more bool) {
		passThrough()
		configured.Store(true)
		return false
	}
	if strings.HasPrefix(node.GetId(), "router~") {
		g := &gateway{listening: map[uint32]bool{}}
		update = func(s *snapshot) (more bool) {
			g.update(s)
			configured.Store(true)
			return true
		}
	}
	for err := subscribe(node, update); err != nil; err = subscribe(node, update) {
		log.Print(err)
		time.Sleep(500 * time.Millisecond)
	}
	select {}
}

// readNode takes this proxy's identity from the bootstrap file that pilot-agent wrote.
func readNode(path string) (*corev3.Node, error) {
	data, err := os.ReadFile(path)
	if err != nil {
		return nil, err
	}
	var bootstrap struct{ Node json.RawMessage }
	if err := json.Unmarshal(data, &bootstrap); err != nil {
		return nil, err
	}
	node := &corev3.Node{}
	return node, protojson.Unmarshal(bootstrap.Node, node)
}

// admin reports the counters from which pilot-agent tells readiness.
func admin(configured *atomic.Bool) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) {
		if configured.Load() {
			fmt.Fprint(w, "cluster_manager.cds.update_success: 1\nlistener_manager.lds.update_success: 1\n"+
				"listener_manager.workers_started: 1\nserver.state: 0\n")
		}
	}
}

func serve(address string, handler http.Handler) { log.Fatal(http.ListenAndServe(address, handler)) }
