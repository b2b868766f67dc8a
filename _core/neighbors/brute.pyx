"""Brute force: a batch of nearby queries against whole blocks of points.

Euclidean queries are first screened in float32. With x and q centred, scaled and rounded,
|x|^2 - 2 q'x + |q|^2 misses the squared distance D by at most e (|x|^2 + |q|^2), where e = (2 c + 16) 2^-24
covers the rounding of the inputs and of the c additions that any term goes through: d of them, or with many columns
those within a run of columns and then between the runs. As |x|^2 <= 2 |q|^2 + 2 D, that is at most
e (3 |q|^2 + 2 D). So if the kth estimate is T, no true neighbour has an estimate above
(1 + 5 e) T + 7 e |q|^2, for e <= 0.05. Those that remain are measured exactly. The screen skips the
tree's boxes that lie beyond that limit for every query of the batch.
"""

cimport cython
from libc.float cimport FLT_EPSILON, FLT_MIN
from libc.math cimport INFINITY
from libc.stdint cimport uint64_t
from libc.string cimport memset

from ..runtime.costs cimport WORK_PER_EXACT, WORK_PER_FLOAT_PRODUCT, WORK_PER_HIT, WORK_PER_NARROWED, WORK_PER_NEIGHBOUR
from .candidates cimport Candidates, report
from .metric cimport BLOCK, SQUARES, float_above, offset_of, unblock, value_at
from .search cimport allow_estimates, prune, scan, search_tree, start_again
from .tree cimport Node, Split, boxes_of, useful_stop, value_size

from ..runtime import cpu

cdef extern from *:
    """
    #define SF_LOOPS "simd/neighbors/screen.h"
    #include "simd/common/each_level.h"
    #define screen_loops_at(level) SF_AT_LEVEL(screen_loops, level)
    """
    const ScreenLoops* screen_loops_at(int level)

cdef const ScreenLoops* LOOPS = screen_loops_at(cpu.level)

cdef enum:
    MAX_COLUMNS = 2000000  # keeps the rounding of the gap to a box under a quarter of it
    SCANNED_CELLS = 4096  # a stretch of points for the level-1 cache
    NARROWED_CELLS = 1 << 16  # in one task
    WIDE = 32  # with more columns, the boxes of leaves seldom repay their test
    FEW_ROWS = 16 * BLOCK  # among which even the root's boxes do not
    SMALL_NODE = 64 * BLOCK
    CENTRE_GROUPS = 5
    CENTRE_SAMPLE = CENTRE_GROUPS * CENTRE_GROUPS
    # Reading one point from its block brings in the whole block. A copy with each point in one piece pays
    # for itself once the average point is read this often.
    READS_TO_UNBLOCK = 3
    MAX_HITS = PANEL * (BLOCK + 1) + 1

# Points are scaled to about the first magnitude. Up to the second, no float32 sum can overflow.
cdef double POINT_MAGNITUDE = 2.0 ** 30, MAX_QUERY_MAGNITUDE = 2.0 ** 45
cdef double IN_PLACE_MAGNITUDE = 2.0 ** 20
cdef double WORK_PER_PRODUCT = WORK_PER_FLOAT_PRODUCT / LOOPS.float_lanes


# The screening of one panel.
cdef struct PanelSearch:
    Panel panel
    double[PANEL] norms
    Search* searches
    Py_ssize_t n_columns
    double key_per_value  # from the screen's units to the keys'
    double work, polled_work, hopeless_work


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


cdef double screen_work(const Tree* tree, Py_ssize_t k, Py_ssize_t n_queries, double share) noexcept nogil:
    """For one of `n_queries` that screen this share of the points, with its part of the set-up."""
    cdef double n_columns = tree.points.n_columns, lanes = n_queries + LOOPS.float_lanes
    cdef double per_cell = (WORK_PER_PRODUCT * lanes * share + WORK_PER_NARROWED) / n_queries
    cdef double per_neighbour = WORK_PER_NEIGHBOUR + WORK_PER_EXACT * n_columns
    return tree.n_rows * (n_columns + 2) * per_cell + (k + 4) * per_neighbour


cdef inline Py_ssize_t blocks_per_task(const Tree* tree) noexcept nogil:
    return 1 + NARROWED_CELLS // (BLOCK * tree.points.n_columns)


