package main

import (
	"regexp"
	"slices"
	"strings"

	routev3 "github.com/envoyproxy/go-control-plane/envoy/config/route/v3"
	matcherv3 "github.com/envoyproxy/go-control-plane/envoy/type/matcher/v3"
)

func all[T any](items []T, holds func(T) bool) bool {
	return !slices.ContainsFunc(items, func(item T) bool { return !holds(item) })
}

func (e *exchange) matchString(matcher *matcherv3.StringMatcher, text string) bool {
	fold := func(s string) string { return s }
	if matcher.GetIgnoreCase() {
		fold = strings.ToLower
	}
	switch m := matcher.GetMatchPattern().(type) {
	case *matcherv3.StringMatcher_Exact:
		return fold(text) == fold(m.Exact)
	case *matcherv3.StringMatcher_Prefix:
		return strings.HasPrefix(fold(text), fold(m.Prefix))
	case *matcherv3.StringMatcher_Suffix:
		return strings.HasSuffix(fold(text), fold(m.Suffix))
	case *matcherv3.StringMatcher_SafeRegex:
		return e.matchRegex(m.SafeRegex.Regex, text)
	}
	return e.cannot(matcher)
}

func (e *exchange) matchRegex(pattern, text string) bool {
	matched, err := regexp.MatchString("^(?:"+pattern+")$", text)
	if err != nil {
		return e.cannot(err)
	}
	return matched
}

func (e *exchange) matchHeader(matcher *routev3.HeaderMatcher) bool {
	values := e.r.Header.Values(matcher.Name)
	pseudo := map[string]string{
		":authority": e.r.Host, ":method": e.r.Method, ":path": e.r.RequestURI, ":scheme": e.scheme(),
	}
	if value, ok := pseudo[matcher.Name]; ok {
		values = []string{value}
	}
	present := len(values) > 0 || matcher.TreatMissingHeaderAsEmpty
	switch m := matcher.HeaderMatchSpecifier.(type) {
	case *routev3.HeaderMatcher_PresentMatch:
		return (present == m.PresentMatch) != matcher.InvertMatch
	case *routev3.HeaderMatcher_StringMatch:
		return present && e.matchString(m.StringMatch, strings.Join(values, ",")) != matcher.InvertMatch
	}
	return e.cannot(matcher)
}

func (e *exchange) matchMetadata(matcher *matcherv3.MetadataMatcher) bool {
	var path []string
	for _, segment := range matcher.Path {
		path = append(path, segment.GetKey())
	}
	return e.matchValue(matcher.Value, descend(e.metadata[matcher.Filter], path)) != matcher.Invert
}

func (e *exchange) matchValue(matcher *matcherv3.ValueMatcher, value any) bool {
	switch m := matcher.GetMatchPattern().(type) {
	case *matcherv3.ValueMatcher_StringMatch:
		text, ok := value.(string)
		return ok && e.matchString(m.StringMatch, text)
	case *matcherv3.ValueMatcher_ListMatch:
		items, _ := value.([]any)
		return slices.ContainsFunc(items, func(item any) bool { return e.matchValue(m.ListMatch.GetOneOf(), item) })
	case *matcherv3.ValueMatcher_OrMatch:
		matches := func(one *matcherv3.ValueMatcher) bool { return e.matchValue(one, value) }
		return slices.ContainsFunc(m.OrMatch.ValueMatchers, matches)
	}
	return e.cannot(matcher)
}

// descend returns nil where the path leads nowhere.
func descend(value any, path []string) any {
	for _, key := range path {
		fields, _ := value.(map[string]any)
		value = fields[key]
	}
	return value
}
