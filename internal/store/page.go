package store

import (
	"iter"

	"github.com/signalbox-hq/signalbox/internal/fault"
)

// Sizes of a page. A filter that matches little still ends its page after
// maxExamined records, so that every call is quick.
const (
	defaultPageSize = 100
	maxPageSize     = 1000
	maxExamined     = 5000
)

var errBadCursor = fault.Invalidf("after must be the 'next' of an earlier reply")

// Paging asks for one page of a list.
type Paging struct {
	// After is the Next of the page before.
	After string
	// Limit is the most items to return; zero means the default.
	Limit int
}

// Page is part of a list. It may be short, even empty, and still have a Next.
type Page[T any] struct {
	Items []T
	// Next is empty on the last page.
	Next string
}

// Collect fills a page with what pick makes of each record that it keeps.
// Records must start after p.After.
func Collect[T, Item any](p Paging, records iter.Seq2[Record[T], error], pick func(Record[T]) (item Item, keep bool, err error)) (Page[Item], error) {
	var page Page[Item]
	limit, err := p.Size()
	if p.After != "" && checkKey(p.After) != nil {
		err = errBadCursor
	}
	if err != nil {
		return page, err
	}
	examined, last := 0, ""
	for record, err := range records {
		if err != nil {
			return page, err
		}
		if len(page.Items) == limit || examined == maxExamined {
			page.Next = last
			break
		}
		item, keep, err := pick(record)
		if err != nil {
			return page, err
		}
		if keep {
			page.Items = append(page.Items, item)
		}
		examined, last = examined+1, record.Key.Row
	}
	return page, nil
}

// Size returns how many items a page may have.
func (p Paging) Size() (limit int, err error) {
	switch {
	case p.Limit < 0 || p.Limit > maxPageSize:
		return 0, fault.Invalidf("limit must be from 1 to %d", maxPageSize)
	case p.Limit == 0:
		return defaultPageSize, nil
	}
	return p.Limit, nil
}
