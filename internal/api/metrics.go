package api

import (
	"cmp"
	"context"
	"net/http"
	"strconv"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promhttp"

	"github.com/signalbox-hq/signalbox/health"
	"github.com/signalbox-hq/signalbox/internal/config"
	"github.com/signalbox-hq/signalbox/internal/fault"
	"github.com/signalbox-hq/signalbox/orchestration"
)

func newDurations() *prometheus.HistogramVec {
	return prometheus.NewHistogramVec(prometheus.HistogramOpts{
		Name: "signalbox_request_seconds", Help: "How long this instance took to answer.", Buckets: []float64{.001, .005, .025, .1, .5, 2.5, 10},
	}, []string{"call", "status"})
}

// timer returns what records a route's answers.
func (s *server) timer(r route) func(status int, took time.Duration) {
	call := r.method + " " + r.path
	usual := s.durations.WithLabelValues(call, strconv.Itoa(http.StatusOK))
	return func(status int, took time.Duration) {
		if status == http.StatusOK {
			usual.Observe(took.Seconds())
		} else {
			s.durations.WithLabelValues(call, strconv.Itoa(status)).Observe(took.Seconds())
		}
	}
}

// standing reads its gauges from the store at each scrape, so every instance gives the same.
type standing struct{ *server }

// gauge reports one value, with the names and values of its labels by turns.
type gauge func(name, help string, value float64, labels ...string)

func (standing) Describe(chan<- *prometheus.Desc) {}

func (s standing) Collect(metrics chan<- prometheus.Metric) {
	ctx, cancel := context.WithTimeout(context.Background(), requestBudget/2)
	defer cancel()
	set := func(name, help string, value float64, pairs ...string) {
		labels := prometheus.Labels{}
		for i := 0; i < len(pairs); i += 2 {
			labels[pairs[i]] = pairs[i+1]
		}
		metrics <- prometheus.MustNewConstMetric(prometheus.NewDesc("signalbox_"+name, help, nil, labels), prometheus.GaugeValue, value)
	}
	err := cmp.Or(s.groups(ctx, set), s.checks(ctx, set), s.datasets(ctx, set), s.alerts(ctx, set))
	set("store_held", "Whether a restored store admits nothing until it is resumed.", one(s.DB.Standing().CheckOpen() != nil))
	set("store_up", "Whether the other gauges could be read.", one(err == nil))
}

func one(is bool) float64 {
	if is {
		return 1
	}
	return 0
}

func (s standing) groups(ctx context.Context, set gauge) error {
	for _, name := range s.Witness.Names() {
		g, err := s.Witness.Group(ctx, name)
		unsettled := fault.ClassOf(err) == fault.Conflict
		if err != nil && !unsettled {
			return err
		}
		if set("group_unsettled", "Whether the group admits nothing until an operator settles it.", one(unsettled), "group", name); unsettled {
			continue
		}
		set("group_epoch", "The group's epoch, which rises with each failover.", float64(g.Epoch()), "group", name)
		set("group_draining", "Whether a planned failover is waiting for runs.", one(g.Drain() != nil), "group", name)
		for _, region := range g.Regions() {
			set("region_primary", "Whether the region is its group's primary.", one(region == g.Primary()), "group", name, "region", region)
		}
		if drills, _ := s.Drills.State(ctx, name); !drills.Inspection.At.IsZero() { // a group of one region has none
			set("group_findings", "What the last inspection found that would stop a failover.", float64(drills.Inspection.Count), "group", name)
		}
	}
	return nil
}

func (s standing) checks(ctx context.Context, set gauge) error {
	all, err := s.Health.Statuses(ctx, s.Config.Checks.Names()...)
	for _, check := range all {
		for _, state := range []health.State{health.Up, health.Down, health.Unknown} {
			set("check_state", "Whether the check is in this state.", one(check.State == state), "check", check.Name, "state", string(state))
		}
	}
	return err
}

func (s standing) datasets(ctx context.Context, set gauge) error {
	summary, err := s.Datasets.Summary(ctx)
	if err != nil {
		return err
	}
	set("refreshes_running", "The refreshes that have not ended.", float64(summary.Runs))
	for _, state := range orchestration.States() {
		set("datasets", "The datasets in this state.", float64(summary.Counts[state]), "state", string(state))
	}
	return nil
}

func (s standing) alerts(ctx context.Context, set gauge) error {
	channels, err := s.Alerts.Status(ctx)
	for _, channel := range channels {
		set("alerts_pending", "The alerts that the channel has yet to get.", float64(channel.Pending), "channel", channel.Name)
	}
	return err
}

// metrics is apart from the routes, since it does not answer in JSON.
func (s *server) metrics() http.HandlerFunc {
	registry := prometheus.NewRegistry()
	registry.MustRegister(s.durations, standing{s}, collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))
	scrape := promhttp.HandlerFor(registry, promhttp.HandlerOpts{})
	return func(w http.ResponseWriter, r *http.Request) {
		if _, err := s.letIn(r, config.Reader); err != nil {
			s.writeError(w, r, err)
			return
		}
		scrape.ServeHTTP(w, r)
	}
}
