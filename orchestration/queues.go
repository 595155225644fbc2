package orchestration

// queue is first in, first out.
type queue []*node

func (q *queue) pop() *node {
	first := (*q)[0]
	*q = (*q)[1:]
	return first
}

// byRank is a heap with sources before their readers.
type byRank []*node

func (h byRank) Len() int           { return len(h) }
func (h byRank) Less(i, j int) bool { return h[i].rank < h[j].rank }
func (h byRank) Swap(i, j int)      { h[i], h[j] = h[j], h[i] }
func (h *byRank) Push(n any)        { *h = append(*h, n.(*node)) }
func (h *byRank) Pop() any          { return takeLast((*[]*node)(h)) }

// byWake is a heap with the next to wake first. Each node knows its place in it.
type byWake []*node

func (h byWake) Len() int           { return len(h) }
func (h byWake) Less(i, j int) bool { return h[i].wake.Before(h[j].wake) }

func (h byWake) Swap(i, j int) {
	h[i], h[j] = h[j], h[i]
	h[i].alarm, h[j].alarm = i, j
}

func (h *byWake) Push(n any) {
	n.(*node).alarm = len(*h)
	*h = append(*h, n.(*node))
}

func (h *byWake) Pop() any {
	n := takeLast((*[]*node)(h))
	n.alarm = -1
	return n
}

func takeLast(nodes *[]*node) *node {
	last := (*nodes)[len(*nodes)-1]
	*nodes = (*nodes)[:len(*nodes)-1]
	return last
}
