package kubeflow

import (
	"fmt"
	"testing"

	"github.com/kfctl/kfctl/internal/app"
)

func TestPeopleAndProfiles(t *testing.T) {
	listed := []app.User{
		{Email: "ana@example.com", Profile: "vision", Contributors: []string{"BO@example.com", "cy@example.com"}},
		{Email: "bo@example.com", Profile: "bo", Contributors: []string{"Cy@example.com"}},
	}
	for _, c := range []struct {
		access           app.Access
		profiles, people string
	}{
		{app.Access{}, "[{kubeflow-user-example-com user@example.com []}]", "[user@example.com]"},
		{app.Access{Login: app.LoginIAP}, "[]", "[]"},
		{
			app.Access{Users: listed},
			"[{vision ana@example.com [bo@example.com cy@example.com]} {bo bo@example.com [Cy@example.com]}]",
			"[ana@example.com bo@example.com cy@example.com]",
		},
	} {
		a := &app.App{Access: c.access}
		if profiles, people := fmt.Sprint(Profiles(a)), fmt.Sprint(People(a)); profiles != c.profiles || people != c.people {
			t.Errorf("%+v: got %s and %s", c.access, profiles, people)
		}
	}
}
