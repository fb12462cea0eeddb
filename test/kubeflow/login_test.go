package kubeflow

import (
	"context"
	"crypto/tls"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/cookiejar"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/golang-jwt/jwt/v5"
	"github.com/oauth2-proxy/mockoidc"
	"golang.org/x/crypto/bcrypt"
	"sigs.k8s.io/yaml"

	"github.com/kfctl/kfctl/internal/credentials"
	"github.com/kfctl/kfctl/internal/kubeflow/known"
	"github.com/kfctl/kfctl/internal/object/edit"
	"github.com/kfctl/kfctl/internal/testenv"
)

// site is the real oauth2-proxy behind a stand-in for the gateway, which browsers reach under the app's address.
type site struct {
	t       *testing.T
	url     string
	routes  *http.ServeMux
	gateway *httptest.Server
	// dex is how the proxy reaches the same routes, as it reaches Dex's Service in a cluster.
	dex *httptest.Server
}

const dexService = "dex.auth.svc.cluster.local:5556"

func newSite(t *testing.T, address string) *site {
	s := &site{t: t, url: address, routes: http.NewServeMux()}
	s.dex, s.gateway = httptest.NewServer(s.routes), httptest.NewUnstartedServer(s.routes)
	if strings.HasPrefix(address, "https") {
		s.gateway.StartTLS()
	} else {
		s.gateway.Start()
	}
	t.Cleanup(s.gateway.Close)
	t.Cleanup(s.dex.Close)
	return s
}

// runProxy starts oauth2-proxy with the rendered arguments, variables and files. Only paths and Dex's address differ.
func (s *site) runProxy(got objects) {
	const deployment = "Deployment oauth2-proxy/oauth2-proxy"
	root, address := &folder{t: s.t, dir: s.t.TempDir()}, testenv.FreeAddress(s.t)
	container, volumes := edit.Containers(got.get(deployment))[0], edit.Items(edit.PodSpec(got.get(deployment))["volumes"])
	moves := []string{dexService, s.dex.Listener.Addr().String(), "0.0.0.0:4180", address}
	for _, mount := range edit.Items(container["volumeMounts"]) {
		moves = append(moves, edit.Text(mount, "mountPath"), filepath.Join(root.dir, edit.Text(mount, "mountPath")))
	}
	local := strings.NewReplacer(moves...)
	for _, mount := range edit.Items(container["volumeMounts"]) {
		volume := volumes[slices.IndexFunc(volumes, func(v map[string]any) bool { return v["name"] == mount["name"] })]
		configMap := "ConfigMap oauth2-proxy/" + edit.BaseName(edit.Text(volume, "configMap", "name"))
		root.write(edit.Text(mount, "mountPath"), local.Replace(got.data(configMap, edit.Text(mount, "subPath"))))
	}
	var args []string
	for _, arg := range container["args"].([]any) {
		args = append(args, local.Replace(edit.Text(arg)))
	}
	serve(s.t, containerEnv(got, deployment), tool(s.t, "oauth2-proxy"), args...)
	s.route("/", address)
}

// route sends a path to a server, once that listens.
func (s *site) route(path, address string) {
	testenv.Eventually(s.t, func() error {
		connection, err := net.Dial("tcp", address)
		if err == nil {
			err = connection.Close()
		}
		return err
	})
	s.routes.Handle(path, httputil.NewSingleHostReverseProxy(&url.URL{Scheme: "http", Host: address}))
}

// login returns the address that the proxy vouches for after a browser's login, or "".
func (s *site) login(email, password string) string {
	s.t.Helper()
	return s.signIn(email, password).Header.Get("X-Auth-Request-Email") //nolint:bodyclose // signIn closes the body.
}

