package simulation

import (
	"bufio"
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// proxyLag is how long kube-proxy takes to route a Service to a pod that has turned ready.
const proxyLag = time.Second

// serveServices plays the server behind every Service that the API server calls.
func (s *simulation) serveServices(life context.Context) error {
	socket, err := net.Listen("unix", s.Socket)
	if err != nil {
		return err
	}
	tunnels := &tunnelListener{Listener: socket, opened: make(chan net.Conn), closed: life.Done()}
	server := &http.Server{
		Handler:  http.HandlerFunc(s.answer),
		ErrorLog: slog.NewLogLogger(s.Log.Handler(), slog.LevelWarn),
	}
	s.tasks.Go(func() { _ = server.Serve(tls.NewListener(tunnels, &tls.Config{GetCertificate: s.certificateFor})) })
	s.tasks.Go(func() {
		for {
			conn, err := socket.Accept()
			if err != nil {
				return
			}
			go s.openTunnel(life, conn, tunnels)
		}
	})
	context.AfterFunc(life, func() { _ = server.Close() })
	return nil
}

// tunnelListener yields connections whose CONNECT request has been granted.
type tunnelListener struct {
	net.Listener
	opened chan net.Conn
	closed <-chan struct{}
}

func (l *tunnelListener) Accept() (net.Conn, error) {
	select {
	case conn := <-l.opened:
		return conn, nil
	case <-l.closed:
		return nil, net.ErrClosed
	}
}

func (s *simulation) openTunnel(life context.Context, conn net.Conn, tunnels *tunnelListener) {
	// The caller sends nothing more until it has the reply, so the reader holds no bytes back.
	request, err := http.ReadRequest(bufio.NewReader(conn))
	if err == nil {
		err = s.reach(s.serviceAt(request.URL.Hostname()))
	}
	if err != nil {
		_, _ = fmt.Fprintf(conn, "HTTP/1.1 503 %v\r\nContent-Length: 0\r\n\r\n", err)
		_ = conn.Close()
		return
	}
	_, _ = fmt.Fprint(conn, "HTTP/1.1 200 OK\r\n\r\n")
	select {
	case tunnels.opened <- conn:
	case <-life.Done():
		_ = conn.Close()
	}
}

// serviceAt finds a Service by cluster address, or by a name of the form NAME.NAMESPACE.svc.
func (s *simulation) serviceAt(host string) key {
	if parts := strings.Split(host, "."); len(parts) > 2 && parts[2] == "svc" {
		return key{Namespace: parts[1], Name: parts[0]}
	}
	for _, service := range s.services.all() {
		if service.Spec.ClusterIP == host {
			return keyOf(service)
		}
	}
	return key{}
}

// reach fails as a connection to a Service without endpoints would.
func (s *simulation) reach(service key) error {
	if service.Name == "" {
		return errors.New("connection refused: the sandbox runs no containers")
	}
	pods := s.backends(service)
	if len(pods) == 0 {
		return fmt.Errorf("connection refused: Service %s has no ready pod", service)
	}
	if !slices.ContainsFunc(pods, s.isRouted) {
		return fmt.Errorf("connection refused: Service %s is not routed to its pod yet", service)
	}
	return nil
}

func (s *simulation) isRouted(pod *corev1.Pod) bool {
	since, known := s.readySince.Load(pod.UID)
	return !known || time.Since(since.(time.Time)) >= proxyLag
}

// certificateFor presents the certificate that a Service's pod mounts, if a webhook trusts only that one.
func (s *simulation) certificateFor(hello *tls.ClientHelloInfo) (*tls.Certificate, error) {
	service := s.serviceAt(hello.ServerName)
	for _, bundle := range s.foreignBundles(service) {
		if cert := s.mountedCertificate(hello.Context(), service, bundle); cert != nil {
			return cert, nil
		}
	}
	pair, err := s.authority.Server(hello.ServerName)
	if err != nil {
		return nil, err
	}
	cert, err := pair.TLS()
	return &cert, err
}

func (s *simulation) mountedCertificate(ctx context.Context, service key, bundle []byte) *tls.Certificate {
	pod, roots := s.backend(service), x509.NewCertPool()
	if pod == nil || !roots.AppendCertsFromPEM(bundle) {
		return nil
	}
	for _, ref := range referencesOf(pod) {
		if !ref.secret {
			continue
		}
		secret, err := s.core.Secrets(pod.Namespace).Get(ctx, ref.name, metav1.GetOptions{})
		if err != nil {
			continue
		}
		cert, err := tls.X509KeyPair(secret.Data[corev1.TLSCertKey], secret.Data[corev1.TLSPrivateKeyKey])
		if err != nil {
			continue
		}
		if _, err := cert.Leaf.Verify(x509.VerifyOptions{Roots: roots}); err == nil {
			return &cert
		}
	}
	return nil
}
