package legacy

import (
	"errors"
	"slices"
	"strings"

	"github.com/kfctl/kfctl/internal/app"
)

// Flags are those with which v0.5's generate changed the app. An empty one changes nothing.
type Flags struct {
	Email, Zone, IPName, Hostname string
	MountLocal                    *bool
}

// UnusedFlag names a flag that has no meaning for an app.
type UnusedFlag struct{ Name, Why string }

// Store puts the flags into an app of any age.
func (f Flags) Store(e *app.Editor) (unused []UnusedFlag, err error) {
	a, err := e.App()
	if err != nil {
		return nil, err
	}
	var errs []error
	set := func(value, path string) {
		if value != "" {
			errs = append(errs, e.Set(value, strings.Split(path, ".")...))
		}
	}
	onGCP := a.Platform.GCP != nil
	if onGCP {
		set(f.Zone, "platform.gcp.zone")
		set(f.IPName, "platform.gcp.address")
	} else {
		unused = append(unused, UnusedFlag{"zone", "the app is not on GCP"})
	}
	switch {
	case a.Legacy != nil:
		set(f.Email, "legacy.email")
		set(f.IPName, "legacy.ipName")
		set(f.Hostname, "legacy.hostname")
		if f.MountLocal != nil {
			errs = append(errs, e.Set(*f.MountLocal, "legacy", "mountLocal"))
		}
		return unused, errors.Join(errs...)
	case onGCP:
		set(f.Hostname, "access.host")
		isListed := func(u app.User) bool { return strings.EqualFold(u.Email, f.Email) }
		if f.Email != "" && !slices.ContainsFunc(a.Access.Users, isListed) {
			errs = append(errs, e.Append(app.User{Email: f.Email}, "access", "users"))
		}
	default:
		for _, name := range []string{"email", "ipName", "hostname"} {
			unused = append(unused, UnusedFlag{name, "the app is not on GCP; see access in " + app.FileName})
		}
	}
	return append(unused, UnusedFlag{"mount-local", "today's notebooks use volumes"}), errors.Join(errs...)
}
