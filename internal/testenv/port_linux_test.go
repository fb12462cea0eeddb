package testenv

import (
	"net"
	"testing"
)

// Linux picks from about 7,000 ports at random, so among 500 that are not reserved some would be the same.
func TestAFreeAddressIsGivenOnceAndCanBeListenedOn(t *testing.T) {
	given := map[string]bool{}
	for range 500 {
		address := FreeAddress(t)
		if given[address] {
			t.Fatalf("%s is given twice", address)
		}
		given[address] = true
		listener, err := net.Listen("tcp", address)
		if err != nil {
			t.Fatal(err)
		}
		_ = listener.Close()
	}
}
