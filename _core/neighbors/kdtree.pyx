"""Builds the KD-tree: its shape comes from `splits`; here the points are copied in and boxed."""

cimport cython
from cpython.buffer cimport PyBUF_STRIDES, PyBuffer_Release, PyObject_GetBuffer
from cython cimport floating
from libc.math cimport INFINITY
from libc.stdint cimport int32_t
from libc.string cimport memcpy, memset

from ..runtime.memory cimport Arena, padded
from .metric cimport (
    ARC, HALF_SQUARE, PLAIN, BLOCK, Cloud, distance_loops, make_metric, prefetch, set_value, unblock, value_at
)
from .splits cimport grow_nodes
from ..runtime.team cimport Team
from .tree cimport Node, Split, boxes_of, value_size

import numpy as np

AS_PLAIN, AS_HALF_SQUARE, AS_ARC = PLAIN, HALF_SQUARE, ARC

cdef enum:
    MAX_SPLIT_DEPTH = 16  # ordering queries more finely than this gains nothing
    SPARE_BLOCKS = 4  # a scan reads whole groups of blocks
    CELLS_PER_TASK = 1 << 16
    LOOKAHEAD = 16  # blocks


# The copy of X into the tree's blocks, in tiles of some blocks by some columns.
cdef struct Copy:
    Tree* tree
    Table X
    Py_ssize_t n_blocks, tile_blocks, tile_columns, tiles_down


# The boxing of one child of the root.
cdef struct Boxing:
    Tree* tree
    void* team
    double* low
    double* high
    double smallest, largest


cdef int read_table(object array, Table* table) except -1:
    """Points `table` at the array, which the caller keeps alive."""
    cdef Py_buffer view  # a memoryview would add a tenth to the cost of one query
    PyObject_GetBuffer(array, &view, PyBUF_STRIDES)
    table.values, table.single = view.buf, view.itemsize == sizeof(float)
    table.n_rows, table.row_step = view.shape[0], view.strides[0] // view.itemsize
    table.n_columns, table.column_step = view.shape[1], view.strides[1] // view.itemsize
    PyBuffer_Release(&view)
    return 0


cdef void copy_block(
    const Copy* copy, const floating* X, Py_ssize_t block, Py_ssize_t first_column, Py_ssize_t last_column
) noexcept nogil:
    """The last point also fills the places after it."""
    cdef const floating* points[BLOCK]
    cdef floating* stored = <floating*>copy.tree.points.blocks + block * BLOCK * copy.X.n_columns
    cdef Py_ssize_t j, lane, step = copy.X.column_step
    for lane in range(BLOCK):
        points[lane] = X + copy.tree.row_at[min(block * BLOCK + lane, copy.X.n_rows - 1)] * copy.X.row_step
    prefetch(stored + LOOKAHEAD * BLOCK * copy.X.n_columns + first_column * BLOCK)
    for j in range(first_column, last_column):
        for lane in range(BLOCK):
            stored[j * BLOCK + lane] = points[lane][j * step]


cdef int copy_tile(void* argument, Py_ssize_t task, Py_ssize_t thread) except -1 nogil:
    cdef const Copy* copy = <Copy*>argument
    cdef Py_ssize_t block, first = task % copy.tiles_down * copy.tile_blocks
    cdef Py_ssize_t column = task // copy.tiles_down * copy.tile_columns
    for block in range(first, min(first + copy.tile_blocks, copy.n_blocks)):
        if copy.X.single:
            copy_block(copy, <const float*>copy.X.values, block, column, column + copy.tile_columns)
        else:
            copy_block(copy, <const double*>copy.X.values, block, column, column + copy.tile_columns)
    return 0


