// The work of halo.go. It follows common.c. The axes go one after another, so that
// edges and corners come along. A face is packed by hand unless it is in one piece,
// and a rank that is its own neighbour just copies.

static MPI_Comm torus;
static int lengths[3], strides[3], neighbours[3][2];
static double *cells, *packed[2][2]; // outgoing and incoming, for each side

// copy_face copies rows of some columns, which are neighbours unless a stride says otherwise.
static void copy_face(double *to, int to_row, int to_column, const double *from, int from_row, int from_column, int rows, int columns) {
	for (int r = 0; r < rows; r++, to += to_row, from += from_row) {
		if (to_column == 1 && from_column == 1) memcpy(to, from, columns * sizeof *to);
		else for (int c = 0; c < columns; c++) to[c * to_column] = from[c * from_column];
	}
}

static void exchange_along(int axis) {
	int slow = axis == 0 ? 1 : 0, fast = axis == 2 ? 1 : 2, row = strides[slow], column = strides[fast];
	int rows = lengths[slow] + 2 * (slow > axis), columns = lengths[fast] + 2 * (fast > axis), length = lengths[axis];
	double *first = cells + row * (slow < axis) + column * (fast < axis);
	double *faces[2] = {first + strides[axis], first + length * strides[axis]}, *halos[2] = {first, first + (length + 1) * strides[axis]};
	if (neighbours[axis][0] == rank) {
		for (int side = 0; side < 2; side++) copy_face(halos[side], row, column, faces[1 - side], row, column, rows, columns);
		return;
	}
	MPI_Request requests[4];
	for (int side = 0; side < 2; side++)
		MPI_Irecv(axis ? packed[1][side] : halos[side], rows * columns, MPI_DOUBLE, neighbours[axis][side], 1 - side, torus, &requests[side]);
	for (int side = 0; side < 2; side++) {
		if (axis) copy_face(packed[0][side], columns, 1, faces[side], row, column, rows, columns);
		MPI_Isend(axis ? packed[0][side] : faces[side], rows * columns, MPI_DOUBLE, neighbours[axis][side], side, torus, &requests[2 + side]);
	}
	MPI_Status statuses[4];
	MPI_Waitall(4, requests, statuses);
	for (int side = 0; side < 2 && axis; side++) copy_face(halos[side], row, column, packed[1][side], columns, 1, rows, columns);
}

static void update_halo(int count) {
	for (int i = 0; i < count; i++)
		for (int axis = 2; axis >= 0; axis--) exchange_along(axis);
}

static void measure_halo(const char *name, int side, int count) {
	int parts[3] = {0}, position[3], total = 1, last = 0;
	MPI_Dims_create(size, 3, parts);
	MPI_Cart_create(MPI_COMM_WORLD, 3, parts, (int[]){1, 1, 1}, 0, &torus);
	MPI_Cart_coords(torus, rank, 3, position);
	for (int axis = 2; axis >= 0; axis--) {
		lengths[axis] = side / parts[axis] + (position[axis] < side % parts[axis]);
		strides[axis] = total, last += lengths[axis] * total, total *= lengths[axis] + 2;
		MPI_Cart_shift(torus, axis, 1, &neighbours[axis][0], &neighbours[axis][1]);
	}
	int face = (side + 2) * (side + 2);
	cells = malloc((total + 4 * face) * sizeof *cells);
	for (int i = 0; i < total; i++) cells[i] = i == last;
	for (int i = 0; i < 4; i++) packed[i / 2][i % 2] = cells + total + i * face;
	measure(name, update_halo, count);
	if (cells[0] != 1) MPI_Abort(MPI_COMM_WORLD, 1);
	free(cells);
	MPI_Comm_free(&torus);
}
