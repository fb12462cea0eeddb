package inventory

import (
	"bytes"
	"compress/gzip"
	"os"
	"testing"

	"github.com/kfctl/kfctl/internal/object"
)

func pack(text []byte) []byte {
	var packed bytes.Buffer
	zipper := gzip.NewWriter(&packed)
	_, _ = zipper.Write(text)
	_ = zipper.Close()
	return packed.Bytes()
}

// Clusters hold inventories like testdata/v1.json. Every later release must open it whole.
func TestFormatOneOpens(t *testing.T) {
	text, err := os.ReadFile("testdata/v1.json")
	if err != nil {
		t.Fatal(err)
	}
	inv, err := Decode(pack(text))
	if err != nil {
		t.Fatal(err)
	}
	claim := inv.Entries[object.NewID(object.Claim, "ml", "data-db-0")]
	if inv.Release != "26.03" || inv.UpgradingFrom != "v1.11.0" || !claim.Derived || claim.Kept == "" || !inv.Installed() {
		t.Errorf("got %+v", inv)
	}
	packed, err := inv.Encode()
	if err != nil {
		t.Fatal(err)
	}
	if again, err := Decode(packed); err != nil || !again.Equal(inv) {
		t.Errorf("it is written back as %+v, %v", again, err)
	}
}

func FuzzDecode(f *testing.F) {
	for _, seed := range []string{``, `null`, `{"version":1}`, `{"version":3,"objects":7}`, `{"version":1,"objects":[null]}`, `{"version":1,"objects":[{"kind":"K","name":"n"}]}`} {
		f.Add([]byte(seed))
	}
	f.Fuzz(func(t *testing.T, text []byte) {
		for _, packed := range [][]byte{text, pack(text)} {
			inv, err := Decode(packed)
			if err != nil {
				continue
			}
			encoded, _ := inv.Encode()
			if again, err := Decode(encoded); err != nil || !again.Equal(inv) {
				t.Errorf("%+v came back as %+v, %v", inv, again, err)
			}
		}
	})
}