cdef int copy_points(Tree* tree, const Table* X, Team team) except -1 nogil:
    """Rows are read in no order, so a column-major X goes a column at a time, which stays in the cache."""
    cdef Py_ssize_t n_blocks = (X.n_rows + BLOCK - 1) // BLOCK
    cdef Py_ssize_t tile_columns = X.n_columns if X.column_step == 1 else 1
    cdef Py_ssize_t tile_blocks = 1 + CELLS_PER_TASK // (BLOCK * tile_columns)
    cdef Copy copy = Copy(tree, X[0], n_blocks, tile_blocks, tile_columns, (n_blocks - 1) // tile_blocks + 1)
    cdef Py_ssize_t n_tiles = copy.tiles_down * (X.n_columns // tile_columns)
    return team.run(copy_tile, &copy, n_tiles, X.n_rows * (2 + 0.7 * X.n_columns))


cdef int enclose_leaf(Boxing* boxing, Py_ssize_t start, Py_ssize_t stop) except -1 nogil:
    """Puts its box in `low` and `high`, and notes its magnitudes while they are in the cache."""
    cdef const Cloud* points = &boxing.tree.points
    cdef Py_ssize_t first = start // BLOCK * BLOCK * points.n_columns
    cdef Py_ssize_t count = (stop + BLOCK - 1) // BLOCK * BLOCK * points.n_columns - first
    distance_loops().magnitudes(
        <const char*>points.blocks + first * value_size(boxing.tree),
        points.single,
        count,
        &boxing.smallest,
        &boxing.largest,
    )
    distance_loops().enclose(points, start, stop, boxing.low, boxing.high)
    return (<Team>boxing.team).poll(0.3 * count)


cdef void widen_box(const Boxing* boxing, Node* node, Py_ssize_t slot, bint first) noexcept nogil:
    """Makes a child's box cover `low` and `high`."""
    cdef Py_ssize_t j, at
    cdef bint single = boxing.tree.points.single, identical = True
    cdef double low, high
    for j in range(boxing.tree.points.n_columns):
        at, low, high = 2 * j * BLOCK + slot, boxing.low[j], boxing.high[j]
        if not first:
            low = min(low, value_at(boxes_of(node), single, at))
            high = max(high, value_at(boxes_of(node), single, at + BLOCK))
        set_value(boxes_of(node), single, at, low)
        set_value(boxes_of(node), single, at + BLOCK, high)
        identical &= low == high
    node.identical[slot] = identical


cdef void enclose_children(Boxing* boxing, const Node* node) noexcept nogil:
    """Puts the box around a node's children in `low` and `high`."""
    cdef Py_ssize_t j, c
    cdef bint single = boxing.tree.points.single
    cdef double low, high
    for j in range(boxing.tree.points.n_columns):
        low, high = INFINITY, -INFINITY
        for c in range(node.n_children):
            low = min(low, value_at(boxes_of(node), single, 2 * j * BLOCK + c))
            high = max(high, value_at(boxes_of(node), single, (2 * j + 1) * BLOCK + c))
        boxing.low[j], boxing.high[j] = low, high


cdef int box_child(Boxing* boxing, Node* node, Py_ssize_t slot) except -1 nogil:
    cdef Py_ssize_t c, start = node.start[slot], stop = node.start[slot + 1]
    cdef Py_ssize_t piece = 16 * BLOCK + CELLS_PER_TASK // boxing.tree.points.n_columns
    if node.child[slot]:
        for c in range(node.child[slot].n_children):
            box_child(boxing, node.child[slot], c)
        enclose_children(boxing, node.child[slot])
        widen_box(boxing, node, slot, True)
        return 0
    while start < stop:  # a leaf can be of any size
        enclose_leaf(boxing, start, min(start + piece, stop))
        widen_box(boxing, node, slot, start == node.start[slot])
        start += piece
    return 0


cdef int box_subtree(void* boxings, Py_ssize_t slot, Py_ssize_t thread) except -1 nogil:
    cdef Boxing boxing = (<Boxing*>boxings)[slot]  # a copy, so that threads share no cache line
    box_child(&boxing, boxing.tree.root, slot)
    (<Boxing*>boxings)[slot] = boxing
    return 0


cdef int box_nodes(Tree* tree, Team team) except -1:
    """Fills in every box, and the range of the magnitudes."""
    cdef Arena scratch = Arena()
    cdef Boxing[BLOCK] boxings
    cdef Py_ssize_t c, size = padded(tree.points.n_columns)
    cdef double* sides = scratch.doubles(2 * BLOCK * size)
    for c in range(BLOCK):
        boxings[c] = Boxing(tree, <void*>team, sides + 2 * c * size, sides + (2 * c + 1) * size, INFINITY, 0)
    with nogil:
        team.run(box_subtree, boxings, tree.root.n_children, tree.n_rows * (1 + 0.3 * tree.points.n_columns))
    tree.smallest, tree.largest = INFINITY, 0
    for c in range(tree.root.n_children):
        tree.smallest = min(tree.smallest, boxings[c].smallest)
        tree.largest = max(tree.largest, boxings[c].largest if boxings[c].largest < INFINITY else INFINITY)
    return 0


@cython.final
cdef class CompiledTree:
    """A copy of a contiguous X, arranged for search. It never changes, so any number of threads may query it.

    Raises OverflowError if X holds NaN or a magnitude above `limit`.
    """

    def __cinit__(self, X, double p, const double[::1] scale, Py_ssize_t leaf_size, double limit, Team team,
                  int shape):
        cdef Table table
        cdef Tree* tree = &self.tree
        read_table(X, &table)
        tree.n_rows, tree.points.n_columns, tree.points.single = table.n_rows, table.n_columns, table.single
        tree.metric, tree.limit = make_metric(p, table.n_columns, shape), limit
        self.arenas = [Arena()]
        allocate(self, &scale[0])
        self.nbytes += grow_nodes(tree, &table, leaf_size, self.arenas, team)
        with nogil:
            copy_points(tree, &table, team)
        box_nodes(tree, team)
        if tree.largest > limit:
            raise OverflowError()

    @property
    def shape(self):
        return self.tree.n_rows, self.tree.points.n_columns

    def points(self):
        """X as it was given, in a new array."""
        cdef const Cloud* points = &self.tree.points
        cdef Py_ssize_t place
        cdef Table table
        cdef Team team = Team()
        X = np.empty(self.shape, np.float32 if points.single else np.float64)
        read_table(X, &table)
        with nogil:
            for place in range(table.n_rows):
                unblock(points, place, <void*>table.values, self.tree.row_at[place])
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
