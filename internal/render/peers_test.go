package render_test

import (
	"io"
	"testing"

	utiljson "k8s.io/apimachinery/pkg/util/json"
	"sigs.k8s.io/yaml"

	"github.com/kfctl/kfctl/internal/render/codec"
	"github.com/kfctl/kfctl/internal/render/plain"
)

// These benchmarks say why a piece is our own: each runs it on Kubeflow beside the library that could replace it.

func measure(b *testing.B, name string, work func() error) {
	b.Run(name, func(b *testing.B) {
		b.ReportAllocs()
		for b.Loop() {
			if err := work(); err != nil {
				b.Fatal(err)
			}
		}
	})
}

func BenchmarkDecode(b *testing.B) {
	objects, _ := renderSplit(b, b.TempDir(), "26.03")
	var contents []map[string]any
	for _, o := range objects {
		contents = append(contents, o.Object)
	}
	ours, _ := codec.Encode(objects)
	theirs, _ := utiljson.Marshal(contents)
	measure(b, "codec", func() error {
		_, err := codec.Decode(ours)
		return err
	})
	measure(b, "apimachinery", func() error { return utiljson.Unmarshal(theirs, new([]any)) })
}

func BenchmarkEncode(b *testing.B) {
	objects, _ := renderSplit(b, b.TempDir(), "26.03")
	measure(b, "plain", func() error { return plain.Encode(io.Discard, objects) })
	measure(b, "sigs.k8s.io-yaml", func() error {
		for _, o := range objects {
			if _, err := yaml.Marshal(o.Object); err != nil {
				return err
			}
		}
		return nil
	})
}
