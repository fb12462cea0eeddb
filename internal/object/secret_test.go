package object

import (
	"encoding/json"
	"testing"
)

func TestFoldStringData(t *testing.T) {
	for _, c := range []struct{ name, kind, given, want string }{
		{"text wins", "Secret", `"data":{"a":"eA==","b":"eA=="},"stringData":{"a":"y"}`, `"data":{"a":"eQ==","b":"eA=="}`},
		{"null is empty", "Secret", `"stringData":{"a":null}`, `"data":{"a":""}`},
		{"a number stays", "Secret", `"stringData":{"a":1,"b":"x"}`, `"data":{"b":"eA=="},"stringData":{"a":1}`},
		{"malformed data stays", "Secret", `"data":"x","stringData":{"a":"y"}`, `"data":"x","stringData":{"a":"y"}`},
		{"another kind", "Vault", `"stringData":{"a":"y"}`, `"stringData":{"a":"y"}`},
	} {
		o := New("", nil)
		if err := json.Unmarshal([]byte(`{"kind":"`+c.kind+`",`+c.given+`}`), &o.Object); err != nil {
			t.Fatal(err)
		}
		o.FoldStringData()
		delete(o.Object, "kind")
		if got, _ := json.Marshal(o.Object); string(got) != "{"+c.want+"}" {
			t.Errorf("%s: got %s", c.name, got)
		}
	}
}
