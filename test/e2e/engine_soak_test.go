//go:build soak

package e2e

import "testing"

// Each life is killed in four stages, so this makes 200 kills.
func TestSoakKills(t *testing.T) { killInEachStage(t, 50) }
