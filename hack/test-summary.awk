# Shortens the output of "go test -v" to each package's result, the slow tests, and all that a skipped or failed test said.
/^=== (RUN|CONT|NAME|PAUSE) / { test = $3; next }
/^--- PASS: / && substr($4, 2) + 0 >= 30 { print; fflush() }
/^ *--- PASS: / { passed++; delete said[$3]; next }
/^ *--- (SKIP|FAIL): / {
	if ($2 == "SKIP:") skipped++; else failed++
	print; printf "%s", said[$3]; delete said[$3]; fflush(); next
}
/^(PASS|\?.*no test files\]|.*no tests to run\]?)$/ { next }
/^(ok|FAIL)/ {
	# What a test said before a panic or a timeout has no result line.
	for (name in said) { if ($1 == "FAIL") printf "%s", said[name]; delete said[name] }
	test = ""; print; fflush(); next
}
test == "" { print; next }
{ said[test] = said[test] $0 "\n" }
END { printf "%d passed, %d failed, %d skipped\n", passed, failed, skipped }
