"""Builds the KD-tree.

Each split is at the mean of the column that varies most in a sample, so equal points stay together. A node
holds up to BLOCK children, the result of several splits, with their tight boxes side by side: a search
measures them all in one vector pass. Only row numbers move until the leaves are known.
"""

cimport cython
from cython cimport floating
from libc.math cimport INFINITY
from libc.stdint cimport uint32_t, uint64_t
from libc.string cimport memcpy, memset

from .memory cimport Arena
from .metric cimport distance_loops, make_metric, offset_of, set_value, value_at
from .team cimport Team

import numpy as np

cdef enum:
    MAX_DEPTH = 32  # in nodes. What is still unsplit there, such as one-hot data, becomes a large leaf
    MAX_SPLIT_DEPTH = 16  # ordering queries more finely than this gains nothing
    MIN_SAMPLE = 16
    MAX_SAMPLE = 256
    SPARE_BLOCKS = 4  # a scan reads whole groups of blocks
    LEAVES_PER_NODE = 5  # uneven splits cut this many full leaves into about BLOCK pieces
    NODES_PER_SLAB = 16

cdef const Py_ssize_t CELLS_PER_POLL = 1 << 18


# The places from `start` to `stop`, on their way to being a child.
cdef struct Part:
    Py_ssize_t start, stop
    Py_ssize_t split  # its index in `Tree.splits`
    bint identical


# What one thread needs to build a subtree.
cdef struct Builder:
    Tree* tree
    Table X
    Py_ssize_t leaf_size
    int32_t* spare_rows
    void* team
    void* arena
    double* low
    double* high
    char* slab
    Py_ssize_t nodes_in_slab, nbytes
    Part part  # the child of the root that it builds


cdef int read_table(object array, Table* table) except -1:
    """Points `table` at the array, which the caller keeps alive."""
    cdef const float[:, :] singles
    cdef const double[:, :] doubles
    table.n_rows, table.n_columns = array.shape
    table.single, table.values = array.itemsize == sizeof(float), NULL
    if table.n_rows and table.single:
        singles = array
        table.values = &singles[0, 0]
        table.row_step, table.column_step = singles.strides[0] // 4, singles.strides[1] // 4
    elif table.n_rows:
        doubles = array
        table.values = &doubles[0, 0]
        table.row_step, table.column_step = doubles.strides[0] // 8, doubles.strides[1] // 8
    return 0


cdef inline Py_ssize_t value_size(const Tree* tree) noexcept nogil:
    return sizeof(float) if tree.points.single else sizeof(double)


cdef inline Py_ssize_t size_of(const Part* part) noexcept nogil:
    return part.stop - part.start


