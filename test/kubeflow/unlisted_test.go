package kubeflow

import (
	"crypto/x509"
	"encoding/base64"
	"encoding/pem"
	"fmt"
	"net"
	"net/http"
	"net/http/httptest"
	"net/url"
	"os/exec"
	"slices"
	"strings"
	"testing"

	authenticationv1 "k8s.io/api/authentication/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/yaml"

	"github.com/kfctl/kfctl/internal/object"
	"github.com/kfctl/kfctl/internal/object/edit"
	"github.com/kfctl/kfctl/internal/testenv"
)

// script writes a ConfigMap's script into a new folder, and returns that and Python.
func script(got objects, configMap string) (files *folder, python string) {
	// A version manager's wrapper needs more of an environment than the script gets.
	found, err := exec.Command("python3", "-c", "import sys; print(sys.executable)").Output()
	if err != nil {
		testenv.Missing(got.t, "python3")
	}
	files = &folder{t: got.t, dir: got.t.TempDir()}
	files.write("hook.py", got.data(configMap, "hook.py"))
	return files, strings.TrimSpace(string(found))
}

// runCopier runs the controller for unlisted Profiles, with its ServiceAccount's token.
func runCopier(c *testenv.Cluster, got objects) {
	t := got.t
	files, python := script(got, "ConfigMap kubeflow/kfctl-profile-defaults")
	token, err := kubernetes.NewForConfigOrDie(c.Admin).CoreV1().ServiceAccounts("kubeflow").
		CreateToken(t.Context(), "kfctl-profile-defaults", &authenticationv1.TokenRequest{}, metav1.CreateOptions{})
	check(t, err)
	config := rest.CopyConfig(c.Admin)
	check(t, rest.LoadTLSFiles(config))
	files.write("token", token.Status.Token)
	files.write("ca.crt", string(config.CAData))
	server, err := url.Parse(config.Host)
	check(t, err)
	serve(t, []string{
		"SERVICE_ACCOUNT_FOLDER=" + files.dir, "POLL_SECONDS=1",
		"KUBERNETES_SERVICE_HOST=" + server.Hostname(), "KUBERNETES_SERVICE_PORT=" + server.Port(),
	}, python, files.dir+"/hook.py")
}

func profileYAML(name, spec string) string {
	return fmt.Sprintf(
		"{apiVersion: kubeflow.org/v1, kind: Profile, metadata: {name: %s}, "+
			"spec: {owner: {kind: User, name: %[1]s@example.com}, %s}}\n---\n",
		name, spec)
}

// namespaceYAML is what the Profile's controller and Kubernetes' own make.
func namespaceYAML(name string) string {
	return fmt.Sprintf(`{apiVersion: v1, kind: Namespace, metadata: {name: %s,
    labels: {app.kubernetes.io/part-of: kubeflow-profile}}}
---
{apiVersion: v1, kind: ServiceAccount, metadata: {name: default, namespace: %[1]s}}
---
{apiVersion: v1, kind: ServiceAccount, metadata: {name: default-editor, namespace: %[1]s},
    imagePullSecrets: [{name: own}]}
---
`, name)
}

func await(t *testing.T, c *testenv.Cluster, apiVersion, kind, namespace, name,
	want string) (found *unstructured.Unstructured) {
	t.Helper()
	var wanted any
	check(t, yaml.Unmarshal([]byte(want), &wanted))
	testenv.Eventually(t, func() error {
		var content any
		found = c.Get(t, apiVersion, kind, namespace, name)
		if found != nil {
			decode(t, found.Object, &content)
		}
		if !contains(content, wanted) {
			return fmt.Errorf("%s %s/%s lacks %s: %v", kind, namespace, name, want, content)
		}
		return nil
	})
	return found
}

// TestProfilesThatUsersMake runs kfctl's two scripts against a real API server.
func TestProfilesThatUsersMake(t *testing.T) {
	got, c := release(t, current, "", everyday).withFiles().revealed(), testenv.Start(t, testenv.Options{})
	c.Apply(t, "{apiVersion: v1, kind: Namespace, metadata: {name: kubeflow}}")
	for _, o := range got.Objects {
		isNeeded := o.GetName() == "profiles.kubeflow.org" || o.GetName() == "poddefaults.kubeflow.org" ||
			slices.Contains([]string{"profile-defaults", "proxy-and-ca", "pull-secret"}, o.Component) &&
				(o.GetNamespace() == "kubeflow" && o.ID().Group == "" || strings.HasPrefix(o.GetKind(), "ClusterRole"))
		if isNeeded {
			c.Apply(t, asYAML(t, o.Object))
		}
	}
	t.Run("defaults", func(t *testing.T) { checkCopier(c, objects{t, got.Bundle}) })
	t.Run("network", func(t *testing.T) { checkNetworkWebhook(c, objects{t, got.Bundle}) })
}

