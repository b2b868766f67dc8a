"""Brute force: a batch of queries against every point, a cache-sized stretch of points at a time.

Euclidean queries are first screened in float32. With x and q centred, scaled and rounded,
|x|^2 - 2 q'x + |q|^2 misses the squared distance D by at most e (|x|^2 + |q|^2), where e = (2 d + 16) 2^-24
covers the rounding of the inputs and of the d additions. As |x|^2 <= 2 |q|^2 + 2 D, that is at most
e (3 |q|^2 + 2 D). So if the kth estimate is T, no true neighbour has an estimate above
(1 + 5 e) T + 7 e |q|^2, for e <= 0.05. Those that remain are measured exactly.
"""

cimport cython
from libc.float cimport FLT_EPSILON, FLT_MAX, FLT_MIN
from libc.math cimport INFINITY, fabs
from libc.stdint cimport int32_t
from libc.string cimport memset

from .candidates cimport Candidates, poll
from .kdtree cimport Split
from .metric cimport BLOCK, SQUARES, Points, offset_of, value_at
from .search cimport prune, scan, search_tree, seek_nearest

from . import cpu

cdef extern from "simd/neighbors.h" nogil:
    enum:
        PANEL  # queries screened together, stored as panel[column][query]

    ctypedef struct Hit:
        int32_t query, place
        float value  # |x|^2 - 2 q'x

    ctypedef struct ScreenLoops:
        void (*narrow)(
            const Points*,
            Py_ssize_t start,
            Py_ssize_t stop,
            const double* centre,
            const double* scale,
            float* narrowed,
        ) noexcept nogil
        Py_ssize_t (*screen)(
            const float* panel,
            const float* limits,
            const float* narrowed,
            Py_ssize_t n_columns,
            Py_ssize_t* block,
            Py_ssize_t stop,
            Hit* hits,
        ) noexcept nogil
        int float_lanes

cdef extern from *:
    """
    #define SF_LOOPS "screen.h"
    #include "simd/each_level.h"
    #define screen_loops_at(level) SF_AT_LEVEL(screen_loops, level)
    """
    const ScreenLoops* screen_loops_at(int level)

cdef const ScreenLoops* LOOPS = screen_loops_at(cpu.level)

cdef enum:
    MAX_COLUMNS = 100000  # keeps e under 0.05
    SCANNED_CELLS = 4096  # a stretch of points for the level-1 cache
    SCREENED_CELLS = 32768  # and for level 2
    CENTRE_SAMPLE = 64
    MAX_HITS = PANEL * (BLOCK + 1) + 1

# Points are scaled to about the first magnitude. Up to the second, no float32 sum can overflow.
cdef double POINT_MAGNITUDE = 2.0 ** 30, MAX_QUERY_MAGNITUDE = 2.0 ** 50
# Nanoseconds, measured on Zen 5.
cdef double WORK_PER_PRODUCT = 0.14 / LOOPS.float_lanes, WORK_PER_NARROWED = 0.5, WORK_PER_NEIGHBOUR = 60


# The float32 side of a batch.
cdef struct Batch:
    Search* searches
    float* panels  # -2 q
    float[BATCH] limits  # on a hit's value; -inf once a query has left the screen
    double[BATCH] norms
    double key_per_value  # from the screen's units to the keys'
    double hopeless_work


cdef Py_ssize_t home_of(const Search* search) noexcept nogil:
    """A place near the query. Starting there makes the bounds tight early."""
    cdef Py_ssize_t at = 1, place = 0
    cdef const Split* split
    while at < 1 << search.tree.split_depth and search.tree.splits[at].middle:
        split = search.tree.splits + at
        at, place = 2 * at + (search.query.values[split.column] > split.threshold), split.middle
    return place


