package tables

import (
	"context"
	"errors"

	"github.com/Azure/azure-sdk-for-go/sdk/data/aztables"

	"github.com/signalbox-hq/signalbox/internal/fault"
)

// markerSuffix names a second, empty table that says the first was once
// created. Without it a deleted table would come back empty at the next cold
// start, with every lock free and every group back at its first region.
const markerSuffix = "created"

// create makes the table, unless it has been made before.
func (s *Store) create(ctx context.Context) error {
	_, err := s.marker.GetEntity(ctx, "none", "none", nil)
	if err = classify(err); err == nil || errors.Is(err, errNoRow) {
		return nil
	}
	if !errors.Is(err, errNoTable) {
		return err
	}
	for _, table := range []*aztables.Client{s.table, s.marker} {
		_, err := table.CreateTable(ctx, nil)
		if err = classify(err); err != nil && !errors.Is(err, errTableExists) {
			return err
		}
	}
	return nil
}

func (s *Store) missingTable() error {
	return fault.New(fault.Unavailable, "table_missing",
		"table %[1]s has been deleted, so locks and primaries are unknown; restore it, or to start afresh delete table %[1]s%[2]s too and restart",
		s.name, markerSuffix)
}
