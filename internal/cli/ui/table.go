package ui

import (
	"fmt"
	"io"
	"strings"
	"unicode/utf8"
)

// minWrapped is the narrowest that a last column may be squeezed.
const minWrapped = 24

// Table prints rows in aligned columns under a header. Nothing is cut off to fit a terminal:
// the last column wraps, or else each row becomes a paragraph.
func Table(w io.Writer, header []string, rows [][]string) error {
	_, err := io.WriteString(w, layOut(header, rows, Width(w)))
	return err
}

// layOut takes a width of 0 for no limit.
func layOut(header []string, rows [][]string, width int) string {
	oneLine := strings.NewReplacer("\t", " ", "\n", " ")
	widths := make([]int, len(header))
	var table [][]string
	for _, row := range append([][]string{header}, rows...) {
		cells := make([]string, len(header))
		for i, cell := range row {
			cells[i] = oneLine.Replace(Printable(cell))
			widths[i] = max(widths[i], utf8.RuneCountInString(cells[i]))
		}
		table = append(table, cells)
	}
	last, indent := len(header)-1, 0
	for _, columnWidth := range widths[:last] {
		indent += columnWidth + 2
	}
	fits := width == 0 || indent+widths[last] <= width
	if !fits && width-indent < minWrapped && len(rows) > 0 {
		return paragraphs(table[0], table[1:], width)
	}
	var text strings.Builder
	for _, cells := range table {
		line := ""
		for i, cell := range cells[:last] {
			line += fmt.Sprintf("%-*s", widths[i]+2, cell)
		}
		if !fits {
			cells[last] = hang(cells[last], indent, width)
		}
		text.WriteString(strings.TrimRight(line+cells[last], " ") + "\n")
	}
	return text.String()
}

func paragraphs(header []string, rows [][]string, width int) string {
	var text strings.Builder
	for _, cells := range rows {
		text.WriteString(cells[0] + "\n")
		for i := 1; i < len(cells); i++ {
			if cells[i] == "" {
				continue
			}
			line := strings.TrimPrefix(header[i]+": "+cells[i], ": ")
			if utf8.RuneCountInString(line)+2 > width {
				line = hang(line, 4, width)
			}
			text.WriteString("  " + line + "\n")
		}
	}
	return text.String()
}