// signIn returns the proxy's answer to a browser that has tried to log in.
func (s *site) signIn(email, password string) *http.Response {
	s.t.Helper()
	jar, _ := cookiejar.New(nil)
	transport := &http.Transport{
		TLSClientConfig: &tls.Config{InsecureSkipVerify: true},
		DialContext: func(ctx context.Context, network, address string) (net.Conn, error) {
			if !strings.HasPrefix(address, "127.0.0.1:") {
				address = s.gateway.Listener.Addr().String()
			}
			return new(net.Dialer).DialContext(ctx, network, address)
		},
	}
	defer transport.CloseIdleConnections()
	browser := &http.Client{Jar: jar, Transport: transport,
		CheckRedirect: func(next *http.Request, _ []*http.Request) error {
			if next.URL.Path == "/dex/auth" {
				next.SetBasicAuth(email, password)
			}
			return nil
		}}
	read := func(response *http.Response, err error) *http.Response {
		check(s.t, err)
		_, _ = io.Copy(io.Discard, response.Body)
		check(s.t, response.Body.Close())
		return response
	}
	if page := read(browser.Get(s.url + "/oauth2/start?rd=/")).Request.URL; strings.HasSuffix(page.Path, "/login") {
		read(browser.PostForm(page.String(), url.Values{"login": {email}, "password": {password}}))
	}
	return read(browser.Get(s.url + "/oauth2/auth"))
}

// standInForDex serves an OIDC test server at Dex's paths, with the client and the users that Dex would read.
func (s *site) standInForDex(got objects) {
	var config struct {
		StaticPasswords []struct{ Email, HashFromEnv string }
		StaticClients   []struct {
			IDEnv, SecretEnv string
			RedirectURIs     []string
		}
	}
	check(s.t, yaml.Unmarshal([]byte(got.data("ConfigMap auth/dex", "config.yaml")), &config))
	env, client := containerEnv(got, "Deployment auth/dex"), config.StaticClients[0]
	provider, err := mockoidc.NewServer(nil)
	check(s.t, err)
	provider.ClientID, provider.ClientSecret = lookup(env, client.IDEnv), lookup(env, client.SecretEnv)
	provider.Server = &http.Server{Addr: s.dex.Listener.Addr().String()}
	s.routes.HandleFunc("/dex/keys", provider.JWKS)
	s.routes.HandleFunc("/dex/token", provider.Token)
	s.routes.HandleFunc("/dex/auth", func(w http.ResponseWriter, r *http.Request) {
		email, password, _ := r.BasicAuth()
		for _, user := range config.StaticPasswords {
			if user.Email == email && slices.Contains(client.RedirectURIs, r.FormValue("redirect_uri")) &&
				bcrypt.CompareHashAndPassword([]byte(lookup(env, user.HashFromEnv)), []byte(password)) == nil {
				provider.QueueUser(issuedBy{&mockoidc.MockUser{Subject: email, Email: email, EmailVerified: true},
					s.dex.URL + "/dex"})
				r.Form.Set("scope", "openid email profile groups") // The test server wants openid first.
				provider.Authorize(w, r)
				return
			}
		}
		http.Error(w, "Invalid Email Address and password.", http.StatusUnauthorized)
	})
}

type issuedBy struct {
	*mockoidc.MockUser
	issuer string
}

func (u issuedBy) Claims(scopes []string, claims *mockoidc.IDTokenClaims) (jwt.Claims, error) {
	claims.Issuer = u.issuer
	return u.MockUser.Claims(scopes, claims)
}

func TestPasswordLogin(t *testing.T) { testPasswordLogin(t, (*site).standInForDex) }

func testPasswordLogin(t *testing.T, startDex func(*site, objects)) {
	const chosen = `p"a's: $(x) # é`
	t.Setenv("TEST_PASSWORD", chosen)
	eachRelease(t, func(t *testing.T, version string) {
		for address, access := range map[string]string{
			"http://localhost:8080": "", "https://ml.example.com": "host: ml.example.com, tls: {selfSigned: true}",
		} {
			f := release(t, version, "minimal: true",
				"access: {users: [user@example.com, {email: ana@example.com, password: {env: TEST_PASSWORD}}], "+access+"}")
			got, s := f.revealed(), newSite(t, address)
			startDex(s, got)
			s.runProxy(got)
			stored, err := credentials.Load(f.dir)
			check(t, err)
			generated := stored[credentials.LoginName(known.DefaultUser)].Password
			for _, attempt := range []struct{ email, password, want string }{
				{known.DefaultUser, generated, known.DefaultUser},
				{"ana@example.com", chosen, "ana@example.com"},
				{known.DefaultUser, known.PublishedPassword, ""},
				{"ana@example.com", generated, ""},
			} {
				if vouched := s.login(attempt.email, attempt.password); vouched != attempt.want {
					t.Errorf("at %s, %s was let in as %q, want %q", address, attempt.email, vouched, attempt.want)
				}
			}
		}
	})
}

