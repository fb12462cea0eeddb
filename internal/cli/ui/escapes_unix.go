//go:build unix

package ui

import "os"

func enableEscapes(*os.File) bool { return true }
