package orchestration

import "slices"

// rank puts the nodes in order, each after its sources. If they have none it
// returns a cycle, as dataset names that end where they began.
func (g *graph) rank() (cycle []string) {
	unranked := make(map[*node]int, len(g.nodes))
	var order []*node
	for _, n := range g.nodes {
		for range n.triggers() {
			unranked[n]++
		}
		if unranked[n] == 0 {
			order = append(order, n)
		}
	}
	for i := 0; i < len(order); i++ {
		order[i].rank = i
		for reader := range order[i].readers() {
			if unranked[reader]--; unranked[reader] == 0 {
				order = append(order, reader)
			}
		}
	}
	if len(order) == len(g.nodes) {
		g.nodes = order
		return nil
	}
	start := slices.IndexFunc(g.nodes, func(n *node) bool { return unranked[n] > 0 })
	return cycleAbove(g.nodes[start], unranked)
}

// cycleAbove walks up through unranked sources, which must come round to a node that it has passed.
func cycleAbove(n *node, unranked map[*node]int) (cycle []string) {
	var path []edge
	passed := map[*node]int{}
	for _, again := passed[n]; !again; _, again = passed[n] {
		passed[n] = len(path)
		for e := range n.triggers() {
			if unranked[e.from.node] > 0 {
				path, n = append(path, e), e.from.node
				break
			}
		}
	}
	loop := path[passed[n]:]
	slices.Reverse(loop)
	for i, e := range loop {
		// It leads to whichever of the next job's datasets lists it, which need not be the one that leads on.
		next := loop[(i+1)%len(loop)].from
		reader := next.node.datasets[slices.IndexFunc(next.node.datasets, func(d *dataset) bool { return d.lists(e.Name) })]
		if cycle = append(cycle, e.Name); reader != next {
			cycle = append(cycle, reader.name+" (the same job as "+next.name+")")
		}
	}
	if last := cycle[len(cycle)-1]; last == loop[len(loop)-1].Name {
		cycle = append(cycle, cycle[0])
	}
	return cycle
}

func (d *dataset) lists(source string) bool {
	return slices.ContainsFunc(d.sources, func(s Source) bool { return s.Name == source })
}
