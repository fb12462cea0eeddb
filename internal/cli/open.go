package cli

import (
	"context"
	"fmt"
	"os/exec"
	"runtime"

	"github.com/spf13/cobra"

	"github.com/kfctl/kfctl/internal/kubeflow"
	"github.com/kfctl/kfctl/internal/operate"
	"github.com/kfctl/kfctl/internal/workspace"
)

type openOptions struct {
	port      int
	noBrowser bool
}

type dashboard struct {
	URL string `json:"url"`
}

func openCommand(s *session) *cobra.Command {
	var opts openOptions
	cmd := &cobra.Command{
		Use:   "open",
		Short: "Open the dashboard, forwarding a port if it has no address",
		Long: `Print the dashboard's address, and on a terminal open it in a browser.
For an install without access.host, forward a port of localhost to the gateway until Ctrl-C.`,
		Example: "  kfctl open\n  kfctl open --port 9000 --no-browser",
		Args:    cobra.NoArgs,
		RunE: s.onApp(func(ctx context.Context, w *workspace.Workspace, _ []string) error {
			return s.open(ctx, w, opts)
		}),
	}
	cmd.Flags().IntVar(&opts.port, "port", kubeflow.LocalPort, "local port; 0 picks a free one")
	cmd.Flags().BoolVar(&opts.noBrowser, "no-browser", false, "only print the address")
	return cmd
}

func (s *session) open(ctx context.Context, w *workspace.Workspace, opts openOptions) error {
	o, err := operate.New(w)
	if err != nil {
		return err
	}
	url, err := o.DashboardURL()
	if err != nil {
		return err
	}
	if url != "" {
		return s.announce(url, opts)
	}
	ready := func(port int) {
		_ = s.announce(fmt.Sprintf("http://localhost:%d", port), opts) // Forwarding is of use even if nobody reads stdout.
		fmt.Fprintf(s.Err, "`%s` shows the login. Ctrl-C stops forwarding.\n", s.commandLine("credentials"))
	}
	return o.ForwardDashboard(ctx, opts.port, ready)
}

func (s *session) announce(url string, opts openOptions) error {
	s.done()
	if s.json() {
		return s.printJSON(dashboard{url})
	}
	if s.interactive() && !opts.noBrowser {
		browser := exec.Command("xdg-open", url)
		switch runtime.GOOS {
		case "darwin":
			browser = exec.Command("open", url)
		case "windows":
			browser = exec.Command("rundll32", "url.dll,FileProtocolHandler", url)
		}
		go browser.Run() //nolint:errcheck // Without a browser, the printed address serves.
	}
	_, err := fmt.Fprintln(s.Out, url)
	return err
}
