package kubeconfig

import (
	"strings"
	"testing"

	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"
)

var addition = &clientcmdapi.Config{
	CurrentContext: "new",
	Contexts:       map[string]*clientcmdapi.Context{"new": {Cluster: "new", AuthInfo: "new", Namespace: "no: yes"}},
	Clusters:       map[string]*clientcmdapi.Cluster{"new": {Server: "https://new"}},
	AuthInfos:      map[string]*clientcmdapi.AuthInfo{"new": {Token: "t"}},
}

func TestMerge(t *testing.T) {
	const mine = "contexts:\n  # the one I use\n  - name: mine\n    context: {cluster: c}\n"
	for name, test := range map[string]struct{ old, keeps string }{
		"indented, with comments": {"current-context: mine # careful\n" + mine + "users: []\nclusters: null", "# the one I use"},
		"CRLF":                    {strings.ReplaceAll("current-context: mine\n"+mine, "\n", "\r\n"), "current-context: mine\r\n"},
		"JSON":                    {`{"current-context": "mine", "contexts": [{"name": "mine", "context": {"cluster": "c"}}]}`, "mine"},
		"an older entry":          {"current-context: mine\n" + mine + "  - name: new\n    context:\n      cluster: stale\n# the end\n", "# the end"},
	} {
		t.Run(name, func(t *testing.T) {
			text, err := merge([]byte(test.old), addition)
			if err != nil {
				t.Fatal(err)
			}
			config, err := clientcmd.Load(text)
			if err != nil || config.CurrentContext != "mine" || config.Contexts["mine"].Cluster != "c" || config.Contexts["new"].Namespace != "no: yes" ||
				config.Clusters["new"].Server != "https://new" || config.AuthInfos["new"].Token != "t" || !strings.Contains(string(text), test.keeps) {
				t.Fatalf("%v:\n%s", err, text)
			}
			if again, err := merge(text, addition); err != nil || string(again) != string(text) {
				t.Errorf("a second merge gives %v:\n%s", err, again)
			}
		})
	}
}
