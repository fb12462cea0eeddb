//go:build soak

package database

import (
	"bytes"
	"context"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/kfctl/kfctl/internal/backup/shell"
	"github.com/kfctl/kfctl/internal/backup/shell/shelltest"
	"github.com/kfctl/kfctl/internal/testenv"
)

const password = `p a$s"w\ord`

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func configFor(t *testing.T, bin, user string) Config {
	local := shelltest.Local("sh", "PATH="+bin+":/usr/bin:/bin")
	watched := func(ctx context.Context, script string, stdin io.Reader, stdout io.Writer) error {
		if strings.Contains(script, "p a$s") {
			t.Error("the password is in a script")
		}
		return local(ctx, script, stdin, stdout)
	}
	return Config{
		Shell: func(context.Context) (shell.Shell, error) { return watched, nil },
		Port:  testenv.FreePort(t), User: user, Password: password,
	}
}

func dumpOf(t *testing.T, s Server) []byte {
	t.Helper()
	var dump bytes.Buffer
	must(t, s.Dump(t.Context(), &dump))
	return dump.Bytes()
}

func expectData(t *testing.T, s Server, want bool) {
	t.Helper()
	if got, err := s.HasData(t.Context()); got != want || err != nil {
		t.Errorf("HasData gives %v, %v", got, err)
	}
}

// checkLoad changes the data by upgrade, and loads an earlier dump: first cut off, and then whole.
func checkLoad(t *testing.T, s Server, upgrade func()) {
	before := dumpOf(t, s)
	if size, err := s.Size(t.Context()); size == 0 || err != nil {
		t.Errorf("size %d, %v", size, err)
	}
	upgrade()
	if bytes.Equal(before, dumpOf(t, s)) {
		t.Error("the dump does not show the change")
	}
	for _, size := range []int{len(before) / 2, len(before) - len(trailer)} {
		if s.Load(t.Context(), bytes.NewReader(before[:size])) == nil {
			t.Errorf("%d of %d bytes have passed", size, len(before))
		}
	}
	must(t, s.Load(t.Context(), bytes.NewReader(before)))
	if diff := cmp.Diff(string(before), string(dumpOf(t, s))); diff != "" {
		t.Error(diff)
	}
}

