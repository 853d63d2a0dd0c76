package partition

import (
	"cmp"
	"slices"
)

// transport solves a transportation problem by shortest augmenting paths, as
// the Hungarian method does, but moving many units at a time. Rows are groups
// of partitions that want devices. Columns are the seats of a group of devices.
// After each call of serve, the rows so far are seated at the least total cost.
type transport struct {
	rows    [][]distance // from each row to each group of devices
	columns []column
}

type column struct {
	group  int
	free   int
	spare  bool  // its seats may stay empty
	price  int64 // the dual variable: how much others want its seats
	seated []shipment
}

// shipment is a number of seats, and the row or group at their other end.
type shipment struct{ to, amount int }

// newTransport gives every device `load` seats and, with oneMore, a spare one.
func newTransport(groups [][]int, load int, oneMore bool) *transport {
	t := &transport{}
	for g, devices := range groups {
		if load > 0 {
			t.columns = append(t.columns, column{group: g, free: load * len(devices)})
		}
		if oneMore {
			t.columns = append(t.columns, column{group: g, free: len(devices), spare: true})
		}
	}
	return t
}

func (t *transport) reducedCost(row int, c *column) int64 {
	switch {
	case t.rows[row] != nil:
		return cost(t.rows[row][c.group]) + c.price
	case c.spare:
		return c.price
	}
	return 1<<60 + c.price // more than any hand-out costs
}

// evenOut moves partitions until only spare seats are empty, so that loads
// differ by at most one. It gives the empty seats to a row that takes only spare ones.
func (t *transport) evenOut() {
	empty, anyRequired := 0, false
	for _, c := range t.columns {
		empty, anyRequired = empty+c.free, anyRequired || c.free > 0 && !c.spare
	}
	if anyRequired {
		t.serve(nil, empty)
	}
}

// serve adds a row and seats its demand.
func (t *transport) serve(distances []distance, demand int) {
	t.rows = append(t.rows, distances)
	for demand > 0 {
		demand -= t.augment(len(t.rows)-1, demand)
	}
}

// step is how the search reached a column: a row moves there, out of another
// column, or out of none if it is the row being served.
type step struct {
	length    int64
	row, from int
	settled   bool
}

// augment seats up to demand units of a row along one cheapest path, and
// returns how many.
func (t *transport) augment(row, demand int) int {
	steps, end := t.search(row)
	amount := min(demand, t.columns[end].free)
	for at := end; steps[at].from >= 0; at = steps[at].from {
		amount = min(amount, t.columns[steps[at].from].seatsOf(steps[at].row).amount)
	}
	for at := end; at >= 0; at = steps[at].from {
		t.columns[at].seat(steps[at].row, amount)
		if from := steps[at].from; from >= 0 {
			t.columns[from].seat(steps[at].row, -amount)
		}
	}
	for i, s := range steps {
		if s.settled {
			t.columns[i].price += steps[end].length - s.length
		}
	}
	return amount
}

// search runs Dijkstra's algorithm from a row to the nearest column with a free seat.
func (t *transport) search(row int) (steps []step, end int) {
	steps = make([]step, len(t.columns))
	for i := range steps {
		steps[i] = step{length: t.reducedCost(row, &t.columns[i]), row: row, from: -1}
	}
	visited := map[int]bool{row: true}
	for {
		next := -1
		for i := range steps {
			if steps[i].settled {
				continue
			}
			// On a tie, a free seat ends the search and disturbs no one.
			if next < 0 || steps[i].length < steps[next].length ||
				steps[i].length == steps[next].length && t.columns[i].free > 0 && t.columns[next].free == 0 {
				next = i
			}
		}
		if t.columns[next].free > 0 {
			return steps, next
		}
		steps[next].settled = true
		for _, seats := range t.columns[next].seated {
			if visited[seats.to] {
				continue
			}
			visited[seats.to] = true
			base := steps[next].length - t.reducedCost(seats.to, &t.columns[next])
			for i := range steps {
				if length := base + t.reducedCost(seats.to, &t.columns[i]); !steps[i].settled && length < steps[i].length {
					steps[i] = step{length: length, row: seats.to, from: next}
				}
			}
		}
	}
}

func (c *column) seatsOf(row int) *shipment {
	i := slices.IndexFunc(c.seated, func(s shipment) bool { return s.to == row })
	if i < 0 {
		i, c.seated = len(c.seated), append(c.seated, shipment{to: row})
	}
	return &c.seated[i]
}

func (c *column) seat(row, amount int) {
	c.free -= amount
	c.seatsOf(row).amount += amount
	c.seated = slices.DeleteFunc(c.seated, func(s shipment) bool { return s.amount == 0 })
}

// shipments returns each row's seats by group of devices, the nearest first.
func (t *transport) shipments() [][]shipment {
	byRow := make([][]shipment, len(t.rows))
	for _, c := range t.columns {
		for _, seats := range c.seated {
			if t.rows[seats.to] != nil {
				byRow[seats.to] = append(byRow[seats.to], shipment{c.group, seats.amount})
			}
		}
	}
	for row, shipments := range byRow {
		slices.SortStableFunc(shipments, func(a, b shipment) int { return cmp.Compare(t.rows[row][a.to], t.rows[row][b.to]) })
	}
	return byRow
}
