"""One query: the scan of a range of points, and the walk down the tree that chooses the ranges."""

from libc.float cimport DBL_EPSILON, DBL_MIN
from libc.math cimport INFINITY
from libc.stdint cimport INT64_MAX, int64_t
from libc.string cimport memcpy, memset

from ..runtime.costs cimport WORK_PER_CELL, WORK_PER_POWER, WORK_PER_VISIT
from .candidates cimport MAX_SCAN, attach_candidates, candidates_size, keep_first, report, sort, tighten
from ..runtime.memory cimport padded
from .metric cimport (
    BLOCK,
    GUARDED,
    DistanceLoops,
    distance_loops,
    distance_of,
    exact_keys,
    key_of,
    powers_are_safe,
    value_at,
)
from .reducers cimport Pile
from .tree cimport Node, boxes_of, useful_stop

cdef const DistanceLoops* LOOPS = distance_loops()

# Keys this close, relatively, may have the same distance: pow(key, 1 / p) is off by up to log(key) ulps.
ROOT_MARGIN = 1e-11


cdef Py_ssize_t search_size(const Tree* tree, Py_ssize_t k) noexcept nogil:
    return padded(tree.points.n_columns) * sizeof(double) + candidates_size(k)


cdef void attach_search(
    Search* search, const Tree* tree, void* memory, Py_ssize_t k, void* team
) noexcept nogil:
    """Lays a search out in `search_size(tree, k)` bytes, to keep up to k points."""
    search.tree, search.team, search.query.points = tree, team, tree.points
    search.work, search.polled_work, search.work_limit = 0, 0, INFINITY
    search.work_per_point = WORK_PER_CELL * (tree.points.n_columns + 2)
    search.query.values, search.query.scale, search.query.unblocked = <double*>memory, NULL, NULL
    search.pile = Pile(NULL, 0, 0)
    memset(search.last_path, 0, sizeof(search.last_path))
    attach_candidates(&search.found, search.query.values + padded(tree.points.n_columns), k)


cdef bint load_query(
    Search* search, const Table* queries, Py_ssize_t row, const double* scale
) noexcept nogil:
    """Returns False if the row holds NaN or a magnitude above the tree's limit."""
    cdef Query* query = &search.query
    cdef double smallest = search.tree.smallest, largest = 0
    cdef Py_ssize_t j
    for j in range(queries.n_columns):
        query.values[j] = value_at(queries.values, queries.single, row * queries.row_step + j * queries.column_step)
    LOOPS.magnitudes(query.values, False, queries.n_columns, &smallest, &largest)
    if not largest <= search.tree.limit:
        return False
    if scale != query.scale:
        query.scale, search.least_scale, search.greatest_scale = scale, INFINITY, 0
        LOOPS.magnitudes(scale, False, queries.n_columns, &search.least_scale, &search.greatest_scale)
    query.metric, largest = search.tree.metric, max(largest, search.tree.largest)
    if not powers_are_safe(&query.metric, smallest * search.least_scale, largest * search.greatest_scale):
        query.metric.kind = GUARDED
    return True


cdef void seek_nearest(Search* search, Py_ssize_t k) noexcept nogil:
    cdef Candidates* found = &search.found
    found.count, found.k, found.tighten_at, found.bound = 0, k, k, INFINITY
    found.factor = 1 + ROOT_MARGIN + 4 * DBL_EPSILON * search.query.points.n_columns
    found.offset = DBL_MIN if search.query.metric.kind == GUARDED else 0
    search.estimated, search.radius = False, -1


cdef void seek_within(Search* search, double radius, Py_ssize_t room) noexcept nogil:
    seek_nearest(search, search.tree.n_rows)
    search.found.bound = key_of(&search.query.metric, radius) * search.found.factor + search.found.offset
    search.radius, search.room, search.n_within = radius, room, 0
    search.found.tighten_at = MAX_SCAN // 2


cdef void allow_estimates(Search* search, double factor, double offset) noexcept nogil:
    """From now on the keys are estimates, which need that much more margin."""
    cdef Candidates* found = &search.found
    search.estimated, found.factor, found.offset = True, found.factor + factor, offset
    if search.radius >= 0:
        found.bound = key_of(&search.query.metric, search.radius) * found.factor + offset


cdef void start_again(Search* search) noexcept nogil:
    if search.radius >= 0:
        seek_within(search, search.radius, search.room)
    else:
        seek_nearest(search, search.found.k)