func checkCopier(c *testenv.Cluster, got objects) {
	t := got.t
	c.Apply(t, namespaceYAML("ana")+profileYAML("ana", "")+profileYAML("default", ""))
	runCopier(c, got)
	await(t, c, "v1", "ConfigMap", "ana", "kfctl-ca", "{}")
	c.Apply(t, profileYAML("bo", "resourceQuotaSpec: {hard: {requests.cpu: '64'}}")+namespaceYAML("bo"))
	c.Apply(t,
		namespaceYAML("cy")+
			"{apiVersion: v1, kind: Secret, metadata: {name: token, namespace: cy}, stringData: {token: own}}\n---\n"+
			profileYAML("cy", ""))
	for _, name := range []string{"bo", "cy"} {
		await(t, c, "v1", "ServiceAccount", name, "default-editor", "imagePullSecrets: [{name: own}, {name: pull}]")
	}
	encoded := func(text string) string { return base64.StdEncoding.EncodeToString([]byte(text)) }
	await(t, c, "v1", "Secret", "bo", "pull", "type: kubernetes.io/dockerconfigjson")
	await(t, c, "v1", "Secret", "bo", "token", "data: {token: "+encoded("a-shared-token")+"}")
	await(t, c, "v1", "Secret", "cy", "token", "data: {token: "+encoded("own")+"}")
	await(t, c, "v1", "Secret", "bo", "kfctl-proxy",
		"data: {url: "+encoded(got.data("Secret kubeflow/kfctl-proxy", "url"))+"}")
	await(t, c, "v1", "LimitRange", "cy", "kfctl-quota-defaults", "{}")
	await(t, c, "v1", "ResourceQuota", "cy", "kfctl-default-quota",
		"spec: {hard: {cpu: '4', requests.nvidia.com/gpu: '1'}}")
	await(t, c, "rbac.authorization.k8s.io/v1", "RoleBinding", "bo", "support", "roleRef: {name: cluster-admin}")
	await(t, c, "kubeflow.org/v1alpha1", "PodDefault", "bo", "kfctl-pipelines-token", "{}")
	await(t, c, "kubeflow.org/v1alpha1", "PodDefault", "bo", "data",
		"{metadata: {ownerReferences: [{kind: ClusterRole}]}, spec: {desc: Shared data 🗂, env: [{value: bo}]}}")
	quota := await(t, c, "v1", "ResourceQuota", "bo", "kfctl-default-quota", "{}")
	same(t, []string{asYAML(t, quota.Object["spec"])}, "hard:\n  requests.nvidia.com/gpu: \"1\"\n")
	for _, data := range []*unstructured.Unstructured{
		await(t, c, "v1", "PersistentVolumeClaim", "bo", "data", "spec: {volumeName: data-bo}"),
		await(t, c, "v1", "PersistentVolume", "", "data-bo", "spec: {persistentVolumeReclaimPolicy: Retain}"),
	} {
		if len(data.GetOwnerReferences()) > 0 {
			t.Errorf("%s would go with its default", data.GetKind())
		}
	}
	if c.Get(t, "v1", "Secret", "default", "kfctl-proxy") != nil || c.Get(t, "v1", "Secret", "ana", "token") != nil {
		t.Error("it has written to a namespace that is no Profile's, or made what kfctl makes")
	}

	c.Apply(t,
		"{apiVersion: v1, kind: Secret, metadata: {name: kfctl-default-token, namespace: kubeflow}, data: {token: "+
			encoded("next")+"}}")
	await(t, c, "v1", "Secret", "bo", "token", "data: {token: "+encoded("next")+"}")

	checkCopiesAreLetGo(c, got)

	asCopier := rest.CopyConfig(c.Admin)
	asCopier.Impersonate.UserName = "system:serviceaccount:kubeflow:kfctl-profile-defaults"
	core := kubernetes.NewForConfigOrDie(asCopier).CoreV1()
	_, readErr := core.Secrets("kubeflow").Get(t.Context(), "mysql-secret", metav1.GetOptions{})
	for _, err := range []error{
		readErr, core.PersistentVolumeClaims("bo").Delete(t.Context(), "data", metav1.DeleteOptions{}),
		core.PersistentVolumes().Delete(t.Context(), "data-bo", metav1.DeleteOptions{}),
	} {
		if !apierrors.IsForbidden(err) {
			t.Errorf("it has more rights than it needs: %v", err)
		}
	}
}

