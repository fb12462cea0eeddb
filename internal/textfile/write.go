package textfile

import (
	"cmp"
	"errors"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"syscall"

	"github.com/kfctl/kfctl/internal/fault"
)

// Write replaces the file at path, so that a crash or a full disk leaves the old content.
func Write(path string, data []byte, perm fs.FileMode) error {
	return WriteAll(map[string][]byte{path: data}, perm)
}

// WriteAll is Write for several files, by their paths. It replaces none until the disk has taken them all.
func WriteAll(files map[string][]byte, perm fs.FileMode) error {
	targets := map[string]string{}
	defer func() {
		for temp := range targets {
			_ = os.Remove(temp)
		}
	}()
	for _, path := range slices.Sorted(maps.Keys(files)) {
		temp, target, err := stage(path, files[path], perm)
		if err != nil {
			return err
		}
		targets[temp] = target
	}
	for temp, path := range targets {
		if err := os.Rename(temp, path); err != nil {
			return WriteFault(path, err)
		}
		delete(targets, temp)
	}
	return nil
}

// CheckWritable tries all that Write does, short of replacing the file.
func CheckWritable(path string) error {
	temp, _, err := stage(path, []byte("\n"), 0o600)
	if err != nil {
		return err
	}
	return os.Remove(temp)
}

// stage writes data to a new file beside the one that path leads to, and returns the names of both.
func stage(path string, data []byte, perm fs.FileMode) (temp, target string, err error) {
	// A rename would fail on a folder, and replace a device.
	if info, err := os.Stat(path); err == nil && !info.Mode().IsRegular() {
		return "", "", WriteFault(path, errors.New("it is not a regular file"))
	}
	target = path
	if resolved, err := filepath.EvalSymlinks(path); err == nil {
		target = resolved
	}
	file, err := os.CreateTemp(filepath.Dir(target), "."+filepath.Base(target)+".*")
	if err != nil {
		return "", "", WriteFault(target, err)
	}
	_, err = file.Write(data)
	err = cmp.Or(err, file.Chmod(perm), file.Sync(), file.Close())
	if err != nil {
		_ = os.Remove(file.Name())
		return "", "", WriteFault(target, err)
	}
	return file.Name(), target, nil
}

// WriteFault words an error that kept path from being written. It leaves out the names of temporary files.
func WriteFault(path string, err error) error {
	if cause, ok := errors.AsType[syscall.Errno](err); ok {
		err = cause
	}
	problem := fault.New("", "cannot write %s: %w", path, err)
	switch {
	case slices.ContainsFunc(noRoom, func(errno error) bool { return errors.Is(err, errno) }):
		return problem.WithCure("Make room on that disk, and run the command again.")
	case errors.Is(err, fs.ErrPermission), errors.Is(err, syscall.EROFS):
		return problem.WithCure("Make its folder writable, or work in a copy of it.")
	}
	return problem
}
