package testenv

import (
	"net"
	"testing"
)

// FreeAddress returns an address on loopback for a server that is about to start.
// A closed connection keeps the port in TIME_WAIT for a minute, so that the kernel gives it to nobody else meanwhile.
// The server must listen with SO_REUSEADDR, as nearly all do.
func FreeAddress(t testing.TB) string {
	t.Helper()
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	defer listener.Close()
	client, err := net.Dial("tcp", listener.Addr().String())
	if err != nil {
		t.Fatal(err)
	}
	defer client.Close()
	server, err := listener.Accept()
	if err != nil {
		t.Fatal(err)
	}
	// TIME_WAIT falls to the end that closes first.
	defer server.Close()
	return listener.Addr().String()
}

// FreePort returns the port of a FreeAddress.
func FreePort(t testing.TB) string {
	t.Helper()
	_, port, _ := net.SplitHostPort(FreeAddress(t))
	return port
}
