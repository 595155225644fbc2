package execution

import (
	"cmp"
	"context"
	"slices"
	"sync"

	"github.com/signalbox-hq/signalbox/internal/standin/pipeline"
)

// node is an activity among its siblings. end and failure are set before done is closed.
type node struct {
	*pipeline.Activity
	parents []*node // in the order of DependsOn
	isLeaf  bool
	done    chan struct{}
	end     pipeline.Condition
	failure *Error
}

// executeAll carries out sibling activities, each as soon as its dependencies allow,
// and judges them by their leaves.
func (s *scope) executeAll(ctx context.Context, activities []*pipeline.Activity) *Error {
	nodes := link(activities)
	var branches sync.WaitGroup
	for _, n := range nodes {
		branches.Go(func() {
			defer close(n.done)
			s.visit(ctx, n)
		})
	}
	branches.Wait()
	leaves := slices.DeleteFunc(nodes, func(n *node) bool { return !n.isLeaf })
	return firstFailure(leaves, map[*node]bool{})
}

func link(activities []*pipeline.Activity) []*node {
	nodes := make([]*node, len(activities))
	for i, a := range activities {
		nodes[i] = &node{Activity: a, isLeaf: true, done: make(chan struct{}), end: pipeline.Skipped}
	}
	for _, n := range nodes {
		for _, d := range n.DependsOn {
			parent := nodes[pipeline.Named(activities, d.Activity)]
			n.parents, parent.isLeaf = append(n.parents, parent), false
		}
	}
	return nodes
}

func (s *scope) visit(ctx context.Context, n *node) {
	met := true
	for i, parent := range n.parents {
		<-parent.done
		met = met && n.DependsOn[i].MetBy(parent.end)
	}
	switch {
	case !met:
	case n.Inactive():
		s.note(n.Activity, Inactive, nil)
		if n.end = cmp.Or(n.MarkAs, pipeline.Succeeded); n.end == pipeline.Failed {
			n.failure = &Error{Code: "InactiveActivity", Message: "The activity is inactive and marked as failed."}
		}
	default:
		n.end = pipeline.Succeeded
		if n.failure = asFailure(s.execute(ctx, n.Activity)); n.failure != nil {
			n.end = pipeline.Failed
		}
	}
}

// firstFailure applies the leaf rule, by which a skipped activity's parents answer for it.
func firstFailure(nodes []*node, judged map[*node]bool) *Error {
	for _, n := range nodes {
		if n.failure != nil {
			return &Error{Code: n.failure.Code, Message: n.failure.Message, Activity: n.Name}
		}
		if n.end == pipeline.Skipped && !judged[n] {
			judged[n] = true
			if failure := firstFailure(n.parents, judged); failure != nil {
				return failure
			}
		}
	}
	return nil
}