func TestOIDCLogin(t *testing.T) {
	const team = `ml "team": $(x) # \ é`
	type attempt struct {
		email, group string
		admitted     bool
	}
	eachRelease(t, func(t *testing.T, version string) {
		for access, attempts := range map[string][]attempt{
			"oidc: {%s, domains: [acme.com]}, users: [guest@other.org]": {
				{"ana@acme.com", "", true}, {"guest@other.org", "", true}, {"bo@other.org", "", false},
				{"bo@notacme.com", "", false},
			},
			"oidc: {%s}, users: [guest@other.org]":       {{"guest@other.org", "", true}, {"bo@other.org", "", false}},
			"oidc: {%s, groups: [" + quoted(team) + "]}": {{"ana@other.org", team, true}, {"bo@other.org", "ml", false}},
		} {
			provider, err := mockoidc.NewServer(nil)
			check(t, err)
			provider.ClientID, provider.ClientSecret = `id "with": $(x)`, `secret "with": $(x)`
			listener, err := net.Listen("tcp", "127.0.0.1:0")
			check(t, err)
			check(t, provider.Start(listener, nil))
			t.Cleanup(func() { _ = provider.Shutdown() })
			t.Setenv("TEST_CLIENT_SECRET", provider.ClientSecret)
			client := fmt.Sprintf("issuer: %q, clientID: %s, clientSecret: {env: TEST_CLIENT_SECRET}",
				provider.Issuer(), quoted(provider.ClientID))
			got := release(t, version, "minimal: true",
				"access: {host: ml.example.com, tls: {secret: tls}, "+fmt.Sprintf(access, client)+"}").revealed()
			s := newSite(t, "https://ml.example.com")
			s.runProxy(got)
			for _, a := range attempts {
				provider.QueueUser(&mockoidc.MockUser{
					Subject: a.email, Email: a.email, EmailVerified: true, Groups: []string{a.group},
				})
				if admitted := s.login("", "") == a.email; admitted != a.admitted {
					t.Errorf("with %s, %s admitted: %v", access, a.email, admitted)
				}
			}
		}
	})
}

func TestOIDCIsEnforcedAtTheGatewayToo(t *testing.T) {
	eachRelease(t, func(t *testing.T, version string) {
		got := release(t, version, "minimal: true", `access:
  users: [guest@other.org]
  oidc: {issuer: "https://id.acme.com", clientID: kf, clientSecret: {env: UNSET},
    domains: [acme.com], groups: [ml], groupsClaim: roles}`).hidden()
		got.has("RequestAuthentication istio-system/dex-jwt",
			`spec: {jwtRules: [{issuer: "https://id.acme.com", audiences: [kf],
  outputClaimToHeaders: [{claim: roles}, {claim: email_verified, header: kubeflow-email-verified}]}]}`)
		got.has("AuthorizationPolicy istio-system/kubeflow-allowed-users", `spec:
  action: DENY
  rules:
  - when: [{key: "request.auth.claims[email]", notValues: [guest@other.org, "*@acme.com"]}]
  - when: [{key: "request.headers[kubeflow-email-verified]", values: ["false"]}]
  - when: [{key: "request.auth.claims[roles]", notValues: [ml]}]`)
		holds(t, "the mesh's config", got.data("ConfigMap istio-system/istio", "mesh"),
			"extensionProviders: [{name: oauth2-proxy, envoyExtAuthzHttp: {port: 80, headersToDownstreamOnAllow: [set-cookie]}}]")
		if !strings.Contains(got.data("ConfigMap oauth2-proxy/oauth2-proxy", "oauth2_proxy.cfg"), `cookie_refresh = "1m"`) {
			t.Error("a session would outlast its token")
		}
		if text := got.text(); strings.Contains(text, "/dex") || strings.Contains(text, "namespace: auth\n") {
			t.Error("Dex, or a path that was open for it, is still there")
		}
	})
}
