package main

import (
	"encoding/base64"
	"encoding/json"
	"fmt"
	"net/http"
	"strings"

	jwtv3 "github.com/envoyproxy/go-control-plane/envoy/extensions/filters/http/jwt_authn/v3"
	"github.com/go-jose/go-jose/v4"
	"github.com/go-jose/go-jose/v4/jwt"
)

const jwtFilter = "envoy.filters.http.jwt_authn"

// authenticate is the filter jwt_authn as Istio sets it up: a request may have no token, but not a bad one.
func (e *exchange) authenticate(config *jwtv3.JwtAuthentication) bool {
	for _, provider := range config.Providers {
		for _, claim := range provider.ClaimToHeaders {
			e.r.Header.Del(claim.HeaderName)
		}
	}
	var refusal error
	for _, provider := range config.Providers {
		token := e.token(provider)
		if token == "" {
			continue
		}
		claims, err := verify(provider, token)
		if err == nil {
			e.publish(provider, claims)
			return true
		}
		refusal = err
	}
	return refusal == nil || e.reply(http.StatusUnauthorized, fmt.Sprintf("jwt_authn_access_denied{%v}", refusal))
}

func (e *exchange) token(provider *jwtv3.JwtProvider) string {
	places := provider.FromHeaders
	if len(places) == 0 {
		places = []*jwtv3.JwtHeader{{Name: "Authorization", ValuePrefix: "Bearer "}}
	}
	for _, place := range places {
		if token, ok := strings.CutPrefix(e.r.Header.Get(place.Name), place.ValuePrefix); ok && token != "" {
			return token
		}
	}
	return ""
}

// verify uses only the keys that istiod fetched from the issuer and put into the configuration.
func verify(provider *jwtv3.JwtProvider, text string) (map[string]any, error) {
	token, err := jwt.ParseSigned(text, []jose.SignatureAlgorithm{jose.RS256, jose.ES256})
	if err != nil {
		return nil, err
	}
	var keys jose.JSONWebKeySet
	if err := json.Unmarshal([]byte(provider.GetLocalJwks().GetInlineString()), &keys); err != nil {
		return nil, fmt.Errorf("istiod sent no usable keys of %s: %w", provider.Issuer, err)
	}
	var standard jwt.Claims
	var claims map[string]any
	for _, key := range keys.Keys {
		if err := token.Claims(key, &standard, &claims); err == nil {
			return claims, standard.Validate(jwt.Expected{Issuer: provider.Issuer, AnyAudience: provider.Audiences})
		}
	}
	return nil, fmt.Errorf("no key that istiod sent for %s has signed the token", provider.Issuer)
}

func (e *exchange) publish(provider *jwtv3.JwtProvider, claims map[string]any) {
	e.metadata[jwtFilter] = map[string]any{provider.PayloadInMetadata: claims}
	for _, claim := range provider.ClaimToHeaders {
		switch value := descend(claims, strings.Split(claim.ClaimName, ".")).(type) {
		case nil:
		case []any, map[string]any:
			encoded, _ := json.Marshal(value)
			e.r.Header.Set(claim.HeaderName, base64.StdEncoding.EncodeToString(encoded))
		default:
			e.r.Header.Set(claim.HeaderName, fmt.Sprint(value))
		}
	}
	if !provider.Forward {
		e.r.Header.Del("Authorization")
	}
}