// checkCopiesAreLetGo checks that copies which must outlast their default have no owner, since the garbage collector
// would delete them with it.
func checkCopiesAreLetGo(c *testenv.Cluster, got objects) {
	t, core := got.t, kubernetes.NewForConfigOrDie(c.Admin).CoreV1()
	isLetGo := func(namespace, name string) {
		testenv.Eventually(t, func() error {
			if owners := c.Get(t, "v1", "Secret", namespace, name).GetOwnerReferences(); len(owners) > 0 {
				return fmt.Errorf("the Secret %s/%s would go with %s", namespace, name, owners[0].Name)
			}
			return nil
		})
	}
	configure := func(settings string) {
		config := got.get("ConfigMap kubeflow/kfctl-profile-defaults").Clone()
		edit.Map(config.Object, "data")["defaults.json"] = settings
		c.Apply(t, asYAML(t, config.Object))
	}
	_, err := core.Secrets("bo").Patch(t.Context(), "pull", types.MergePatchType,
		[]byte(`{"metadata": {"labels": {"kfctl/copy-of": null}}}`), metav1.PatchOptions{})
	check(t, err)
	const order = `"role": "kfctl-default-secrets.token"`
	settings := got.data("ConfigMap kubeflow/kfctl-profile-defaults", "defaults.json")
	configure(strings.Replace(settings, order, order+`, "isKept": true`, 1))
	isLetGo("bo", "pull")
	isLetGo("bo", "token")

	// The workload that made it data has left the defaults, and its PVC is still there.
	configure(settings)
	c.Apply(t, namespaceYAML("ed")+profileYAML("ed", ""))
	await(t, c, "v1", "Secret", "ed", "token", "metadata: {ownerReferences: [{kind: ClusterRole}]}")
	c.Apply(t, namespaceYAML("fay")+profileYAML("fay", ""))
	await(t, c, "v1", "Secret", "fay", "token", "{}")
	isLetGo("bo", "token")
}

func checkNetworkWebhook(c *testenv.Cluster, got objects) {
	t := got.t
	files, python := script(got, "ConfigMap kubeflow/kfctl-network")
	identity := httptest.NewTLSServer(http.NotFoundHandler())
	identity.Close()
	key, err := x509.MarshalPKCS8PrivateKey(identity.TLS.Certificates[0].PrivateKey)
	check(t, err)
	certificate := pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: identity.Certificate().Raw})
	files.write("tls.crt", string(certificate))
	files.write("tls.key", string(pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: key})))
	address := testenv.FreeAddress(t)
	host, port, _ := net.SplitHostPort(address)
	serve(t, append(containerEnv(got, "Deployment kubeflow/kfctl-network"), "POD_IP="+host, "PORT="+port,
		"TLS_FOLDER="+files.dir),
		python, files.dir+"/hook.py")
	webhooks := got.get(object.NewID(object.MutatingWebhooks, "", "zz-kfctl-network").String()).Clone()
	edit.Items(webhooks.Object["webhooks"])[0]["clientConfig"] = map[string]any{"url": "https://" + address,
		"caBundle": certificate}
	c.Apply(t, namespaceYAML("dee")+asYAML(t, webhooks.Object))

	pods := kubernetes.NewForConfigOrDie(c.Admin).CoreV1().Pods("dee")
	admit := func(text string) (*corev1.Pod, error) {
		var pod corev1.Pod
		check(t, yaml.Unmarshal([]byte(text), &pod))
		return pods.Create(t.Context(), &pod, metav1.CreateOptions{DryRun: []string{metav1.DryRunAll}})
	}
	var pod *corev1.Pod
	testenv.Eventually(t, func() (err error) {
		pod, err = admit(`{metadata: {name: a}, spec: {subdomain: job, initContainers: [{name: fetch, image: a}],
    containers: [
  {name: main, image: a, env: [{name: HTTP_PROXY, value: own}]}, {name: istio-proxy, image: a}]}}`)
		if err == nil && len(pod.Spec.InitContainers[0].Env) == 0 {
			return fmt.Errorf("the pod is unchanged")
		}
		return err
	})
	envOf := func(container corev1.Container) (env []string) {
		for _, variable := range container.Env {
			if variable.ValueFrom != nil {
				variable.Value = got.data("Secret kubeflow/"+variable.ValueFrom.SecretKeyRef.Name,
					variable.ValueFrom.SecretKeyRef.Key)
			}
			env = append(env, variable.Name+"="+variable.Value)
		}
		return env
	}
	fetch, main := envOf(pod.Spec.InitContainers[0]), envOf(pod.Spec.Containers[0])
	for address, isProxied := range map[string]bool{
		"pypi.org": true, "ml-pipeline.kubeflow:8888": false, "seaweedfs.kubeflow": false, "model.dee": false,
		"node-0.job": false,
	} {
		if (proxyFor(t, fetch, address) != nil) != isProxied {
			t.Errorf("%s goes the wrong way with %q", address, fetch)
		}
	}
	same(t, []string{lookup(main, "HTTP_PROXY"), lookup(main, "http_proxy"), lookup(main, "SSL_CERT_FILE")}, "own", "",
		"/var/run/kfctl-ca/ca-bundle.crt")
	holds(t, "the pod", asYAML(t, pod.Spec),
		"{volumes: [{configMap: {name: kfctl-ca}}], initContainers: [{volumeMounts: [{mountPath: /var/run/kfctl-ca}]}]}")
	same(t, envOf(pod.Spec.Containers[1]))

	again, err := admit(asYAML(t, corev1.Pod{ObjectMeta: metav1.ObjectMeta{Name: "copy"}, Spec: pod.Spec}))
	check(t, err)
	same(t, envOf(again.Spec.InitContainers[0]), fetch...)
	pod, err = admit(
		"{metadata: {name: b, labels: {kfctl/network: 'false'}}, spec: {containers: [{name: main, image: a}]}}")
	check(t, err)
	same(t, envOf(pod.Spec.Containers[0]))
}
