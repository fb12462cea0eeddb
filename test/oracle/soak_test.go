//go:build soak

package oracle

import "testing"

func TestSoakOracle(t *testing.T) { judge(t, 10_000) }
