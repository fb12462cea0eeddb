package object

import "encoding/base64"

// FoldStringData moves a Secret's stringData to its data, the only place where the server tracks who owns a key.
// A null is an empty value. What is not text stays in stringData, for the schema check to report.
func (o *Object) FoldStringData() {
	texts, hasTexts := o.Object["stringData"].(map[string]any)
	data, hasData := o.Object["data"].(map[string]any)
	if o.ID().GroupKind() != Secret || !hasTexts || !hasData && o.Object["data"] != nil {
		return
	}
	if !hasData {
		data = map[string]any{}
	}
	for key, value := range texts {
		if text, isText := value.(string); isText || value == nil {
			data[key] = base64.StdEncoding.EncodeToString([]byte(text))
			delete(texts, key)
		}
	}
	if len(data) > 0 {
		o.Object["data"] = data
	}
	if len(texts) == 0 {
		delete(o.Object, "stringData")
	}
}
