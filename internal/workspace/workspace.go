// Package workspace opens an app's folder: its files, its sources and its platform.
package workspace

import (
	"cmp"
	"context"
	"errors"
	"maps"

	"github.com/kfctl/kfctl/internal/app"
	"github.com/kfctl/kfctl/internal/assemble"
	"github.com/kfctl/kfctl/internal/legacy"
	"github.com/kfctl/kfctl/internal/progress"
	"github.com/kfctl/kfctl/internal/source"
)

// Options are the global flags, and what a command adds to them.
type Options struct {
	Dir string

	Mirror          string
	Offline, Locked bool
	// Update says which sources may have changed since they were locked.
	Update func(key string) bool
	// CacheDir is the user's cache folder, if empty.
	CacheDir string

	Kubeconfig, Context string
	As                  string
	AsGroups            []string

	// Edit changes the app for this run only.
	Edit   func(*app.App)
	Report progress.Reporter
}

// Workspace is an open app.
type Workspace struct {
	App     *app.App
	Lock    *app.Lock
	Fetcher *source.Fetcher
	Options Options
	// isRelabelled says that this run has another version of Kubeflow than app.yaml.
	isRelabelled bool
}

// Open reads the app and its lock. It touches neither the network nor a cluster.
func Open(opts Options) (*Workspace, error) {
	a, err := app.Load(opts.Dir)
	if errors.Is(err, app.ErrLegacy) {
		// The file is a KfDef, which no command has replaced with one of today's yet.
		a, err = legacy.Load(opts.Dir)
	}
	if err != nil {
		return nil, err
	}
	version := func() string { return cmp.Or(a.Kubeflow, &app.Kubeflow{}).Version }
	written := version()
	if opts.Edit != nil {
		opts.Edit(a)
		if err := a.Check(); err != nil {
			return nil, err
		}
	}
	lock, err := app.LoadLock(opts.Dir)
	if err != nil {
		return nil, err
	}
	fetcher := source.New(source.Options{
		CacheDir: opts.CacheDir, Mirror: opts.Mirror, Offline: opts.Offline, Locked: opts.Locked, Update: opts.Update, Report: opts.Report,
	}, maps.Clone(lock.Sources))
	return &Workspace{App: a, Lock: lock, Fetcher: fetcher, Options: opts, isRelabelled: version() != written}, nil
}

// Render gives the app's objects, yet to be adapted to a cluster.
func (w *Workspace) Render(ctx context.Context) (*assemble.Bundle, error) {
	bundle, err := assemble.Render(ctx, w.App, w.Lock, w.Fetcher)
	if err == nil && w.isRelabelled {
		err = bundle.CheckSourceChanged()
	}
	if err != nil {
		return nil, err
	}
	return bundle, nil
}

// SaveLock writes app.lock if it has changed. Digests of sources that this run did not use stay,
// since a run without a cluster does not fetch all that one with a cluster does.
func (w *Workspace) SaveLock() error {
	w.Lock.Sources = w.Fetcher.Pins()
	return w.Lock.Save()
}
