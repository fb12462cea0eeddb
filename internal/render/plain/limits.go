package plain

// The limits, which docs/limits.md states. They keep any one file well within 1 GB of memory.
const (
	// maxFileValues counts values with aliases expanded; a mapping costs mappingWeight.
	maxFileValues = 2_000_000
	mappingWeight = 4
	// maxFileBytes and maxObjectBytes count text with aliases expanded.
	maxFileBytes   = 128 << 20
	maxObjectBytes = 16 << 20
	maxDepth       = 200
)
