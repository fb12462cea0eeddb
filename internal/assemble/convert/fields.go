package convert

// fields is a JSON object that may be malformed: a value of the wrong type reads as absent,
// and is left for the API server to report.
type fields map[string]any

func asFields(value any) fields {
	m, _ := value.(map[string]any)
	return m
}

// child returns the object under key, or nil.
func (f fields) child(key string) fields { return asFields(f[key]) }

// ensure returns the object under key, adding it if absent. The result can always be written to.
func (f fields) ensure(key string) fields {
	f.setDefault(key, map[string]any{})
	if child := f.child(key); child != nil {
		return child
	}
	return fields{}
}

func (f fields) list(key string) []any {
	items, _ := f[key].([]any)
	return items
}

// children returns the objects in the list under key.
func (f fields) children(key string) []fields {
	var out []fields
	for _, item := range f.list(key) {
		if child := asFields(item); child != nil {
			out = append(out, child)
		}
	}
	return out
}

func (f fields) text(key string) string {
	s, _ := f[key].(string)
	return s
}

func (f fields) setDefault(key string, value any) {
	if f[key] == nil || f[key] == "" {
		f[key] = value
	}
}

// take removes key and returns its value.
func (f fields) take(key string) any {
	value := f[key]
	delete(f, key)
	return value
}

// move puts the value of key, if there is one, under newKey in to.
func (f fields) move(key string, to fields, newKey string) bool {
	value := f.take(key)
	if value != nil {
		to[newKey] = value
	}
	return value != nil
}

func (f fields) drop(keys ...string) {
	for _, key := range keys {
		delete(f, key)
	}
}
