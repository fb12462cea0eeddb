// Package junit writes the test reports that CI systems read.
package junit

import (
	"encoding/xml"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/kfctl/kfctl/internal/textfile"
)

// Case is one result. It has failed if Failure is set.
type Case struct {
	Name    string
	Took    time.Duration
	Failure string
	// Skipped says why the case was not run.
	Skipped string
}

type suiteXML struct {
	Name     string    `xml:"name,attr"`
	Tests    int       `xml:"tests,attr"`
	Failures int       `xml:"failures,attr"`
	Time     float64   `xml:"time,attr"`
	Cases    []caseXML `xml:"testcase"`
}

type caseXML struct {
	Name      string      `xml:"name,attr"`
	ClassName string      `xml:"classname,attr"`
	Time      float64     `xml:"time,attr"`
	Failure   *messageXML `xml:"failure"`
	Skipped   *messageXML `xml:"skipped"`
}

type messageXML struct {
	Message string `xml:"message,attr"`
	Text    string `xml:",chardata"`
}

// Write stores one suite, whose cases ran side by side, at path.
func Write(path, suite string, cases []Case) error {
	s := suiteXML{Name: suite, Tests: len(cases)}
	for _, c := range cases {
		entry := caseXML{Name: c.Name, ClassName: suite, Time: c.Took.Round(time.Millisecond).Seconds()}
		if c.Failure != "" {
			message, _, _ := strings.Cut(c.Failure, "\n")
			entry.Failure = &messageXML{message, c.Failure}
			s.Failures++
		} else if c.Skipped != "" {
			entry.Skipped = &messageXML{Message: c.Skipped}
		}
		s.Time, s.Cases = max(s.Time, entry.Time), append(s.Cases, entry)
	}
	text, err := xml.MarshalIndent(struct {
		XMLName xml.Name `xml:"testsuites"`
		Suite   suiteXML `xml:"testsuite"`
	}{Suite: s}, "", "  ")
	if err != nil {
		return err
	}
	if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
		return err
	}
	return textfile.Write(path, []byte(xml.Header+string(text)+"\n"), 0o644)
}
