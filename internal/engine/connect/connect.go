// Package connect opens the engines of a configuration, whatever their types.
package connect

import (
	"github.com/Azure/azure-sdk-for-go/sdk/azcore"

	"github.com/signalbox-hq/signalbox/internal/engine"
	"github.com/signalbox-hq/signalbox/internal/engine/datafactory"
	"github.com/signalbox-hq/signalbox/internal/store"
)

// Secrets is where engines get their credentials. Either may be nil if no engine needs it.
type Secrets struct {
	Credential azcore.TokenCredential
	Getenv     func(string) string
}

// Engines returns the engines of a configuration that has been validated, without contacting any.
func Engines(config engine.Config, db *store.DB, secrets Secrets) engine.Set {
	return engine.NewSet(config, func(p engine.Profile) engine.Engine {
		return datafactory.New(p, datafactory.Options{DB: db, Credential: secrets.Credential})
	})
}

// Visitor prunes what engines keep in the store.
func Visitor(db *store.DB) store.Visitor { return datafactory.Visitor(db) }