cdef inline void make_exact(Search* search, Py_ssize_t first) noexcept nogil:
    cdef Candidates* found = &search.found
    exact_keys(&search.query, found.places + first, found.count - first, found.keys + first)
    search.work += (found.count - first) * search.query.points.n_columns * (
        WORK_PER_POWER if search.query.metric.power == 0 else 1
    )


cdef void apply_radius(Search* search, Py_ssize_t first) noexcept nogil:
    """Drops those of the newest points that only the bound's margin let in."""
    cdef Candidates* found = &search.found
    cdef Py_ssize_t i, kept = first
    cdef double surely_within = (found.bound - found.offset) / found.factor ** 2 - DBL_MIN
    for i in range(first, found.count):
        found.keys[kept], found.places[kept] = found.keys[i], found.places[i]
        if found.keys[i] < surely_within or distance_of(&search.query.metric, found.keys[i]) <= search.radius:
            kept += 1
    search.n_within += kept - first
    found.count = kept if search.n_within <= search.room else 0


cdef int prune(Search* search) except -1 nogil:
    """Drops candidates that cannot be among the k nearest, or whose estimates alone were within the radius."""
    cdef Py_ssize_t settled
    search.work += 2 * WORK_PER_VISIT + search.found.count
    if search.radius >= 0:
        settled = search.n_within if search.n_within <= search.room else 0
        make_exact(search, settled)
        apply_radius(search, settled)
        search.found.tighten_at = search.found.count + MAX_SCAN // 2
    elif not tighten(&search.found):
        if search.estimated:
            make_exact(search, 0)
        sort(&search.found, &search.query.metric, search.tree.row_at, search.team)
        search.work += 10 * search.found.count
        keep_first(&search.found)
    return 0


cdef int scan(Search* search, Py_ssize_t start, Py_ssize_t stop) except -1 nogil:
    """Offers the points at these places."""
    cdef Candidates* found = &search.found
    cdef Py_ssize_t end, first
    while start < stop:
        end, first = min(start + MAX_SCAN, stop), found.count
        found.count += LOOPS.scan(
            &search.query, start, end, found.bound, found.keys + first, found.places + first
        )
        search.work += WORK_PER_VISIT + (end - start) * search.work_per_point
        if search.query.metric.kind == GUARDED:
            make_exact(search, first)
        if search.radius >= 0:
            apply_radius(search, first)
        elif found.count >= found.tighten_at:
            prune(search)
        report(search.team, search.work, &search.polled_work)
        start = end
    return 0


cdef inline int64_t least(const int64_t* keys) noexcept nogil:
    return min(
        min(min(keys[0], keys[1]), min(keys[2], keys[3])), min(min(keys[4], keys[5]), min(keys[6], keys[7]))
    )


cdef int visit(Search* search, const Node* node, Py_ssize_t depth) except -1 nogil:
    """Searches the children, nearest first, until the rest lie beyond the bound."""
    cdef int64_t[BLOCK] waiting
    cdef int64_t nearest, bound
    cdef Py_ssize_t c
    LOOPS.box_keys(&search.query, boxes_of(node), node.n_children, waiting)
    search.work += WORK_PER_VISIT + 2 * BLOCK * search.work_per_point
    # Ordered queries mostly lie in the box of the one before. As a branch that guess lets the processor
    # run on down the tree without waiting for the keys.
    nearest = search.last_path[depth]
    if waiting[nearest] >= BLOCK:
        nearest = least(waiting)
        if search.found.count == 0:
            search.last_path[depth] = nearest & (BLOCK - 1)
    while search.work < search.work_limit:
        memcpy(&bound, &search.found.bound, sizeof(double))
        if nearest & -BLOCK > bound:
            break
        c = nearest & (BLOCK - 1)
        waiting[c] = INT64_MAX
        if node.child[c]:
            visit(search, node.child[c], depth + 1)
        else:
            scan(search, node.start[c], useful_stop(node, c, search.found.k))
        nearest = least(waiting)
    return 0


cdef int search_tree(Search* search) except -1 nogil:
    return visit(search, search.tree.root, 0)


cdef int settle(Search* search) except -1 nogil:
    """At the end, replaces any estimates."""
    if search.estimated:
        prune(search)
        if search.radius < 0:
            make_exact(search, 0)
    return 0