cdef Split sampled_split(const Builder* builder, const floating* X, const Part* part) noexcept nogil:
    """The mean of the column that varies most in a sample; the column is -1 if none varies."""
    cdef const floating* sample[MAX_SAMPLE]
    cdef Py_ssize_t i, j, at, count = size_of(part)
    cdef Py_ssize_t size = min(count, max(<Py_ssize_t>MIN_SAMPLE, min(count // 4, <Py_ssize_t>MAX_SAMPLE)))
    cdef double origin, gap, total, squares, spread, widest = 0
    cdef Split split = Split(0, -1, 0)
    cdef uint32_t fraction = 0
    for i in range(size):
        fraction += 2654435769U  # steps of the golden ratio are even, and out of phase with sorted grids
        at = part.start + <Py_ssize_t>(<uint64_t>fraction * <uint64_t>count >> 32)
        sample[i] = X + builder.tree.row_at[at] * builder.X.row_step
    for j in range(builder.X.n_columns):
        at = j * builder.X.column_step
        origin, total, squares = sample[0][at], 0, 0
        for i in range(1, size):
            gap = sample[i][at] - origin
            total += gap
            squares += gap * gap
        spread = (squares * size - total * total) * builder.tree.scale[j] * builder.tree.scale[j]
        if spread > widest:
            widest, split.column, split.threshold = spread, j, origin + total / size
    return split


cdef int measure(Builder* builder, const floating* X, const Part* part, bint store) except -1 nogil:
    """Puts the part's box in `low` and `high`. With `store` it also copies the points to their places."""
    cdef Py_ssize_t j, place, n_columns = builder.X.n_columns, step = builder.X.column_step, unpolled = 0
    cdef double* low = builder.low
    cdef double* high = builder.high
    cdef const floating* point
    cdef floating* stored
    for j in range(n_columns):
        low[j], high[j] = INFINITY, -INFINITY
    for place in range(part.start, part.stop):
        point = X + builder.tree.row_at[place] * builder.X.row_step
        for j in range(n_columns):
            low[j] = min(low[j], <double>point[j * step])
            high[j] = max(high[j], <double>point[j * step])
        if store:
            stored = <floating*>builder.tree.points.blocks + offset_of(place, n_columns)
            for j in range(n_columns):
                stored[j * BLOCK] = point[j * step]
        unpolled += n_columns
        if unpolled >= CELLS_PER_POLL or place == part.stop - 1:
            (<Team>builder.team).poll(2 * unpolled)
            unpolled = 0
    return 0


cdef Split widest_split(const Builder* builder) noexcept nogil:
    """The middle of the widest side of the measured box; the column is -1 if the box is a point."""
    cdef Py_ssize_t j
    cdef double middle, width, widest = -1
    cdef Split split = Split(0, -1, 0)
    for j in range(builder.X.n_columns):
        width = (builder.high[j] - builder.low[j]) * builder.tree.scale[j]
        if builder.low[j] < builder.high[j] and width > widest:
            widest, split.column, middle = width, j, (builder.low[j] + builder.high[j]) / 2
            split.threshold = middle if middle < builder.high[j] else builder.low[j]
    return split


cdef int partition(Builder* builder, const floating* X, const Part* part, Split* split) except -1 nogil:
    """Sets `split.middle`. It has no branch to mispredict, and each side keeps its rows in order."""
    cdef int32_t* rows = builder.tree.row_at + part.start
    cdef int32_t* right = builder.spare_rows + part.start
    cdef const floating* column = X + split.column * builder.X.column_step
    cdef Py_ssize_t i, chunk, n_right = 0, step = builder.X.row_step, count = size_of(part)
    cdef double threshold = split.threshold
    cdef int32_t row
    for chunk in range((count - 1) // CELLS_PER_POLL + 1):
        for i in range(chunk * CELLS_PER_POLL, min((chunk + 1) * CELLS_PER_POLL, count)):
            row = rows[i]
            rows[i - n_right] = row
            right[n_right] = row
            n_right += column[row * step] > threshold
        (<Team>builder.team).poll(3 * min(count, CELLS_PER_POLL))
    memcpy(rows + count - n_right, right, n_right * sizeof(int32_t))
    split.middle = part.stop - n_right
    return 0


cdef int bisect(Builder* builder, const floating* X, Part* part, Part* right) except -1 nogil:
    """Moves the upper side of `part` to `right`, or finds that its points are identical."""
    cdef Split split = sampled_split(builder, X, part)
    cdef Py_ssize_t n_splits = 1 << builder.tree.split_depth
    if split.column >= 0:
        partition(builder, X, part, &split)
    if not part.start < split.middle < part.stop:
        measure(builder, X, part, False)
        split = widest_split(builder)
        part.identical = split.column < 0
        if part.identical:
            return 0
        partition(builder, X, part, &split)
    if part.split < n_splits:
        builder.tree.splits[part.split] = split
    right[0] = Part(split.middle, part.stop, min(2 * part.split + 1, n_splits), False)
    part.stop, part.split = split.middle, min(2 * part.split, n_splits)
    return 0


cdef Node* new_node(Builder* builder) except NULL nogil:
    cdef Py_ssize_t size = NODE_HEADER + 2 * BLOCK * builder.X.n_columns * value_size(builder.tree)
    if builder.nodes_in_slab == 0:
        # Slabs grow with the subtree, so that a small tree wastes nothing.
        builder.nodes_in_slab = 1 + builder.nbytes // (NODES_PER_SLAB * size)
        builder.slab = <char*>(<Arena>builder.arena).take(builder.nodes_in_slab * size)
        builder.nbytes += builder.nodes_in_slab * size
    builder.nodes_in_slab -= 1
    builder.slab += size
    return <Node*>memset(builder.slab - size, 0, size)


cdef Node* divide(Builder* builder, Part whole, Part* parts) except NULL nogil:
    """A node for `whole`, cut into `parts` by splitting the largest piece each time."""
    cdef Py_ssize_t c, largest, n_parts = 1, small_enough = builder.leaf_size
    cdef Part right
    # Stopping at pieces that fill a node keeps the lowest nodes, which are most of them, full.
    if size_of(&whole) > (LEAVES_PER_NODE + 1) * builder.leaf_size:
        small_enough *= LEAVES_PER_NODE + 1
    parts[0] = whole
    while n_parts < BLOCK:
        largest = -1
        for c in range(n_parts):
            if not parts[c].identical and (largest < 0 or size_of(parts + c) > size_of(parts + largest)):
                largest = c
        if largest < 0 or size_of(parts + largest) <= small_enough:
            break
        if builder.X.single:
            bisect(builder, <const float*>builder.X.values, parts + largest, &right)
        else:
            bisect(builder, <const double*>builder.X.values, parts + largest, &right)
        if not parts[largest].identical:
            for c in range(n_parts, largest + 1, -1):
                parts[c] = parts[c - 1]
            parts[largest + 1] = right
            n_parts += 1
    cdef Node* node = new_node(builder)
    node.n_children, node.start[0] = n_parts, whole.start
    for c in range(n_parts):
        node.start[c + 1] = parts[c].stop
    return node


cdef void enclose_children(Builder* builder, const Node* node) noexcept nogil:
    """Puts the box around a node's children in `low` and `high`."""
    cdef Py_ssize_t j, c
    cdef double low, high
    for j in range(builder.X.n_columns):
        low, high = INFINITY, -INFINITY
        for c in range(node.n_children):
            low = min(low, value_at(boxes_of(node), builder.X.single, 2 * j * BLOCK + c))
            high = max(high, value_at(boxes_of(node), builder.X.single, (2 * j + 1) * BLOCK + c))
        builder.low[j], builder.high[j] = low, high


cdef int build_child(Builder* builder, Node* parent, Py_ssize_t slot, Part part, int depth) except -1 nogil:
    cdef Part[BLOCK] parts
    cdef Py_ssize_t c, j
    cdef bint identical = True
    if size_of(&part) > builder.leaf_size and not part.identical and depth < MAX_DEPTH:
        parent.child[slot] = divide(builder, part, parts)
        for c in range(parent.child[slot].n_children):
            build_child(builder, parent.child[slot], c, parts[c], depth + 1)
        enclose_children(builder, parent.child[slot])
    elif builder.X.single:
        measure(builder, <const float*>builder.X.values, &part, True)
    else:
        measure(builder, <const double*>builder.X.values, &part, True)
    for j in range(builder.X.n_columns):
        set_value(boxes_of(parent), builder.X.single, 2 * j * BLOCK + slot, builder.low[j])
        set_value(boxes_of(parent), builder.X.single, (2 * j + 1) * BLOCK + slot, builder.high[j])
        identical &= builder.low[j] == builder.high[j]
    parent.identical[slot] = identical
    return 0


cdef int build_subtree(void* builders, Py_ssize_t slot, Py_ssize_t thread) except -1 nogil:
    cdef Builder builder = (<Builder*>builders)[slot]  # a copy, so that threads share no cache line
    build_child(&builder, builder.tree.root, slot, builder.part, 1)
    (<Builder*>builders)[slot].nbytes = builder.nbytes
    return 0


cdef int survey(Tree* tree, const Table* X, Team team) except -1 nogil:
    """Finds the range of the magnitudes."""
    cdef Py_ssize_t first = 0, count, n_cells = X.n_rows * X.n_columns
    tree.smallest, tree.largest = INFINITY, 0
    while first < n_cells:
        count = min(n_cells - first, CELLS_PER_POLL)
        distance_loops().magnitudes(
            <const char*>X.values + first * value_size(tree), X.single, count, &tree.smallest, &tree.largest
        )
        team.poll(count)
        first += count
    return 0


@cython.final
cdef class CompiledTree:
    """A copy of a contiguous X, arranged for search. It never changes, so any number of threads may query it.

    Raises OverflowError if X holds NaN or a magnitude above `limit`.
    """

    def __cinit__(self, X, double p, const double[::1] scale, Py_ssize_t leaf_size, double limit, Team team):
        cdef Table table
        cdef Tree* tree = &self.tree
        read_table(X, &table)
        tree.n_rows, tree.points.n_columns, tree.points.single = table.n_rows, table.n_columns, table.single
        tree.metric, tree.limit = make_metric(p, table.n_columns), limit
        with nogil:
            survey(tree, &table, team)
        if not tree.largest <= limit:
            raise OverflowError()
        self.arenas = [Arena()]
        allocate(self, &scale[0])
        build(self, &table, min(leaf_size, table.n_rows), team)

    @property
    def shape(self):
        return self.tree.n_rows, self.tree.points.n_columns

    def points(self):
        """X as it was given, in a new array."""
        cdef const Points* points = &self.tree.points
        cdef Py_ssize_t place, j, offset, row
        cdef Table table
        cdef Team team = Team()
        X = np.empty(self.shape, np.float32 if points.single else np.float64)
        read_table(X, &table)
        with nogil:
            for place in range(table.n_rows):
                offset, row = offset_of(place, table.n_columns), self.tree.row_at[place]
                for j in range(table.n_columns):
                    set_value(
                        <void*>table.values,
                        table.single,
                        row * table.n_columns + j,
                        value_at(points.blocks, table.single, offset + j * BLOCK),
                    )
                if place % 64 == 0:
                    team.poll(64 * (10 + table.n_columns))
        return X


cdef void* take(CompiledTree owner, Py_ssize_t size) except NULL:
    owner.nbytes += size
    return (<Arena>owner.arenas[0]).take(size)


cdef int allocate(CompiledTree owner, const double* scale) except -1:
    cdef Tree* tree = &owner.tree
    cdef Py_ssize_t i, n_columns = tree.points.n_columns, full_blocks = tree.n_rows // BLOCK
    cdef Py_ssize_t block_size = BLOCK * n_columns * value_size(tree)
    tree.points.blocks = take(owner, (full_blocks + SPARE_BLOCKS) * block_size)
    memset(<char*>tree.points.blocks + full_blocks * block_size, 0, SPARE_BLOCKS * block_size)
    tree.scale = <double*>memcpy(take(owner, n_columns * sizeof(double)), scale, n_columns * sizeof(double))
    tree.row_at = <int32_t*>take(owner, tree.n_rows * sizeof(int32_t))
    while tree.split_depth < MAX_SPLIT_DEPTH and tree.n_rows >> tree.split_depth > 8 * BLOCK:
        tree.split_depth += 1
    tree.splits = <Split*>take(owner, sizeof(Split) << tree.split_depth)
    for i in range(1 << tree.split_depth):
        tree.splits[i] = Split(INFINITY, 0, 0)
    return 0


cdef Builder new_builder(Builder shared, Arena nodes, Arena scratch):
    shared.arena, shared.nodes_in_slab, shared.nbytes = <void*>nodes, 0, 0
    shared.low, shared.high = scratch.doubles(shared.X.n_columns + 8), scratch.doubles(shared.X.n_columns + 8)
    return shared


cdef int build(CompiledTree owner, const Table* X, Py_ssize_t leaf_size, Team team) except -1:
    """Divides the root, then builds its children in parallel."""
    cdef Arena scratch = Arena()
    cdef Builder top
    cdef Builder[BLOCK] builders
    cdef Part[BLOCK] parts
    cdef Py_ssize_t c, row, n_rows = X.n_rows
    cdef Tree* tree = &owner.tree
    top.tree, top.X, top.leaf_size, top.team = tree, X[0], leaf_size, <void*>team
    top.spare_rows = <int32_t*>scratch.take(n_rows * sizeof(int32_t))
    top = new_builder(top, owner.arenas[0], scratch)
    with nogil:
        for row in range(n_rows):
            tree.row_at[row] = row
        tree.root = divide(&top, Part(0, n_rows, 1, False), parts)
    for c in range(tree.root.n_children):
        owner.arenas.append(Arena())
        builders[c] = new_builder(top, owner.arenas[c + 1], scratch)
        builders[c].part = parts[c]
    with nogil:
        team.run(build_subtree, builders, tree.root.n_children, n_rows * (15.0 + 2 * X.n_columns))
    owner.nbytes += top.nbytes
    for c in range(tree.root.n_children):
        owner.nbytes += builders[c].nbytes
    return 0
