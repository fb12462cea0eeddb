package inventory

import (
	"context"
	"fmt"
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/kfctl/kfctl/internal/fault"
	"github.com/kfctl/kfctl/internal/kube"
	"github.com/kfctl/kfctl/internal/object"
	"github.com/kfctl/kfctl/internal/progress"
)

const (
	leaseDuration = 15 * time.Second
	renewInterval = 3 * time.Second
	// longExpired is an age that no difference between two clocks explains.
	longExpired    = time.Hour
	releaseTimeout = 5 * time.Second
	lockTask       = "lock"
)

// lease is one run's claim on an app.
type lease struct {
	client *kube.Client
	write  kube.Write
	holder *holder
	held   *kube.Live
}

// Lock takes the app's Lease, and returns ErrStale if the inventory changed before that.
// The returned context ends if the Lease is lost.
func (s *Store) Lock(ctx context.Context, report progress.Reporter) (locked context.Context, unlock func(), err error) {
	id := object.NewID(kube.Leases.GroupKind(), home, recordName(s.appID))
	l := &lease{client: s.client, write: kube.Write{Resource: kube.Leases, ID: id, Priority: kube.Urgent}, holder: newHolder()}
	if err := l.acquire(ctx, report); err != nil {
		l.holder.retire()
		return nil, nil, err
	}
	locked, cancel := context.WithCancelCause(ctx)
	stopped := make(chan struct{})
	go func() {
		defer close(stopped)
		cancel(l.keepRenewing(locked))
	}()
	unlock = func() {
		cancel(nil)
		<-stopped
		l.release(ctx)
	}
	if err := s.Recheck(ctx); err != nil {
		unlock()
		return nil, nil, err
	}
	return locked, unlock, nil
}

func holderOf(l *kube.Live) string {
	if identity := kube.As[coordinationv1.Lease](l).Spec.HolderIdentity; identity != nil {
		return *identity
	}
	return ""
}

// acquire judges expiry by watching for renewals, so it does not depend on two clocks agreeing.
func (l *lease) acquire(ctx context.Context, report progress.Reporter) error {
	var watched *kube.Live
	var since time.Time
	for {
		current, err := l.client.Get(ctx, kube.Leases, l.write.ID)
		if err != nil {
			return fmt.Errorf("cannot read %s: %w", l.write.ID, err)
		}
		other := holderOf(current)
		renewed := kube.As[coordinationv1.Lease](current).Spec.RenewTime
		switch {
		case other == "" || other == l.holder.identity || isKnownDead(other),
			renewed != nil && time.Since(renewed.Time) > longExpired,
			watched != nil && watched.ResourceVersion == current.ResourceVersion && time.Since(since) > leaseDuration:
			if err := l.take(ctx, current); !lostRace(err) {
				if err == nil && watched != nil {
					report.Finish(lockTask, "taken")
				}
				return err
			}
			continue
		case watched == nil || holderOf(watched) != other:
			watched, since = current, time.Now()
			report.Step(lockTask, "held by %s; waiting to see whether that run is alive", other)
		case watched.ResourceVersion != current.ResourceVersion:
			return fault.New(l.write.ID.String(), "%s is changing this app now", other).
				WithCure("run again when it has finished; the lock frees itself %s after its holder dies", leaseDuration)
		}
		select {
		case <-ctx.Done():
			return context.Cause(ctx)
		case <-time.After(time.Second):
		}
	}
}

func lostRace(err error) bool {
	return apierrors.IsConflict(err) || apierrors.IsAlreadyExists(err) || apierrors.IsNotFound(err)
}

// take writes the Lease in our name, provided that it is still as in current.
func (l *lease) take(ctx context.Context, current *kube.Live) error {
	content := coordinationv1.Lease{
		TypeMeta:   metav1.TypeMeta{APIVersion: "coordination.k8s.io/v1", Kind: "Lease"},
		ObjectMeta: metav1.ObjectMeta{Name: l.write.ID.Name, Namespace: home},
		Spec: coordinationv1.LeaseSpec{
			HolderIdentity:       &l.holder.identity,
			LeaseDurationSeconds: new(int32(leaseDuration / time.Second)),
			RenewTime:            new(metav1.NowMicro()),
		},
	}
	send := l.client.Create
	if current != nil {
		send, content.ResourceVersion = l.client.Update, current.ResourceVersion
	}
	held, err := send(ctx, l.write, content)
	if err != nil {
		return fmt.Errorf("cannot take %s: %w", l.write.ID, err)
	}
	l.held = held
	return nil
}

// keepRenewing returns when ctx ends or the Lease is lost.
func (l *lease) keepRenewing(ctx context.Context) error {
	ticker := time.NewTicker(renewInterval)
	defer ticker.Stop()
	for {
		select {
		case <-ctx.Done():
			return nil
		case <-ticker.C:
		}
		err := l.take(ctx, l.held)
		if lostRace(err) {
			var current *kube.Live
			if current, err = l.client.Get(ctx, kube.Leases, l.write.ID); err == nil {
				if other := holderOf(current); other != "" && other != l.holder.identity {
					l.held = nil
					return fault.New(l.write.ID.String(), "%s has taken over this app", other).WithCure("run again when it has finished")
				}
				l.held = current
			}
		}
		if err != nil {
			return err
		}
	}
}

func (l *lease) release(ctx context.Context) {
	defer l.holder.retire()
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), releaseTimeout)
	defer cancel()
	// A Lease that cannot be deleted expires by itself.
	if current, err := l.client.Get(ctx, kube.Leases, l.write.ID); err == nil && holderOf(current) == l.holder.identity {
		_, _ = l.client.Delete(ctx, kube.Leases, current)
	}
}

// ClearStaleLock removes a Lease that a killed run left after its last write. It writes nothing if there is none.
func (s *Store) ClearStaleLock(ctx context.Context, report progress.Reporter) error {
	current, err := s.client.Get(ctx, kube.Leases, object.NewID(kube.Leases.GroupKind(), home, recordName(s.appID)))
	if err != nil || current == nil {
		return err
	}
	_, unlock, err := s.Lock(ctx, report)
	if err == nil {
		unlock()
	}
	return err
}