func TestSoakMySQL(t *testing.T) {
	bin, dir := shelltest.Programs(t, "env/bin"), t.TempDir()
	config := configFor(t, bin, "root")
	config.Runs, config.Lineage, config.Trials = "mlpipeline", "metadb", "katib"
	first := filepath.Join(dir, "first.sql")
	must(t, os.WriteFile(first, []byte(`ALTER USER root@localhost IDENTIFIED BY 'p a$s"w\\ord';`+"\n"), 0o600))
	args := []string{"--no-defaults", "--user=root", "--datadir=" + dir + "/data", "--socket=" + dir + "/s", "--mysqlx=OFF",
		"--bind-address=127.0.0.1", "--port=" + config.Port, "--innodb-flush-method=nosync", "--performance-schema=OFF",
		"--innodb-redo-log-capacity=16M", "--innodb-log-writer-threads=OFF", "--disable-log-bin",
		"--character-set-server=utf8mb4", "--collation-server=utf8mb4_0900_ai_ci"}
	must(t, exec.Command(bin+"/mysqld", append(args, "--initialize-insecure", "--init-file="+first)...).Run())
	shelltest.Serve(t, exec.Command(bin+"/mysqld", args...))
	server := mysql{config}
	s, err := server.open(t.Context())
	must(t, err)
	sql := func(text string) string {
		t.Helper()
		rows, err := s.query(t.Context(), text)
		must(t, err)
		return strings.Join(rows, "\n")
	}
	run := func(file, namespace string) {
		text, err := os.ReadFile("testdata/" + file)
		must(t, err)
		sql(strings.NewReplacer("NS-", namespace+"-", "'NS'", "'"+namespace+"'").Replace(string(text)))
	}
	must(t, server.Load(t.Context(), bytes.NewReader(dumpOf(t, server))))
	run("schema.sql", "")
	expectData(t, server, false)
	sql("INSERT INTO mlpipeline.pipelines VALUES ('ours', 'tutorial-of-our-team', '');")
	expectData(t, server, true)
	run("profile.sql", "ann")
	run("profile.sql", "bob")
	expectData(t, server, true)
	sql("CREATE DATABASE `--odd name`; CREATE TABLE `--odd name`.t (b BLOB); INSERT INTO `--odd name`.t VALUES (X'00ff0a');")
	checkLoad(t, server, func() {
		sql("USE mlpipeline; CREATE TABLE newer (a INT); ALTER TABLE jobs ADD b INT; DELETE FROM tasks;")
	})

	// Katib's rows get new numbers.
	rowsWith := func(word string) (rows []string) {
		for line := range strings.Lines(string(dumpOf(t, server))) {
			if strings.Contains(line, word) && !strings.Contains(line, trialLogs) {
				rows = append(rows, line)
			}
		}
		return append(rows, sql("SELECT value FROM katib.observation_logs WHERE trial_name LIKE '"+word+"%' ORDER BY id;"))
	}
	saved, annsRows := dumpOf(t, server), rowsWith("ann-")
	ann := Profile{Namespace: "ann", Trials: []string{"ann-trial"}}
	t.Run("one Profile", func(t *testing.T) {
		sql("USE mlpipeline; DELETE FROM run_details; DELETE FROM pipelines; " +
			"INSERT INTO jobs VALUES ('ann-later', 'ann', 'ann-e', 1); " +
			"UPDATE katib.observation_logs SET trial_name = 'bob-new';")
		bobsRows := rowsWith("bob-")
		for profile, want := range map[string]bool{"ann": true, "nobody": false, "' OR 1 -- ": false} {
			if got, err := server.HasProfile(t.Context(), Profile{Namespace: profile}); got != want || err != nil {
				t.Errorf("HasProfile(%s) gives %v, %v", profile, got, err)
			}
		}
		before := dumpOf(t, server)
		_, err := server.LoadProfile(t.Context(), bytes.NewReader(saved[:len(saved)-1]), ann)
		if err == nil || !bytes.Equal(before, dumpOf(t, server)) {
			t.Errorf("a dump that is cut off has changed rows, or passed: %v", err)
		}
		expectLoaded := func(p Profile, want bool) {
			t.Helper()
			if got, err := server.IsProfileLoaded(t.Context(), p); got != want || err != nil {
				t.Errorf("IsProfileLoaded(%v) gives %v, %v", p, got, err)
			}
		}
		expectLoaded(ann, false)
		for range 2 {
			left, err := server.LoadProfile(t.Context(), bytes.NewReader(saved), ann)
			must(t, err)
			if diff := cmp.Diff([][]string{annsRows, bobsRows, nil},
				[][]string{rowsWith("ann-"), rowsWith("bob-"), left}); diff != "" {
				t.Error(diff)
			}
		}
		expectLoaded(ann, true)
		expectLoaded(Profile{Namespace: "bob"}, false)
		expectLoaded(Profile{Namespace: "ann", Restore: "another"}, false)
		must(t, server.CleanUp(t.Context()))
		if got := sql("SHOW DATABASES LIKE 'kfctl%';"); got != "" {
			t.Errorf("%s is left", got)
		}
	})
	t.Run("one Profile into another install", func(t *testing.T) {
		sql("UPDATE metadb.Context SET name = 'other' WHERE name = 'ann-old'; ALTER TABLE mlpipeline.jobs ADD newer INT;" +
			"CREATE TABLE mlpipeline.newer (a INT);")
		left, err := server.LoadProfile(t.Context(), bytes.NewReader(saved),
			Profile{Namespace: "ann", Trials: []string{"bob-new"}, OthersTrials: []string{"bob-new"}})
		must(t, err)
		got := sql("SELECT Fingerprint, PipelineRunContextId FROM mlpipeline.tasks JOIN mlpipeline.run_details r " +
			"ON r.UUID = RunUUID; SELECT COUNT(*) FROM katib.observation_logs WHERE trial_name = 'bob-new';")
		if len(left) != 3 || got != "\t0\n4" {
			t.Errorf("got %q, and left %q", got, left)
		}
	})
	t.Run("recurring runs", func(t *testing.T) {
		must(t, server.Load(t.Context(), bytes.NewReader(saved)))
		for range 2 {
			must(t, server.RenameRecurringRuns(t.Context(), map[string]string{"ann-job": "ann-jog"}))
			want := strings.ReplaceAll(string(saved), "ann-job", "ann-jog")
			if diff := cmp.Diff(want, string(dumpOf(t, server))); diff != "" {
				t.Error(diff)
			}
		}
	})
	t.Run("switching recurring runs", func(t *testing.T) {
		for _, want := range []string{"1\n0", "0\n0"} {
			isOn := map[string]bool{"ann-jog": want[0] == '1', "deleted": true}
			unknown, err := server.SwitchRecurringRuns(t.Context(), isOn)
			must(t, err)
			got := sql("SELECT Enabled FROM mlpipeline.jobs ORDER BY UUID;")
			if got != want || !slices.Equal(unknown, []string{"deleted"}) {
				t.Errorf("got %q, and %q are unknown", got, unknown)
			}
		}
	})
	t.Run("a Profile with many runs", func(t *testing.T) {
		sql("SET cte_max_recursion_depth = 20000; INSERT INTO mlpipeline.run_details " +
			"(UUID, Namespace, ExperimentUUID, WorkflowRuntimeManifest, PipelineRuntimeManifest) " +
			"WITH RECURSIVE n (i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < 20000) " +
			"SELECT UUID(), 'cy', '', '', '' FROM n; INSERT INTO metadb.Context (type_id, name) " +
			"SELECT 1, UUID FROM mlpipeline.run_details WHERE Namespace = 'cy';")
		ctx, cancel := context.WithTimeout(t.Context(), 30*time.Second)
		defer cancel()
		cy := part{"mlpipeline", pipelinesRows, Profile{Namespace: "cy"}}
		if unknown, err := s.query(ctx, cy.forgetLineage("metadb", true)); sum(unknown) != 0 || err != nil {
			t.Fatalf("%v runs are unknown: %v", unknown, err)
		}
		must(t, server.Load(t.Context(), bytes.NewReader(saved)))
	})
	t.Run("an outside server, with the rights to two databases", func(t *testing.T) {
		sql("CREATE USER app IDENTIFIED BY 'secret'; GRANT ALL ON mlpipeline.* TO app; GRANT ALL ON metadb.* TO app;" +
			"GRANT SELECT ON katib.* TO app;")
		outside := config
		outside.Host, outside.User, outside.Password, outside.Trials = "127.0.0.1", "app", "secret", ""
		outside.Names = []string{"mlpipeline", "metadb"}
		checkLoad(t, MySQL(outside), func() { sql("DELETE FROM metadb.Context;") })
		if bytes.Contains(dumpOf(t, MySQL(outside)), []byte("katib")) {
			t.Error("the dump has a database that is not the app's")
		}
		outside.Password = "wrong"
		if err := MySQL(outside).Dump(t.Context(), io.Discard); err == nil ||
			!strings.Contains(err.Error(), "Access denied") {
			t.Errorf("a wrong password gives %v", err)
		}
	})
}

