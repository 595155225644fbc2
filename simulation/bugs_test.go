package simulation_test

// bug is a mistake that a maintainer might make: in file, right becomes wrong.
type bug struct{ name, file, right, wrong string }

var bugs = []bug{
	{"a planned move keeps its epoch", "witness/transition.go", "= to, s.Epoch+1,", "= to, s.Epoch+map[bool]int64{true: 1}[s.Forced],"},
	{"a stale failover is obeyed", "witness/transition.go", "case req.ExpectEpoch != g.Epoch():", "case req.ExpectEpoch > g.Epoch():"},
	{"a failover ignores the cooldown", "internal/recovery/policy.go", "s.since.Add(g.Cooldown)", "s.since"},
	{"a renamed group starts again", "witness/rename.go", "return shared })", "return shared && false })"},
	{"an admission is not conditional on the group", "witness/run.go", "door.Save(tx, time.Time{})", "_ = door"},
	{"a drain forces at its deadline", "witness/service.go", "g.endDrain(DrainTimedOut, event.System.Name, \"admitted runs had not ended by the deadline\")", "g.finishDrain()"},
	{"a drain goes on admitting", "internal/gate/admission.go", "if a.group.Drain() == nil {", "if a.group.Drain() == nil || a.req.Lock == \"\" {"},
	{"a drain turns children away", "internal/gate/admission.go", "a.anyAdmitted(ctx, a.req.Parent)", "a.anyAdmitted(ctx)"},
	{"a drain does not wait for a run's lock", "internal/gate/runs.go", "case admitted && (locks.Holds || run.Outlasts(now.Earliest)):", "case admitted && run.Outlasts(now.Earliest):"},
	{"a failover voids no grant", "lock/settle.go", "return s.Epoch < e[s.GroupID]", "return s.Epoch+1 < e[s.GroupID]"},
	{"a run is repeated while it may be writing", "internal/recovery/rules.go", "case c.safe:", "case c.safe || c.Started:"},
	{"a cancel leaves the children", "internal/engine/datafactory/factory.go", "if target.ended() {", "if target.ended() && false {"},
	{"a step outlives its lease", "internal/recovery/pass.go", "const trusted = lease - time.Second", "const trusted = time.Hour"},
	{"the old primary keeps its triggers", "internal/recovery/transition.go", "r.Name != to.Name, StopTriggers", "r.Name != to.Name && !m.Forced, StopTriggers"},

	{"a record is overwritten whoever wrote it last", "internal/store/record.go", "Expect: r.version, Value: value}", "Expect: map[bool]Version{true: Present}[r.Exists()], Value: value}"},
	{"a write whose reply was lost is decided again", "internal/store/tx.go", "if resent && errors.Is(err, ErrConflict) {", "if resent && false {"},
	{"a lease starts at the early end of the store's second", "internal/store/store.go", "return n.Latest.Add(d)", "return n.Earliest.Add(d)"},
	{"a lease expires by the instance's clock", "lock/update.go", "now: record.Now, by: by", "now: store.NowWithin(s.db.Clock(), 1e9), by: by"},
	{"a semaphore has room for one more", "lock/acquire.go", "case c.ahead(req.Owner) < c.rules.Capacity-len(c.grants()):", "case c.ahead(req.Owner) < c.rules.Capacity*3/2-len(c.grants()):"},
	{"a token is only the time", "lock/acquire.go", "max(c.LastToken+1, ", "max(c.LastToken, "},
	{"a newcomer jumps the queue", "lock/acquire.go", "case c.ahead(req.Owner) < c.rules.Capacity", "case 0 < c.rules.Capacity"},
	{"an expiry raises no alert", "lock/settle.go", "more)).Alert = true", "more)).Alert = more != \"\""},
	{"a silent engine frees the lock", "internal/engine/watch.go", "case status.Ended():", "case status.Ended(), status.Cause != nil:"},
	{"a lock is freed before queries show the children", "internal/engine/datafactory/status.go", "case unsettled && !childless[r.Pipeline]:", "case unsettled && false:"},
	{"a run's age is taken from the instance's clock", "internal/engine/datafactory/status.go", "began: f.db.Time()", "began: f.db.Clock()"},

	{"a run covers what changed while it ran", "orchestration/finish.go", "c.rebuilt(d, run.Start.Tick, run.Definition)", "c.rebuilt(d, c.head.Tick+1, run.Definition)"},
	{"a join runs after its first arm", "orchestration/judge.go", "mustWait := source.oldest <= v.need.origin ||", "mustWait :="},
	{"a join waits until nothing is pending", "orchestration/judge.go", "mustWait := source.oldest <= v.need.origin ||", "mustWait := true ||"},
	{"only direct readers look stale", "orchestration/judge.go", "v.oldest = min(v.oldest, source.oldest)", ""},
	{"an unconfirmed start is sent again at once", "internal/engine/ledger/ledger.go", "case !record.Now.Reached(earlier.SentAt.Add(SendWithin + l.Lag)):", "case false:"},
	{"a start that timed out counts as unsent", "orchestration/send.go", "case outcome == engine.Unsent && run.Sends == 1:", "case run.Sends == 1:"},
	{"a run that was turned away has succeeded", "orchestration/watch.go", "case refusal == \"\", unsure", "case !unsure, unsure"},
	{"a late copy of a gate call hides a skip", "internal/gate/refreshes.go", "case ruling.Skipped:", "case false:"},
	{"a job gets one attempt too many", "orchestration/launch.go", "run.Attempt < j.retry.Attempts", "run.Attempt <= j.retry.Attempts"},
	{"an unchanged version wakes its readers", "orchestration/change.go", "changed = version == \"\" || version != d.record.Reported", "changed = true"},
	{"a run by hand is not noticed", "internal/gate/refreshes.go", "!s.datasets.Builds(req.Pipeline)", "s.datasets.Builds(req.Pipeline)"},
	{"an old configuration takes over at once", "orchestration/takeover.go", "|| c.service.db.IsExclusive())", "|| true)"},
	{"a refresh's admission can outlive it", "internal/gate/runs.go", "err != nil || going {", "err != nil || going || true {"},

	{"a send with no copy is acknowledged", "bus/send.go", "if len(r.Copies) == 0 {\n\t\treturn r, errors", "if len(r.Copies)+len(r.Problems) == 0 {\n\t\treturn r, errors"},
	{"a copy is dropped while its twin is being handled", "internal/claims/claims.go", "return bus.Busy", "return bus.Handled"},
	{"a failure is recorded as handled", "bus/claim.go", "r.seen.Release(ctx, key, owner))", "r.seen.Record(ctx, key))"},
	{"a record is forgotten at the next claim", "internal/claims/claims.go", "case c.Handled:", "case c.Handled && c.Owner != \"\":"},
}
