package jsonnet

import (
	"regexp"
	"strings"

	"github.com/kfctl/kfctl/internal/fault"
)

var (
	ownFramePattern = regexp.MustCompile(`^(kfctl:|<extvar:|During |$)`)
	// quotePatterns match the values that jsonnet's parser and standard library quote. Each keeps its groups.
	quotePatterns = []*regexp.Regexp{
		regexp.MustCompile(`(?s)(\((?:VERBATIM_)?STRING_\w+, ).*(\))`),
		regexp.MustCompile(`(?s)(Unexpected: )["'].*["']()`),
		regexp.MustCompile(`(?s)^().*( is not a base \d+ integer)`),
		regexp.MustCompile(`(?s)(Assertion failed\. ).* != .*()`),
		regexp.MustCompile(`(?s)((?i:failed to parse YAML|not a base64 encoded string|unknown anchor):? ).*()`),
	}
)

// tidy shortens jsonnet's report to the message, without the values in it, and the frames that are in files.
func tidy(report string, secrets []string) string {
	report, isRuntime := strings.CutPrefix(report, "RUNTIME ERROR: ")
	if !isRuntime {
		report, _, _ = strings.Cut(report, "\n") // The rest repeats the program's line.
	}
	message, trace, _ := strings.Cut(report, "\n\t")
	message = fault.Hide(strings.TrimSpace(message), secrets)
	for _, pattern := range quotePatterns {
		message = pattern.ReplaceAllString(message, "${1}"+fault.Hidden+"${2}")
	}
	kept := []string{message}
	for line := range strings.Lines(trace) {
		if frame := strings.Join(strings.Fields(line), " "); !ownFramePattern.MatchString(frame) {
			kept = append(kept, frame)
		}
	}
	return strings.Join(kept, "\n    ")
}
