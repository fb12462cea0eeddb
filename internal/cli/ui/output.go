package ui

import (
	"io"
	"os"
)

// Output is a stream that remembers its first failed write, so that one check at the end covers all that is printed.
type Output struct {
	stream io.Writer
	err    error
}

// NewOutput wraps stream. If that is a terminal, this package goes on treating it as one.
func NewOutput(stream io.Writer) *Output { return &Output{stream: stream} }

func (o *Output) Write(data []byte) (n int, err error) {
	if o.err == nil {
		n, o.err = o.stream.Write(data)
	}
	return n, o.err
}

// Err returns the error of the first write that failed.
func (o *Output) Err() error { return o.err }

func fileOf(stream any) (*os.File, bool) {
	if output, ok := stream.(*Output); ok {
		stream = output.stream
	}
	file, ok := stream.(*os.File)
	return file, ok
}