cdef inline Py_ssize_t nth_nearest(Py_ssize_t step, Py_ssize_t home, Py_ssize_t count) noexcept nogil:
    """home, home + 1, home - 1, ... around a ring of `count`."""
    return (home + count + ((step + 1) // 2 if step % 2 else -(step // 2))) % count


cdef int scan_all(Search* searches, Py_ssize_t count) except -1 nogil:
    """Runs the searches with exact keys."""
    cdef Py_ssize_t i, step, start, n_rows = searches.tree.n_rows, n_columns = searches.query.points.n_columns
    cdef Py_ssize_t stretch = 4 * BLOCK * max(1, SCANNED_CELLS // (4 * BLOCK * n_columns))
    cdef Py_ssize_t n_stretches = (n_rows + stretch - 1) // stretch, home = home_of(searches + count // 2)
    for step in range(n_stretches):
        start = nth_nearest(step, home // stretch, n_stretches) * stretch
        for i in range(count):
            scan(searches + i, start, min(start + stretch, n_rows))
    return 0


cdef bint can_screen(const Search* search) noexcept nogil:
    return (
        search.query.metric.kind == SQUARES
        and search.query.scale == search.tree.scale
        and search.query.points.n_columns <= MAX_COLUMNS
    )


cdef double screen_work(const Tree* tree, Py_ssize_t k, Py_ssize_t n_queries) noexcept nogil:
    """For one of `n_queries`, with its share of the set-up and of a panel's idle lanes."""
    cdef double n_columns = tree.points.n_columns, lanes = (n_queries + PANEL - 1) // PANEL * PANEL
    cdef double per_cell = (WORK_PER_PRODUCT * lanes + WORK_PER_NARROWED) / n_queries
    return tree.n_rows * (n_columns + 2) * per_cell + (k + 4) * (WORK_PER_NEIGHBOUR + n_columns)


cdef inline Py_ssize_t blocks_per_stretch(const Tree* tree) noexcept nogil:
    return max(1, min(16, SCREENED_CELLS // (BLOCK * tree.points.n_columns)))


cdef int narrow_stretch(void* screen, Py_ssize_t task, Py_ssize_t thread) except -1 nogil:
    cdef const Tree* tree = (<Screen>screen).tree
    cdef Py_ssize_t start = task * blocks_per_stretch(tree)
    cdef Py_ssize_t stop = min(start + blocks_per_stretch(tree), (<Screen>screen).n_blocks)
    LOOPS.narrow(
        &tree.points, start, stop, (<Screen>screen).centre, (<Screen>screen).scale, (<Screen>screen).narrowed
    )
    return 0


cdef Screen make_screen(const Tree* tree, Team team):
    cdef Screen screen = Screen.__new__(Screen)
    cdef Py_ssize_t i, j, offset, n_columns = tree.points.n_columns, stretch = blocks_per_stretch(tree)
    cdef double largest = 0
    screen.tree, screen.arena, screen.n_blocks = tree, Arena(), (tree.n_rows + BLOCK - 1) // BLOCK
    screen.error = (n_columns + 8) * <double>FLT_EPSILON
    screen.centre, screen.scale = screen.arena.zeros(n_columns), screen.arena.doubles(n_columns)
    for i in range(CENTRE_SAMPLE):
        offset = offset_of((2 * i + 1) * tree.n_rows // (2 * CENTRE_SAMPLE), n_columns)
        for j in range(n_columns):
            screen.centre[j] += value_at(tree.points.blocks, tree.points.single, offset + j * BLOCK)
    for j in range(n_columns):
        screen.centre[j] /= CENTRE_SAMPLE
        largest = max(largest, tree.largest * tree.scale[j])
    screen.unit = POINT_MAGNITUDE / largest if largest else 1
    for j in range(n_columns):
        screen.scale[j] = tree.scale[j] * screen.unit
    screen.narrowed = <float*>screen.arena.take(screen.n_blocks * BLOCK * (n_columns + 1) * sizeof(float))
    with nogil:
        team.run(
            narrow_stretch,
            <void*>screen,
            (screen.n_blocks + stretch - 1) // stretch,
            WORK_PER_NARROWED * tree.n_rows * n_columns,
        )
    # No limit admits the last block's empty places.
    for i in range(tree.n_rows, screen.n_blocks * BLOCK):
        screen.narrowed[offset_of(i, n_columns + 1)] = INFINITY
    return screen


cdef void admit(Screen screen, Batch* batch, Py_ssize_t i) noexcept nogil:
    """Puts a query in its panel, if the error bound holds for it."""
    cdef Search* search = batch.searches + i
    cdef Py_ssize_t j, n_columns = search.query.points.n_columns
    cdef float* column = batch.panels + i // PANEL * PANEL * n_columns + i % PANEL
    cdef double value, norm = 0
    if not can_screen(search):
        return
    for j in range(n_columns):
        value = (search.query.values[j] - screen.centre[j]) * screen.scale[j]
        if not fabs(value) <= MAX_QUERY_MAGNITUDE:
            return
        column[j * PANEL] = <float>(-2 * value)
        norm += value * value
    batch.norms[i], batch.limits[i] = norm, FLT_MAX
    search.estimated, search.work, search.polled_work = True, 0, 0
    search.found.factor += 5 * screen.error
    # The second term covers float32 underflow.
    search.found.offset = (7 * screen.error * norm + 64.0 * n_columns * FLT_MIN) * batch.key_per_value


cdef int take_hits(Batch* batch, Py_ssize_t first_query, const Hit* hits, Py_ssize_t count) except -1 nogil:
    cdef Py_ssize_t h, i
    cdef Candidates* found
    cdef double limit
    for h in range(count):
        i = first_query + hits[h].query
        found = &batch.searches[i].found
        found.keys[found.count] = max(0.0, hits[h].value + batch.norms[i]) * batch.key_per_value
        found.places[found.count] = hits[h].place
        found.count += 1
        if found.count < found.tighten_at + BLOCK:
            continue
        prune(batch.searches + i)
        limit = found.bound / batch.key_per_value - batch.norms[i]
        batch.limits[i] = <float>(limit + fabs(limit) * FLT_EPSILON)  # rounded up
        if batch.searches[i].work > batch.hopeless_work:
            batch.limits[i] = -INFINITY
    return 0


@cython.final
cdef class Screen:
    """The float32 copy of a tree's points, for the length of one call."""

    cdef Py_ssize_t scratch_size(self) noexcept nogil:
        return BATCH * self.tree.points.n_columns * sizeof(float)

    cdef int search(self, Search* searches, Py_ssize_t count, void* scratch) except -1 nogil:
        """Runs up to BATCH searches. One that float32 cannot narrow down goes to the tree."""
        cdef Batch batch
        cdef Hit[MAX_HITS] hits
        cdef Py_ssize_t i, step, panel, first, block, stop, n_hits, n_columns = self.tree.points.n_columns
        cdef Py_ssize_t stretch = blocks_per_stretch(self.tree), k = searches.found.k
        cdef Py_ssize_t n_stretches = (self.n_blocks + stretch - 1) // stretch
        cdef Py_ssize_t home = home_of(searches + count // 2) // (BLOCK * stretch)
        batch.searches, batch.panels = searches, <float*>memset(scratch, 0, self.scratch_size())
        batch.key_per_value = (1 / self.unit) ** 2
        batch.hopeless_work = 8 * screen_work(self.tree, k, BATCH)
        for i in range(BATCH):
            batch.limits[i] = -INFINITY
        for i in range(count):
            admit(self, &batch, i)
        for step in range(n_stretches):
            for panel in range((count + PANEL - 1) // PANEL):
                first = panel * PANEL
                block = nth_nearest(step, home, n_stretches) * stretch
                stop = min(block + stretch, self.n_blocks)
                while block < stop:
                    n_hits = LOOPS.screen(
                        batch.panels + first * n_columns,
                        &batch.limits[first],
                        self.narrowed,
                        n_columns,
                        &block,
                        stop,
                        hits,
                    )
                    take_hits(&batch, first, hits, n_hits)
            poll(searches.team, WORK_PER_PRODUCT * BATCH * BLOCK * stretch * (n_columns + 2))
        for i in range(count):
            if batch.limits[i] == -INFINITY:
                seek_nearest(searches + i, k)
                search_tree(searches + i)
        return 0
