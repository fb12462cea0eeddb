package credentials

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"slices"
	"strings"

	"github.com/kfctl/kfctl/internal/app"
	"github.com/kfctl/kfctl/internal/fault"
	"github.com/kfctl/kfctl/internal/object"
	"github.com/kfctl/kfctl/internal/textfile"
)

// supplied resolves a value whose source app.yaml names.
func (r *resolution) supplied(ctx context.Context, spec *Spec, stored Entry, live *string) (Entry, bool, error) {
	text, missing, err := r.read(ctx, spec)
	at := r.app.Where(spec.Field)
	switch {
	case err != nil:
		return Entry{}, false, fault.New(at, "%w", err)
	case missing == "" && strings.ContainsAny(text, "\x00\r\n"):
		return Entry{}, false, fault.New(at, "the value has more than one line").WithCure("Give only the secret itself.")
	case missing == "" && spec.IsLogin():
		return r.suppliedLogin(spec, text, stored, live)
	case missing == "":
		return Entry{Value: text}, true, nil
	case spec.SourceOnly && r.Cluster != nil:
		return Entry{}, false, fault.New(at, "%s, and %s must be the same on both sides", missing, spec.Name).
			WithCure("Put the value that the cluster's own install uses there, or let kfctl install both sides.")
	case live != nil && !spec.IsPublished(Entry{Value: *live}):
		return Entry{Value: *live}, true, nil
	case stored.Value != "" && spec.IsLogin() && !spec.IsPublished(stored):
		return stored, true, nil
	case r.Existing:
		return Entry{}, false, nil
	case spec.Source.Secret != nil && r.Cluster == nil:
		return Entry{}, false, fault.Warn(at, "the value is in a cluster's Secret, and no cluster was read")
	}
	return Entry{}, false, fault.New(at, "%s", missing).WithCure("Provide it for this run. Later runs can use the cluster's copy.")
}

// suppliedLogin keeps a hash that fits the password, since each new hash has another salt and would restart Dex.
func (r *resolution) suppliedLogin(spec *Spec, password string, stored Entry, live *string) (Entry, bool, error) {
	hashes := []string{r.generated[spec.Name].Value, stored.Value}
	if live != nil {
		hashes = slices.Insert(hashes, 0, *live)
	}
	if i := slices.IndexFunc(hashes, func(hash string) bool { return opens(password, hash) }); i >= 0 {
		return Entry{Value: hashes[i]}, true, nil
	}
	if err := CheckPassword(password); err != nil {
		return Entry{}, false, fault.New(r.app.Where(spec.Field), "%w", err)
	}
	entry, err := NewLogin(password)
	r.generated[spec.Name] = Entry{Value: entry.Value}
	return r.generated[spec.Name], err == nil, err
}

// CheckPassword says why a chosen password cannot be used.
func CheckPassword(password string) error {
	const most = 72
	switch {
	case password == "":
		return errors.New("the password is empty")
	case len(password) > most:
		return errors.New("the password is longer than the 72 bytes that bcrypt takes")
	case strings.ContainsAny(password, "\x00\r\n"):
		return errors.New("the password has a line break, which a login form cannot send")
	}
	return nil
}

// read returns a supplied value, or else says what is missing.
func (r *resolution) read(ctx context.Context, spec *Spec) (text, missing string, err error) {
	switch source := spec.Source; {
	case spec.Given != "":
		text = spec.Given
	case source.Env != "":
		text, missing = os.Getenv(source.Env), "the variable "+source.Env+" is not set"
	case source.File != "":
		data, err := app.ReadFile(r.app.Path(source.File))
		if err != nil && !errors.Is(err, fs.ErrNotExist) {
			return "", "", err
		}
		text, missing = string(textfile.Normalize(data)), "the file "+source.File+" is missing or empty"
	default:
		id := object.NewID(object.Secret, source.Secret.Namespace, source.Secret.Name)
		missing = "the cluster has no " + id.String() + " with key " + source.Secret.Key
		if r.Cluster == nil {
			break
		}
		secret, err := r.Cluster.Secret(ctx, id)
		if err != nil {
			return "", "", err
		}
		if secret != nil {
			text = secret.Data[source.Secret.Key]
		}
	}
	if text = strings.TrimRight(text, "\r\n"); text != "" {
		missing = ""
	}
	return text, missing, nil
}
