package kubeflow

import (
	"slices"
	"strings"

	"github.com/kfctl/kfctl/internal/app"
)

// Profile is one that the app declares. Addresses are spelled as their logins are.
type Profile struct {
	Name, Owner  string
	Contributors []string
}

// Profiles returns one for each of Users.
func Profiles(a *app.App) (profiles []Profile) {
	for _, user := range Users(a) {
		profiles = append(profiles, Profile{user.ProfileName(), user.Email, contributorsOf(&a.Access, user)})
	}
	return profiles
}

// People returns the address of everyone whom a Profile admits, once.
func People(a *app.App) (emails []string) {
	seen := map[string]bool{}
	for _, profile := range Profiles(a) {
		for _, email := range slices.Concat([]string{profile.Owner}, profile.Contributors) {
			if key := strings.ToLower(email); !seen[key] {
				seen[key] = true
				emails = append(emails, email)
			}
		}
	}
	return emails
}
