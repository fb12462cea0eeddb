package textfile

import (
	"errors"
	"io"
	"os"

	"github.com/kfctl/kfctl/internal/fault"
)

// MaxSize bounds app.yaml, app.lock and the other small files. docs/limits.md states it.
const MaxSize = 4 << 20

// Read returns the bytes of a small file.
func Read(path string) ([]byte, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, fault.New(path, "%w", errors.Unwrap(err))
	}
	defer file.Close()
	data, err := io.ReadAll(io.LimitReader(file, MaxSize+1))
	if err != nil {
		return nil, fault.New(path, "%w", errors.Unwrap(err))
	}
	return data, CheckSize(path, data)
}

// CheckSize refuses what is too large for a small file.
func CheckSize(file string, data []byte) error {
	if len(data) > MaxSize {
		return fault.New(file, "is larger than the limit of %d MiB", MaxSize>>20)
	}
	return nil
}

// Edit passes a small file's normalized text through change. If that alters it and succeeds,
// the file is replaced atomically, and keeps its mode, its encoding and its line ends.
func Edit(path string, change func(text string) (string, error)) error {
	original, err := Read(path)
	if err != nil {
		return err
	}
	before := string(Normalize(original))
	after, err := change(before)
	if err != nil || after == before {
		return err
	}
	info, err := os.Stat(path)
	if err != nil {
		return err
	}
	return Write(path, Like(original, after), info.Mode().Perm())
}
