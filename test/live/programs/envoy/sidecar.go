package main

import (
	"encoding/binary"
	"io"
	"log"
	"net"
	"net/netip"

	"golang.org/x/sys/unix"
)

// passThrough takes the connections that Istio's iptables rules redirect, and sends them where they were going.
func passThrough() {
	go relayAll(15001, &net.Dialer{})
	// The rules let connections from this address reach the pod's own ports.
	go relayAll(15006, &net.Dialer{LocalAddr: &net.TCPAddr{IP: net.IPv4(127, 0, 0, 6)}})
}

func relayAll(port int, dialer *net.Dialer) {
	listener, err := net.ListenTCP("tcp4", &net.TCPAddr{Port: port})
	for err == nil {
		var client *net.TCPConn
		client, err = listener.AcceptTCP()
		if err == nil {
			go relay(client, dialer)
		}
	}
	log.Fatal(err)
}

func relay(client *net.TCPConn, dialer *net.Dialer) {
	defer client.Close()
	destination, err := originalDestination(client)
	// A connection that was not redirected would come back here for ever.
	if err != nil || destination.String() == client.LocalAddr().String() {
		return
	}
	server, err := dialer.Dial("tcp", destination.String())
	if err != nil {
		return
	}
	defer server.Close()
	go func() {
		_, _ = io.Copy(server, client)
		_ = server.(*net.TCPConn).CloseWrite()
	}()
	_, _ = io.Copy(client, server)
}

func originalDestination(conn *net.TCPConn) (netip.AddrPort, error) {
	raw, err := conn.SyscallConn()
	if err != nil {
		return netip.AddrPort{}, err
	}
	// The kernel returns a sockaddr_in, for which there is no getter. This one has room for it.
	var option *unix.IPv6Mreq
	read := func(fd uintptr) { option, err = unix.GetsockoptIPv6Mreq(int(fd), unix.SOL_IP, unix.SO_ORIGINAL_DST) }
	if err := raw.Control(read); err != nil {
		return netip.AddrPort{}, err
	}
	if err != nil {
		return netip.AddrPort{}, err
	}
	address := option.Multiaddr
	return netip.AddrPortFrom(netip.AddrFrom4([4]byte(address[4:8])), binary.BigEndian.Uint16(address[2:4])), nil
}
