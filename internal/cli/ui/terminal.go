// Package ui shows progress, tables and faults, in colour on a terminal and plainly elsewhere.
package ui

import (
	"io"
	"os"
	"strings"
	"unicode"

	"golang.org/x/term"
)

// Color is an ANSI style.
type Color string

// The colours in use.
const (
	Bold   Color = "1"
	Dim    Color = "2"
	Red    Color = "31"
	Green  Color = "32"
	Yellow Color = "33"
	Cyan   Color = "36"
)

// IsTerminal reports whether stream is a terminal.
func IsTerminal(stream any) bool {
	file, ok := fileOf(stream)
	return ok && term.IsTerminal(int(file.Fd()))
}

// Painter colours text, or leaves it alone.
type Painter bool

// PainterFor colours only on a terminal, and heeds NO_COLOR.
func PainterFor(w io.Writer) Painter {
	return Painter(canMoveCursor(w) && os.Getenv("NO_COLOR") == "")
}

// Paint makes text safe to print, and colours it.
func (p Painter) Paint(color Color, text string) string {
	text = Printable(text)
	if !p || text == "" || color == "" {
		return text
	}
	return "\x1b[" + string(color) + "m" + text + "\x1b[0m"
}

// Printable replaces control characters, so that text from a manifest or a cluster cannot drive the terminal.
func Printable(text string) string {
	return strings.Map(func(r rune) rune {
		if unicode.IsControl(r) && r != '\n' && r != '\t' {
			return unicode.ReplacementChar
		}
		return r
	}, text)
}

func canMoveCursor(w io.Writer) bool {
	file, ok := fileOf(w)
	return ok && IsTerminal(file) && os.Getenv("TERM") != "dumb" && enableEscapes(file)
}

// Width returns the columns of a terminal, and 0 for any other stream.
func Width(w io.Writer) (width int) {
	if IsTerminal(w) {
		width, _ = terminalSize(w)
	}
	return width
}

func terminalSize(w io.Writer) (width, height int) {
	if file, ok := fileOf(w); ok {
		if width, height, err := term.GetSize(int(file.Fd())); err == nil && width > 0 && height > 0 {
			return width, height
		}
	}
	return 80, 24
}