cdef int narrow_task(void* screen, Py_ssize_t task, Py_ssize_t thread) except -1 nogil:
    cdef const Narrowed* narrowed = &(<Sieve>screen).narrowed
    cdef Py_ssize_t place, size = blocks_per_task((<Sieve>screen).tree)
    cdef Py_ssize_t start = task * size, stop = min(start + size, (<Sieve>screen).n_blocks)
    LOOPS.narrow(narrowed, start, stop)
    if (<Sieve>screen).unblocked:
        for place in range(start * BLOCK, stop * BLOCK):
            unblock(&narrowed.points, place, (<Sieve>screen).unblocked, place)
    return 0


cdef inline double median_of_five(const double* v) noexcept nogil:
    cdef double low = max(min(v[0], v[1]), min(v[2], v[3])), high = min(max(v[0], v[1]), max(v[2], v[3]))
    return max(min(low, high), min(max(low, high), v[4]))


cdef void find_centre(const Tree* tree, double* centre) noexcept nogil:
    """A median of medians of some points. A mean would follow a code such as -99999 away from all the others,
    and the margin grows with a query's distance from the centre."""
    cdef Py_ssize_t[CENTRE_SAMPLE] offsets
    cdef double[CENTRE_GROUPS] values, medians
    cdef Py_ssize_t i, j, group
    for i in range(CENTRE_SAMPLE):
        offsets[i] = offset_of((2 * i + 1) * tree.n_rows // (2 * CENTRE_SAMPLE), tree.points.n_columns)
    for j in range(tree.points.n_columns):
        for group in range(CENTRE_GROUPS):
            for i in range(CENTRE_GROUPS):
                values[i] = value_at(
                    tree.points.blocks, tree.points.single, offsets[i * CENTRE_GROUPS + group] + j * BLOCK
                )
            medians[group] = median_of_five(values)
        centre[j] = median_of_five(medians)


cdef bint needs_no_narrowing(const Tree* tree, const double* centre) noexcept nogil:
    """Whether the points are float32 of a safe size, in their own units, and about as near zero as the centre."""
    cdef Py_ssize_t i, j, offset, near = 0, n_columns = tree.points.n_columns
    cdef double value, from_zero, from_centre
    if not (tree.points.single and 1 / IN_PLACE_MAGNITUDE < tree.largest < IN_PLACE_MAGNITUDE):
        return False
    for j in range(n_columns):
        if tree.scale[j] != 1:
            return False
    for i in range(CENTRE_GROUPS):
        offset, from_zero, from_centre = offset_of((2 * i + 1) * tree.n_rows // (2 * CENTRE_GROUPS), n_columns), 0, 0
        for j in range(n_columns):
            value = value_at(tree.points.blocks, True, offset + j * BLOCK)
            from_zero += value * value
            from_centre += (value - centre[j]) * (value - centre[j])
        near += from_zero <= 4 * from_centre
    return near == CENTRE_GROUPS


cdef Sieve make_screen(const Tree* tree, double n_neighbours, Team team):
    """For a call that is to find this many neighbours in all."""
    cdef Sieve screen = Sieve.__new__(Sieve)
    cdef Py_ssize_t j, n_columns = tree.points.n_columns
    cdef double largest = 0
    cdef Arena arena = Arena()
    cdef double* centre = arena.zeros(n_columns)
    cdef double* scale = arena.doubles(n_columns)
    screen.tree, screen.arena, screen.n_blocks = tree, arena, (tree.n_rows + BLOCK - 1) // BLOCK
    screen.error = (min(n_columns, <Py_ssize_t>SUMMED_RUN) + n_columns // SUMMED_RUN + 8) * <double>FLT_EPSILON
    find_centre(tree, centre)
    for j in range(n_columns):
        largest = max(largest, tree.largest * tree.scale[j])
    cdef bint in_place = needs_no_narrowing(tree, centre)
    screen.unit = POINT_MAGNITUDE / largest if largest and not in_place else 1
    for j in range(n_columns):
        centre[j], scale[j] = 0 if in_place else centre[j], tree.scale[j] * screen.unit
    cdef void* blocks = <void*>tree.points.blocks
    if not in_place:
        blocks = arena.take(screen.n_blocks * BLOCK * n_columns * sizeof(float))
    cdef float* norms = <float*>arena.take(screen.n_blocks * BLOCK * sizeof(float))
    screen.narrowed = Narrowed(tree.points, centre, scale, <float*>blocks, norms)
    if n_columns > WIDE and n_neighbours >= READS_TO_UNBLOCK * tree.n_rows:
        screen.unblocked = arena.take(screen.n_blocks * BLOCK * n_columns * value_size(tree))
    cdef double[CENTRE_GROUPS] norms_sampled
    with nogil:
        screen.narrow(team)
    for j in range(CENTRE_GROUPS):
        norms_sampled[j] = norms[(2 * j + 1) * tree.n_rows // (2 * CENTRE_GROUPS)]
    screen.spread = median_of_five(norms_sampled)
    return screen


cdef inline double centred(const Narrowed* narrowed, const double* query, Py_ssize_t j) noexcept nogil:
    return (query[j] - narrowed.centre[j]) * narrowed.scale[j]


cdef double centred_norm(const Narrowed* narrowed, const double* query) noexcept nogil:
    """Squared. Eight sums run side by side."""
    cdef double[8] sums = [0, 0, 0, 0, 0, 0, 0, 0]
    cdef double value, norm = 0
    cdef Py_ssize_t n_columns = narrowed.points.n_columns, run, j
    for run in range(n_columns // 8):
        for j in range(8):
            value = centred(narrowed, query, 8 * run + j)
            sums[j] += value * value
    for j in range(n_columns // 8 * 8, n_columns):
        value = centred(narrowed, query, j)
        norm += value * value
    for j in range(8):
        norm += sums[j]
    return norm


cdef void admit(Sieve screen, PanelSearch* batch, Py_ssize_t i) noexcept nogil:
    """Puts a query in the panel, if the error bound holds for it."""
    cdef Search* search = batch.searches + i
    cdef Py_ssize_t j, n_columns = search.query.points.n_columns
    cdef float* column = batch.panel.values + i
    cdef double norm = centred_norm(&screen.narrowed, search.query.values)
    if not (can_screen(search) and norm <= MAX_QUERY_MAGNITUDE * MAX_QUERY_MAGNITUDE):
        return
    for j in range(n_columns):
        column[j * PANEL] = <float>(-2 * centred(&screen.narrowed, search.query.values, j))
    batch.norms[i], search.query.unblocked = norm, screen.unblocked
    cdef double underflow = 64.0 * n_columns * FLT_MIN
    allow_estimates(search, 5 * screen.error, (7 * screen.error * norm + underflow) * batch.key_per_value)
    follow_bound(batch, i)


cdef inline void follow_bound(PanelSearch* batch, Py_ssize_t i) noexcept nogil:
    cdef double bound = batch.searches[i].found.bound / batch.key_per_value
    batch.panel.bounds[i], batch.panel.limits[i] = float_above(bound), float_above(bound - batch.norms[i])


cdef int take_hits(
    PanelSearch* batch, const Hit* hits, Py_ssize_t count, Py_ssize_t start, Py_ssize_t stop
) except -1 nogil:
    """Takes those in [start, stop): the first and last blocks also hold other points."""
    cdef Py_ssize_t h, i
    cdef Candidates* found
    for h in range(count):
        if not start <= hits[h].place < stop:
            continue
        i = hits[h].query
        found = &batch.searches[i].found
        found.keys[found.count] = max(0.0, hits[h].value + batch.norms[i]) * batch.key_per_value
        found.places[found.count] = hits[h].place
        found.count += 1
        if found.count < found.tighten_at + BLOCK:
            continue
        prune(batch.searches + i)
        follow_bound(batch, i)
        if batch.searches[i].work > batch.hopeless_work:
            batch.panel.bounds[i] = batch.panel.limits[i] = -INFINITY
    return 0


cdef inline double lanes_in(uint64_t groups) noexcept nogil:
    cdef int count = 0
    while groups:
        groups, count = groups & (groups - 1), count + 1
    return count * LOOPS.float_lanes


cdef int screen_places(PanelSearch* batch, uint64_t groups, Py_ssize_t start, Py_ssize_t stop) except -1 nogil:
    cdef Hit[MAX_HITS] hits
    cdef Py_ssize_t before, n_hits, block = start // BLOCK, end = (stop - 1) // BLOCK + 1
    cdef double per_block = WORK_PER_PRODUCT * lanes_in(groups) * BLOCK * (batch.n_columns + 3)
    while block < end:
        before = block
        n_hits = LOOPS.screen(&batch.panel, groups, &block, min(end, block + SMALL_NODE // BLOCK), hits)
        take_hits(batch, hits, n_hits, start, stop)
        batch.work += (block - before) * per_block + (n_hits + 8) * WORK_PER_HIT
        report(batch.searches.team, batch.work, &batch.polled_work)
    return 0


cdef int screen_node(PanelSearch* batch, uint64_t groups, const Node* node) except -1 nogil:
    """Screens each child for the groups that may need it, those nearest to the queries first."""
    cdef float[BLOCK * PANEL] gaps
    cdef float[BLOCK] totals
    cdef Py_ssize_t c, other, _step
    cdef uint64_t needing
    LOOPS.screen_boxes(&batch.panel, groups, boxes_of(node), gaps, totals)
    batch.work += WORK_PER_PRODUCT * lanes_in(groups) * 4 * BLOCK * batch.n_columns + 2 * WORK_PER_NEIGHBOUR
    for _step in range(node.n_children):
        c = 0
        for other in range(1, node.n_children):
            c = other if totals[other] < totals[c] else c
        totals[c], needing = INFINITY, LOOPS.groups_within(&batch.panel, groups, gaps + c * PANEL)
        if not needing:
            continue
        if node.child[c] and (batch.n_columns <= WIDE or node.start[c + 1] - node.start[c] > SMALL_NODE):
            screen_node(batch, needing, node.child[c])
        else:
            screen_places(batch, needing, node.start[c], useful_stop(node, c, batch.searches.found.k))
    return 0


@cython.final
cdef class Sieve:
    """The float32 copy of a tree's points, for the length of one call."""

    cdef Py_ssize_t scratch_size(self) noexcept nogil:
        return (PANEL + 2 * BLOCK) * self.tree.points.n_columns * sizeof(float)

    cdef int narrow(self, Team team) except -1 nogil:
        cdef Py_ssize_t n_tasks = (self.n_blocks - 1) // blocks_per_task(self.tree) + 1
        team.run(narrow_task, <void*>self, n_tasks, WORK_PER_NARROWED * self.tree.n_rows * self.tree.points.n_columns)
        return 0

    cdef bint is_too_far(self, const Search* search) noexcept nogil:
        """Whether the query's margin, this far from the centre, would take in most points around it."""
        return 0 < self.spread < 7 * self.error * centred_norm(&self.narrowed, search.query.values)

    cdef int centre_on(self, const Search* search, Team team) except -1 nogil:
        """Narrows the points anew, about this query, or as near to it as keeps float32 from overflow."""
        cdef Py_ssize_t j, n_columns = self.tree.points.n_columns
        for j in range(n_columns):
            self.narrowed.centre[j] = min(max(search.query.values[j], -self.tree.largest), self.tree.largest)
        if <const void*>self.narrowed.blocks == self.tree.points.blocks:
            self.narrowed.blocks = <float*>self.arena.take(self.n_blocks * BLOCK * n_columns * sizeof(float))
        return self.narrow(team)

    cdef int search(
        self, Search* searches, Py_ssize_t count, void* scratch, double tree_work, double* saved
    ) except -1 nogil:
        """Runs up to PANEL searches, and adds to `saved` what that gained over `tree_work` for each.

        The tree takes any search that float32 cannot narrow down.
        """
        cdef PanelSearch batch
        cdef Py_ssize_t i, j, n_columns = self.tree.points.n_columns
        batch.searches, batch.n_columns, batch.key_per_value = searches, n_columns, (1 / self.unit) ** 2
        batch.work = batch.polled_work = 0
        batch.hopeless_work = 8 * screen_work(self.tree, searches.found.k, PANEL, 1)
        batch.panel.narrowed = self.narrowed
        batch.panel.values = <float*>memset(scratch, 0, self.scratch_size())
        batch.panel.sides = batch.panel.values + PANEL * n_columns
        for i in range(PANEL):
            batch.panel.bounds[i] = batch.panel.limits[i] = -INFINITY
        for i in range(count):
            searches[i].work = searches[i].polled_work = 0
            admit(self, &batch, i)
        for j in range(n_columns):  # idle lanes repeat a query, so as not to sway the order of the boxes
            for i in range(count, PANEL):
                batch.panel.values[j * PANEL + i] = batch.panel.values[j * PANEL]
        cdef uint64_t groups = (<uint64_t>2 << (count - 1) // LOOPS.float_lanes) - 1
        if n_columns > WIDE and self.tree.n_rows <= FEW_ROWS:
            screen_places(&batch, groups, 0, self.tree.n_rows)
        else:
            screen_node(&batch, groups, self.tree.root)
        for i in range(count):
            batch.work += searches[i].work + (searches[i].found.count + 4) * WORK_PER_EXACT * n_columns
            if batch.panel.bounds[i] == -INFINITY:
                start_again(searches + i)
                search_tree(searches + i)
            else:
                saved[0] += tree_work
        saved[0] -= batch.work
        return 0
