package witness

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/signalbox-hq/signalbox/internal/event"
	"github.com/signalbox-hq/signalbox/internal/fault"
	"github.com/signalbox-hq/signalbox/internal/names"
	"github.com/signalbox-hq/signalbox/internal/store"
)

// Settlement is an operator's word on a group that may have been renamed, or was restored.
type Settlement struct {
	Group, Reason string
	// RenamedFrom says that it is that group, and carries on from where it was.
	RenamedFrom string
	// Primary says instead that it is a new group, and starts there; or after a restore, where it is.
	Primary string
}

// Settle stores a group that was held back because it might have been renamed, or confirms a restored one.
func (s *Service) Settle(ctx context.Context, by event.Actor, req Settlement) (*Group, error) {
	spec, err := s.specOf(req.Group)
	if err != nil {
		return nil, err
	}
	if (req.RenamedFrom == "") == (req.Primary == "") {
		return nil, fault.Invalidf("send either renamedFrom, to carry on a stored group, or primary, to start a new one")
	}
	if err := names.Reason(req.Reason); err != nil {
		return nil, err
	}
	err = s.db.RetryConflicts(ctx, func(int) error {
		g, err := s.read(ctx, spec)
		if err != nil {
			return err
		}
		if req.RenamedFrom != "" {
			return s.settleAsRenamed(ctx, by, g, req)
		}
		return s.settleAsNew(ctx, by, g, req)
	})
	if err != nil {
		return nil, err
	}
	return s.open(ctx, spec)
}

func (s *Service) settleAsNew(ctx context.Context, by event.Actor, g *Group, req Settlement) error {
	primary, err := g.spec.knownRegion(req.Primary)
	switch {
	case err != nil:
		return err
	case g.mayConfirm(primary):
		return s.commit(ctx, g, g.confirm(primary, by.Name, req.Reason))
	case !g.record.Exists():
		return s.commit(ctx, g, g.create(primary, by.Name, req.Reason))
	case (g.ID() == names.Fold(g.Name()) || g.standing.Floor > 0) && g.IsPrimary(primary):
		return nil // a repeat
	}
	return alreadySettled(g)
}

func (s *Service) settleAsRenamed(ctx context.Context, by event.Actor, g *Group, req Settlement) error {
	former, err := s.read(ctx, &spec{name: req.RenamedFrom})
	switch {
	case err != nil:
		return err
	case !former.record.Exists():
		return fault.New(fault.NotFound, "unknown_group", "no group %s is stored", names.Quote(req.RenamedFrom))
	case g.ID() == former.ID():
		return nil // a repeat
	case g.record.Exists():
		return alreadySettled(g)
	}
	orphans, err := s.orphans(ctx)
	if err != nil {
		return err
	}
	if !slices.ContainsFunc(orphans, func(orphan state) bool { return orphan.ID == former.ID() }) {
		if again, err := s.read(ctx, g.spec); err != nil || again.ID() == former.ID() {
			return err // a copy of this request has just landed
		}
		return fault.New(fault.Conflict, "group_in_use", "group %s is still in the configuration, under that name or a later one", names.Quote(req.RenamedFrom))
	}
	// The new name only points to the old record, so grants, admissions and
	// history carry over, and instances that still use the old name agree.
	tx := s.db.Begin(g.record.Key)
	g.record.Value = state{ID: former.ID()}
	g.record.Save(tx, time.Time{})
	event.Record(tx, g.Now(), event.Event{
		Kind: event.WitnessRenamed, By: by.Name, Group: g.Name(), Region: former.Primary(), Epoch: former.Epoch(),
		Message: fmt.Sprintf("Group %s carries on from %s: %s", names.Quote(g.Name()), names.Quote(req.RenamedFrom), req.Reason),
	})
	return tx.Commit(ctx)
}

// PresentName returns the name that a group has in this configuration, given any that it has had.
func (s *Service) PresentName(ctx context.Context, name string) (string, error) {
	if s.specs[names.Fold(name)] != nil {
		return name, nil
	}
	former, err := s.Stored(ctx, name)
	if err != nil {
		return "", err
	}
	for _, present := range s.names {
		if g, err := s.read(ctx, s.specs[names.Fold(present)]); err != nil || g.ID() == former.ID() {
			return present, err
		}
	}
	return "", s.unknownGroup(name)
}

// checkSoleName refuses a renamed group whose first name is in use again: a
// failover of either would move both.
func (s *Service) checkSoleName(g *Group) error {
	if first := s.specs[g.ID()]; first != nil && first != g.spec {
		return fault.New(fault.Conflict, "group_unsettled", "group %s was renamed from %s, so that name cannot be used for another group; remove or rename it in the configuration",
			names.Quote(g.Name()), names.Quote(first.name))
	}
	return nil
}

func alreadySettled(g *Group) error {
	return fault.New(fault.Conflict, "group_settled", "group %s is already stored, with primary %s; a failover moves it", names.Quote(g.Name()), names.Quote(g.Primary()))
}

func (s *Service) createUnlessRenamed(ctx context.Context, g *Group) error {
	if err := s.checkNew(ctx, g); err != nil {
		return err
	}
	return s.commit(ctx, g, g.create(g.spec.regions[0], event.System.Name, "it is the first region in the configuration"))
}

// checkNew is for a group that is not stored. If a stored group with one of the same
// regions has left the configuration, this may be that group under a new name,
// and starting it at its first region could move a primary.
func (s *Service) checkNew(ctx context.Context, g *Group) error {
	if len(g.spec.regions) == 0 {
		return s.unknownGroup(g.Name())
	}
	orphans, err := s.orphans(ctx)
	if err != nil {
		return err
	}
	for _, orphan := range orphans {
		if slices.ContainsFunc(orphan.Regions, func(region string) bool { _, shared := g.spec.region(region); return shared }) {
			return fault.New(fault.Conflict, "group_unsettled",
				"group %[1]s is new, and stored group %[2]s (primary %[3]s, epoch %[4]d) has left the configuration; "+
					"if it was renamed: signalbox witness settle %[1]s --renamed-from %[2]s --reason WHY; if not: signalbox witness settle %[1]s --primary %[5]s --reason WHY",
				names.Quote(g.Name()), names.Quote(orphan.ID), names.Quote(orphan.Primary), orphan.Epoch, names.Quote(g.spec.regions[0]))
		}
	}
	return g.checkRestored()
}

// orphans returns the stored groups that no configured name leads to.
func (s *Service) orphans(ctx context.Context) ([]state, error) {
	configured := map[store.Key]bool{}
	for name := range s.specs {
		configured[groups.Key(store.HomeOf(name))] = true
	}
	var stored []state
	inUse := map[string]bool{}
	for record, err := range groups.All(ctx, s.db, "") {
		if err != nil {
			return nil, err
		}
		stored = append(stored, record.Value)
		inUse[record.Value.ID] = inUse[record.Value.ID] || configured[record.Key]
	}
	return slices.DeleteFunc(stored, func(g state) bool { return inUse[g.ID] }), nil
}
