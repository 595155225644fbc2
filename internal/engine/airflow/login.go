package airflow

import (
	"context"
	"net/http"
	"time"

	"github.com/signalbox-hq/signalbox/internal/engine"
	"github.com/signalbox-hq/signalbox/internal/engine/rest"
)

const (
	// keepToken is well within a token's default life of a day. One that ends sooner is replaced when it is refused.
	keepToken = time.Hour
	// keepDenial keeps a wrong password from being tried at every poll, which could lock the account.
	keepDenial = 30 * time.Second
)

func (a *Airflow) login() *rest.Login {
	switch p := a.profile; {
	case p.Token() != engine.Token{}:
		return rest.LoginWith(a.opts, p.Token())
	case a.isVersion2() && p.Username != "":
		return rest.Basic(a.opts, p.Username, p.PasswordEnv)
	case a.isVersion2():
		return nil
	}
	return rest.Bearer(a.opts, a.fetchToken)
}

// fetchToken logs in to version 3. Without a user it asks for the token that
// an installation which lets everyone in hands out.
func (a *Airflow) fetchToken(ctx context.Context) (rest.Grant, error) {
	service := rest.Service{Title: "the login of " + a.profile.Title(), URL: a.profile.URL}
	method, body := http.MethodGet, any(nil)
	if a.profile.Username != "" {
		password, err := a.opts.Secret(a.profile.PasswordEnv)
		if err != nil {
			return rest.Grant{}, err
		}
		service.Secrets = []string{password}
		method, body = http.MethodPost, map[string]string{"username": a.profile.Username, "password": password}
	}
	var reply struct {
		Token string `json:"access_token"`
	}
	err := rest.New(service, a.opts).Call(ctx, method, "/auth/token", body, &reply)
	denied := rest.Grant{RenewAt: a.opts.DB.Clock().Add(keepDenial)}
	// The error loses its status, which would pass for that of the call that needed the token.
	switch status := rest.RefusalOf(err).Status; {
	case status == http.StatusForbidden && body == nil:
		return denied, engine.Unavailable("%s wants a login; give it username and passwordEnv", a.profile.Title())
	case status == http.StatusUnauthorized, status == http.StatusForbidden:
		return denied, engine.Unavailable("%v", err)
	case err != nil:
		return rest.Grant{}, engine.Unavailable("%v", a.withVersionHint(err))
	case reply.Token == "":
		return rest.Grant{}, engine.Unavailable("%s sent no token", service.Title)
	}
	return rest.Grant{Token: reply.Token, RenewAt: a.opts.DB.Clock().Add(keepToken)}, nil
}
