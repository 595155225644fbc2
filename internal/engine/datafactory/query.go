package datafactory

import (
	"context"
	"net/http"
	"time"

	"github.com/signalbox-hq/signalbox/internal/engine"
)

// maxPages ends a listing that never would. A factory runs 100 pages of runs at most.
const maxPages = 500

type query struct {
	After   time.Time `json:"lastUpdatedAfter"`
	Before  time.Time `json:"lastUpdatedBefore"`
	Filters []filter  `json:"filters,omitempty"`
	OrderBy []order   `json:"orderBy,omitempty"`
	Token   string    `json:"continuationToken,omitzero"`
}

type filter struct {
	Operand  string   `json:"operand"`
	Operator string   `json:"operator"`
	Values   []string `json:"values"`
}

type order struct {
	By        string `json:"orderBy"`
	Direction string `json:"order"`
}

type page[T any] struct {
	// Value is nil in a reply that is not a page, which must not pass for an empty one.
	Value *[]T `json:"value"`
	// A query continues by Token, and a collection by NextLink.
	Token    string `json:"continuationToken"`
	NextLink string `json:"nextLink"`
}

// since returns a query for what has changed within the given time. Its window
// ends well ahead, so that a clock that is behind hides nothing.
func (f *Factory) since(within time.Duration, filters ...filter) query {
	now := f.db.Time().UTC().Truncate(time.Second)
	return query{After: now.Add(-within), Before: now.Add(24 * time.Hour), Filters: filters}
}

// query lists pipeline runs oldest first, so that a child which starts between
// two pages is on a later one.
func (f *Factory) query(ctx context.Context, q query) ([]run, error) {
	q.OrderBy = []order{{"RunStart", "ASC"}}
	return readPages[run](ctx, f, "/queryPipelineRuns", q)
}

// readPages returns all of a listing or none of it.
func readPages[T any](ctx context.Context, f *Factory, path string, q query) (all []T, err error) {
	for range maxPages {
		var p page[T]
		if err := f.rest.Call(ctx, http.MethodPost, path, q, &p); err != nil {
			return nil, err
		}
		if p.Value == nil {
			return nil, engine.Unavailable("%s answered a query with something other than a list of runs", f.profile.Title())
		}
		if all, q.Token = append(all, *p.Value...), p.Token; p.Token == "" {
			return all, nil
		}
	}
	return nil, engine.Unavailable("%s lists more than %d pages of runs", f.profile.Title(), maxPages)
}
