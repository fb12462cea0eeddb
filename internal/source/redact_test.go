package source

import "testing"

func TestRedact(t *testing.T) {
	for text, want := range map[string]string{
		"https://host/a.yaml?ref=v1&anything=abc": "https://host/a.yaml?ref=v1&anything=***",
		"https://host/a.yaml?YWJj==":              "https://host/a.yaml?***",
		"https://abc@host/a":                      "https://***@host/a",
		"git::ssh://git@host/a.git?ref=v1":        "git::ssh://git@host/a.git?ref=v1",
		"/mirror/host/a.yaml@x%3Dabc%26y%3Dd":     "/mirror/host/a.yaml@***",
		"http://mirror/host/a.yaml@x%253Dabc":     "http://mirror/host/a.yaml@***",
		"/mirror/host/a.yaml@raw%3Dtrue":          "/mirror/host/a.yaml@raw%3Dtrue",
		"acme/app@v1":                             "acme/app@v1",
	} {
		if got := Redact(text); got != want {
			t.Errorf("%s gave %s", text, got)
		}
	}
}
