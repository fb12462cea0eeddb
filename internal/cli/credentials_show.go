package cli

import (
	"cmp"
	"context"
	"fmt"
	"strings"

	"github.com/kfctl/kfctl/internal/app"
	"github.com/kfctl/kfctl/internal/cli/ui"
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

func (s *session) showLogins(ctx context.Context, o *operate.Operator, args []string) error {
	found, err := o.Logins(ctx, strings.Join(args, ""))
	s.done()
	if err != nil {
		return err
	}
	result := logins{URL: o.App.Access.URL(), Login: o.App.Access.LoginMode(), Users: []userLogin{}}
	for _, login := range found {
		result.Users = append(result.Users, userLogin{login.Email, login.Password, login.InCluster, s.noteOn(login)})
	}
	if s.json() {
		return s.printJSON(result)
	}
	return s.printLogins(o.App, result)
}

func (s *session) noteOn(login operate.Login) string {
	reset := s.commandLine("user reset-password " + login.Email)
	switch login.State {
	case operate.LoginSupplied:
		return "see " + login.Field
	case operate.LoginPublished:
		return fmt.Sprintf("upstream's published password: run `%s`", reset)
	case operate.LoginUnknown:
		return fmt.Sprintf("not on this machine: run `%s` or `%s`", s.commandLine("credentials import"), reset)
	case operate.LoginPending:
		return fmt.Sprintf("works after `%s`", s.commandLine("apply"))
	}
	return ""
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
