package textfile

import (
	"context"
	"os"
	"path/filepath"
	"time"

	"github.com/gofrs/flock"
)

// Exclusively runs work while no other kfctl changes the named file. The lock is kept in the folder state.
func Exclusively(ctx context.Context, state, file string, work func() error) error {
	lock := flock.New(filepath.Join(state, file+".lock"))
	err := makeStateDir(state)
	if err == nil {
		_, err = lock.TryLockContext(ctx, 20*time.Millisecond)
	}
	if err != nil {
		return WriteFault(file, err)
	}
	defer lock.Close()
	return work()
}

// makeStateDir makes a folder that ignores itself, so that it stays out of git even without the app's .gitignore.
func makeStateDir(state string) error {
	if err := os.MkdirAll(state, 0o700); err != nil {
		return err
	}
	ignore := filepath.Join(state, ".gitignore")
	if _, err := os.Stat(ignore); err == nil {
		return nil
	}
	return Write(ignore, []byte("*\n"), 0o644)
}
