package ui

import "testing"

func TestTablesFitWithoutLosingText(t *testing.T) {
	header := []string{"NAME", "STATE", "WHAT"}
	rows := [][]string{{"notebooks", "enabled", "Jupyter, VS Code and RStudio servers"}, {"né\tw", "", ""}}
	for width, want := range map[int]string{
		0:  "NAME       STATE    WHAT\nnotebooks  enabled  Jupyter, VS Code and RStudio servers\nné w\n",
		44: "NAME       STATE    WHAT\nnotebooks  enabled  Jupyter, VS Code and\n                    RStudio servers\nné w\n",
		30: "notebooks\n  STATE: enabled\n  WHAT: Jupyter, VS Code and\n    RStudio servers\nné w\n",
	} {
		if got := layOut(header, rows, width); got != want {
			t.Errorf("at a width of %d, got\n%swant\n%s", width, got, want)
		}
	}
}