func TestSoakPostgres(t *testing.T) {
	bin := shelltest.Programs(t, "postgres/bin")
	config := configFor(t, bin, "registry")
	dir, err := os.MkdirTemp("", "postgres")
	must(t, err)
	t.Cleanup(func() { must(t, os.RemoveAll(dir)) })
	must(t, os.Chmod(dir, 0o777))
	must(t, os.WriteFile(dir+"/password", []byte(password), 0o644))
	command := func(name string, args ...string) *exec.Cmd {
		cmd := exec.Command(filepath.Join(bin, name), append(args, "-D", dir+"/data")...)
		cmd.Dir = dir
		if os.Geteuid() == 0 {
			// The database server refuses to run as root.
			cmd.SysProcAttr = &syscall.SysProcAttr{Credential: &syscall.Credential{Uid: 65534, Gid: 65534}}
		}
		return cmd
	}
	output, err := command("initdb", "--no-sync", "-U", "registry", "--pwfile=password", "-A",
		"scram-sha-256").CombinedOutput()
	if err != nil {
		t.Fatalf("%v: %s", err, output)
	}
	shelltest.Serve(t, command("postgres", "-F", "-h", "127.0.0.1", "-p", config.Port, "-k", dir))
	server := postgres{config}
	s, err := server.open(t.Context())
	must(t, err)
	sql := func(database, text string) {
		_, err := s.query(t.Context(), database, text)
		must(t, err)
	}
	sql(lobby, `CREATE DATABASE metadb; CREATE DATABASE "host=odd ""name";`)
	sql("metadb",
		`CREATE TABLE "Type" (a TEXT); INSERT INTO "Type" VALUES ('x'); CREATE TABLE "Context" (id SERIAL, name TEXT);`)
	expectData(t, server, false)
	sql("metadb", `INSERT INTO "Context" (name) VALUES (E'it''s\n\\.\n');`)
	expectData(t, server, true)
	checkLoad(t, server, func() { sql("metadb", `CREATE TABLE newer (a INT); DELETE FROM "Context";`) })
}
