package cli

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/kfctl/kfctl/internal/app"
	"github.com/kfctl/kfctl/internal/assemble"
	"github.com/kfctl/kfctl/internal/cli/ui"
	"github.com/kfctl/kfctl/internal/credentials"
	"github.com/kfctl/kfctl/internal/operate"
)

type logins struct {
	// URL is empty for an install that is reached with "kfctl open".
	URL   string      `json:"url,omitempty"`
	Login string      `json:"login"`
	Users []userLogin `json:"users"`
}

type userLogin struct {
	Email string `json:"email"`
	// Password is empty if this machine does not know it; Note then says why.
	Password string `json:"password,omitempty"`
	// Applied says that the cluster was read, and has this password.
	Applied bool   `json:"applied"`
	Note    string `json:"note,omitempty"`
}

func (s *session) showLogins(ctx context.Context, o *operate.Operator, bundle *assemble.Bundle, args []string) error {
	specs := slices.DeleteFunc(slices.Clone(bundle.Credentials.Specs()), func(spec credentials.Spec) bool { return !spec.IsLogin() })
	if len(args) == 1 {
		spec, err := bundle.Credentials.Find(credentials.LoginName(args[0]))
		if err != nil {
			return err
		}
		specs = []credentials.Spec{*spec}
	}
	result := logins{URL: o.App.Access.URL(), Login: o.App.Access.LoginMode(), Users: []userLogin{}}
	if len(specs) > 0 {
		values, err := o.Credentials(ctx, bundle, func(spec *credentials.Spec) bool { return spec.IsLogin() && spec.Source == nil })
		if err != nil {
			return err
		}
		for _, spec := range specs {
			result.Users = append(result.Users, s.describeLogin(spec, values))
		}
	}
	if s.done(); s.json() {
		return s.printJSON(result)
	}
	return s.printLogins(o.App, result)
}

func (s *session) describeLogin(spec credentials.Spec, values *credentials.Values) userLogin {
	entry := values.Entries[spec.Name]
	login := userLogin{Email: spec.User(), Password: entry.Password, Applied: values.InCluster[spec.Name]}
	switch {
	case spec.Source != nil:
		login.Note = "see " + spec.Field
	case spec.IsPublished(entry):
		login.Note = fmt.Sprintf("upstream's published password: run `%s`", s.commandLine("user reset-password "+login.Email))
	case entry.Password == "":
		login.Note = fmt.Sprintf("not on this machine: run `%s` or `%s`", s.commandLine("credentials import"), s.commandLine("user reset-password "+login.Email))
	case !login.Applied && (values.InCluster != nil || !entry.Applied):
		login.Note = fmt.Sprintf("works after `%s`", s.commandLine("apply"))
	}
	return login
}

func (s *session) printLogins(a *app.App, result logins) error {
	if len(result.Users) == 0 && result.Login == app.LoginPassword {
		fmt.Fprintln(s.Err, "kfctl keeps no passwords for this app.")
		return nil
	}
	fmt.Fprintln(s.Out, "Address:", cmp.Or(result.URL, fmt.Sprintf("run `%s`", s.commandLine("open"))))
	switch {
	case a.Access.OIDC != nil:
		fmt.Fprintln(s.Out, "Log in through", a.Access.OIDC.Issuer)
		return nil
	case len(result.Users) == 0:
		fmt.Fprintln(s.Out, "Log in with your Google account.")
		return nil
	}
	var rows [][]string
	for _, user := range result.Users {
		rows = append(rows, []string{user.Email, cmp.Or(user.Password, "-"), user.Note})
	}
	return ui.Table(s.Out, []string{"EMAIL", "PASSWORD", ""}, rows)
}
