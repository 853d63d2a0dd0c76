package partition

import (
	"cmp"
	"slices"
)

// minCostFlow assigns devices to partitions by shortest augmenting paths, as
// the Hungarian method does, but moving many units at a time. A row is a group
// of partitions. A column is a group of devices, and has one seat for each
// partition that they can take. After each addRow, the total cost is the least
// possible for the rows so far.
type minCostFlow struct {
	rows    [][]distance // from each row to each group of devices
	columns []column
}

type column struct {
	group    int
	free     int
	optional bool  // its seats may stay empty
	price    int64 // the dual variable: it rises with demand for its seats
	seated   []shipment
}

// shipment is a number of seats, and the row or group at their other end.
type shipment struct{ to, amount int }

// newMinCostFlow gives every device `load` seats and, if asked, an optional one.
func newMinCostFlow(groups [][]int, load int, withOptional bool) *minCostFlow {
	f := &minCostFlow{}
	for g, devices := range groups {
		if load > 0 {
			f.columns = append(f.columns, column{group: g, free: load * len(devices)})
		}
		if withOptional {
			f.columns = append(f.columns, column{group: g, free: len(devices), optional: true})
		}
	}
	return f
}

func (f *minCostFlow) reducedCost(row int, c *column) int64 {
	switch {
	case f.rows[row] != nil:
		return cost(f.rows[row][c.group]) + c.price
	case c.optional:
		return c.price
	}
	return 1<<60 + c.price // more than any assignment costs
}

// balanceLoads moves partitions until only optional seats are empty, so that loads
// differ by at most one. It gives the empty seats to a row that takes only optional ones.
func (f *minCostFlow) balanceLoads() {
	empty, anyRequired := 0, false
	for _, c := range f.columns {
		empty, anyRequired = empty+c.free, anyRequired || c.free > 0 && !c.optional
	}
	if anyRequired {
		f.addRow(nil, empty)
	}
}

// addRow adds a row and seats its demand.
func (f *minCostFlow) addRow(distances []distance, demand int) {
	f.rows = append(f.rows, distances)
	for demand > 0 {
		demand -= f.augment(len(f.rows)-1, demand)
	}
}

// step is how the search reached a column: a row moves there, out of another
// column, or out of none if it is the row being added.
type step struct {
	length    int64
	row, from int
	settled   bool
}

// augment seats up to demand units of a row along one cheapest path, and
// returns how many.
func (f *minCostFlow) augment(row, demand int) int {
	steps, end := f.search(row)
	amount := min(demand, f.columns[end].free)
	for at := end; steps[at].from >= 0; at = steps[at].from {
		amount = min(amount, f.columns[steps[at].from].seatsOf(steps[at].row).amount)
	}
	for at := end; at >= 0; at = steps[at].from {
		f.columns[at].seat(steps[at].row, amount)
		if from := steps[at].from; from >= 0 {
			f.columns[from].seat(steps[at].row, -amount)
		}
	}
	for i, s := range steps {
		if s.settled {
			f.columns[i].price += steps[end].length - s.length
		}
	}
	return amount
}

// search runs Dijkstra's algorithm from a row to the nearest column with a free seat.
func (f *minCostFlow) search(row int) (steps []step, end int) {
	steps = make([]step, len(f.columns))
	for i := range steps {
		steps[i] = step{length: f.reducedCost(row, &f.columns[i]), row: row, from: -1}
	}
	visited := map[int]bool{row: true}
	for {
		next := -1
		for i := range steps {
			if steps[i].settled {
				continue
			}
			// On a tie, a free seat ends the search without moving another row.
			if next < 0 || steps[i].length < steps[next].length ||
				steps[i].length == steps[next].length && f.columns[i].free > 0 && f.columns[next].free == 0 {
				next = i
			}
		}
		if f.columns[next].free > 0 {
			return steps, next
		}
		steps[next].settled = true
		for _, seats := range f.columns[next].seated {
			if visited[seats.to] {
				continue
			}
			visited[seats.to] = true
			base := steps[next].length - f.reducedCost(seats.to, &f.columns[next])
			for i := range steps {
				if length := base + f.reducedCost(seats.to, &f.columns[i]); !steps[i].settled && length < steps[i].length {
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
func (f *minCostFlow) shipments() [][]shipment {
	byRow := make([][]shipment, len(f.rows))
	for _, c := range f.columns {
		for _, seats := range c.seated {
			if f.rows[seats.to] != nil {
				byRow[seats.to] = append(byRow[seats.to], shipment{c.group, seats.amount})
			}
		}
	}
	for row, shipments := range byRow {
		slices.SortStableFunc(shipments, func(a, b shipment) int { return cmp.Compare(f.rows[row][a.to], f.rows[row][b.to]) })
	}
	return byRow
}
