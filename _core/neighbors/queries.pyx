"""Many queries of a tree at once: their order, the choice of algorithm, and threads."""

from cpython.buffer cimport PyBUF_STRIDES, PyBuffer_IsContiguous, PyBuffer_Release, PyObject_GetBuffer
from libc.math cimport INFINITY
from libc.stdint cimport int32_t, uint16_t
from libc.stdlib cimport free, malloc
from libc.string cimport memset

from .brute cimport PANEL, Sieve, can_screen, make_screen, scan_all, screen_work
from .candidates cimport sort
from .kdtree cimport CompiledTree, read_table
from ..runtime.memory cimport Arena
from .metric cimport prefetch, value_at
from .reducers cimport Reducer, Reduction, listing, prefetch_output, reduce, takes_list
from .search cimport (
    Search,
    attach_search,
    load_query,
    search_size,
    search_tree,
    seek_nearest,
    seek_within,
    settle,
)
from ..runtime.team cimport Task, Team
from .tree cimport Split, Table

import numpy as np

cdef object EMPTY = np.empty, ARRAY = np.ndarray
cdef object FLOAT64 = np.dtype(np.float64), FLOAT32 = np.dtype(np.float32), INTP = np.dtype(np.intp)

cdef enum:
    BY_COST, BY_TREE, BY_BRUTE

AUTO, TREE, BRUTE = BY_COST, BY_TREE, BY_BRUTE

cdef enum:
    MAX_ROUND = 1 << 20  # queries ordered at a time, which bounds the scratch memory
    ROUTED_TOGETHER = 1024
    MIN_PROBED = 8  # fewer queries go straight to the tree
    MAX_PROBES = 16
    MAX_BATCHED_K = 8192  # a batch holds candidates for each of its queries
    MAX_CENTRES = 4  # of the screen, in one round
    MIN_RECENTRED = 16  # queries that repay a new centre
    USUALLY_WITHIN = 32  # neighbours, while they are not yet counted
    LOOKAHEAD = 4  # queries, for prefetching

cdef double WORK_PER_TASK = 2e5  # nanoseconds; claiming a task takes about 100
cdef double RETRY_SHARE = 0.02  # of the work, spent on trying the screen again where it has lost
cdef double WORTH_SCREENING = 0.6  # the screen is tried if its fixed costs are under this share of the tree's


# What one thread owns.
cdef struct Worker:
    Search* searches
    void* scratch
    double credit  # the work that the screen has saved over the tree


cdef struct Job:
    const Tree* tree
    Table queries
    const double* scales  # a row for each query in place of the tree's scale, or NULL
    Reduction wanted
    bint refused  # a query was not finite, or too large
    # The round in progress: query first + order[i] is the ith to be answered.
    Py_ssize_t first, count, per_task
    int32_t* order
    uint16_t* cells
    Worker** workers
    void* screen
    bint* put_off  # for each query of the round, whether it waits for another centre; NULL if none may
    double tree_work  # for a query; infinite if the screen is to be used whatever it costs


cdef inline bint begin(Job* job, Search* search, Py_ssize_t query) noexcept nogil:
    cdef const double* scale = job.scales + query * job.queries.n_columns if job.scales else job.tree.scale
    if not load_query(search, &job.queries, query, scale):
        job.refused = True
        return False
    if job.wanted.radii:
        seek_within(search, job.wanted.radii[query], job.wanted.k)
    else:
        seek_nearest(search, job.wanted.k)
    return True


cdef inline int deliver(const Job* job, Search* search, Py_ssize_t query) except -1 nogil:
    settle(search)
    if takes_list(&job.wanted, query, search.n_within):
        sort(&search.found, &search.query.metric, job.tree.row_at, search.team)
        reduce(&job.wanted, &search.found, query, &search.pile)
    return 0


cdef inline int answer_by_tree(Job* job, Search* search, Py_ssize_t query) except -1 nogil:
    if begin(job, search, query):
        search_tree(search)
        deliver(job, search, query)
    return 0


cdef inline void prefetch_query(const Job* job, Py_ssize_t query) noexcept nogil:
    """Ordered queries are scattered in memory, and so are their answers."""
    cdef Py_ssize_t j, at, size = sizeof(float) if job.queries.single else sizeof(double)
    for j in range(min(job.queries.n_columns, 4)):
        at = query * job.queries.row_step + j * job.queries.column_step
        prefetch(<const char*>job.queries.values + at * size)
    prefetch_output(&job.wanted, query)


cdef int tree_task(void* argument, Py_ssize_t task, Py_ssize_t thread) except -1 nogil:
    cdef Job* job = <Job*>argument
    cdef Py_ssize_t i
    for i in range(task * job.per_task, min((task + 1) * job.per_task, job.count)):
        prefetch_query(job, job.first + job.order[min(i + LOOKAHEAD, job.count - 1)])
        answer_by_tree(job, job.workers[thread].searches, job.first + job.order[i])
    return 0


cdef int brute_task(void* argument, Py_ssize_t task, Py_ssize_t thread) except -1 nogil:
    """How much the screen can skip shows only in use, so it runs for as long as it beats the tree."""
    cdef Job* job = <Job*>argument
    cdef Worker* worker = job.workers[thread]
    cdef Search* searches = worker.searches
    cdef const int32_t* order = job.order + task * job.per_task
    cdef Py_ssize_t[PANEL] taken
    cdef Py_ssize_t i, n_taken = 0, count = min(job.per_task, job.count - task * job.per_task)
    if worker.credit < 0:
        worker.credit += RETRY_SHARE * count * job.tree_work
        return tree_task(job, task, thread)
    for i in range(count):
        prefetch_query(job, job.first + order[min(i + LOOKAHEAD, count - 1)])
        if not begin(job, searches + n_taken, job.first + order[i]):
            return 0
        if job.put_off and (<Sieve>job.screen).is_too_far(searches + n_taken):
            job.put_off[order[i]] = True
        else:
            taken[n_taken], n_taken = job.first + order[i], n_taken + 1
    if not job.screen:
        scan_all(searches, n_taken)
    elif n_taken:
        (<Sieve>job.screen).search(searches, n_taken, worker.scratch, job.tree_work, &worker.credit)
    for i in range(n_taken):
        deliver(job, searches + i, taken[i])
    return 0


cdef int route_task(void* argument, Py_ssize_t task, Py_ssize_t thread) except -1 nogil:
    """Finds the cell of each query. Going level by level lets the loads of many queries overlap."""
    cdef Job* job = <Job*>argument
    cdef Table queries = job.queries
    cdef Py_ssize_t i, at, _level, first = task * ROUTED_TOGETHER
    cdef Py_ssize_t count = min(<Py_ssize_t>ROUTED_TOGETHER, job.count - first)
    cdef int32_t[ROUTED_TOGETHER] reached
    cdef const Split* split
    for i in range(count):
        reached[i] = 1
    for _level in range(job.tree.split_depth):
        for i in range(count):
            split = job.tree.splits + reached[i]
            at = (job.first + first + i) * queries.row_step + split.column * queries.column_step
            reached[i] = 2 * reached[i] + (value_at(queries.values, queries.single, at) > split.threshold)
    for i in range(count):
        job.cells[first + i] = reached[i] - (1 << job.tree.split_depth)
    return 0


cdef int order_by_cell(Job* job, int32_t* ends, Team team) except -1 nogil:
    """A counting sort, so that successive queries read the same leaves and take the same branches."""
    cdef Py_ssize_t i, n_cells = 1 << job.tree.split_depth, coarsening = 0
    team.run(route_task, job, (job.count - 1) // ROUTED_TOGETHER + 1, 1.0 * job.count * job.tree.split_depth)
    while n_cells > 4 * job.count:
        n_cells, coarsening = n_cells // 2, coarsening + 1
    memset(ends, 0, (n_cells + 1) * sizeof(int32_t))
    for i in range(job.count):
        ends[(job.cells[i] >> coarsening) + 1] += 1
    for i in range(n_cells):
        ends[i + 1] += ends[i]
    for i in range(job.count):
        job.order[ends[job.cells[i] >> coarsening]] = i
        ends[job.cells[i] >> coarsening] += 1
    return 0


cdef Search* new_searches(const Job* job, Py_ssize_t count, Arena arena, Team team) except NULL nogil:
    cdef Py_ssize_t i, size = search_size(job.tree, job.wanted.k)
    cdef char* memory = <char*>arena.take(count * (size + sizeof(Search)) + 64)
    cdef Search* searches = <Search*>(memory + count * size)
    for i in range(count):
        attach_search(searches + i, job.tree, memory + i * size, job.wanted.k, <void*>team)
    return searches


cdef double probe(Job* job, Search* search, double enough) except -1 nogil:
    """The tree's mean work on a few of the queries. It stops once that is sure to exceed `enough`."""
    cdef Py_ssize_t i, n_queries = job.queries.n_rows
    cdef Py_ssize_t n_probes = min(1 + n_queries // 128, <Py_ssize_t>MAX_PROBES)
    search.work_limit = enough * n_probes
    for i in range(n_probes):
        if begin(job, search, (2 * i + 1) * n_queries // (2 * n_probes)):
            search_tree(search)
    return search.work / n_probes


cdef int run(Job* job, int algorithm, Team team) except -1:
    cdef Arena arena = Arena()
    cdef Py_ssize_t i
    cdef Search* search = new_searches(job, 1, arena, team)
    if job.queries.n_rows < MIN_PROBED and algorithm != BY_BRUTE:
        with nogil:
            for i in range(job.queries.n_rows):
                answer_by_tree(job, search, i)
    elif begin(job, search, 0):
        run_many(job, search, BY_TREE if job.wanted.k > MAX_BATCHED_K else algorithm, arena, team)
    if job.refused:
        raise OverflowError()
    return 0


cdef int run_many(Job* job, Search* search, int algorithm, Arena arena, Team team) except -1:
    """Chooses the algorithm, from the tree's work on a few queries and estimates for brute force."""
    cdef Py_ssize_t n_queries = job.queries.n_rows
    cdef Py_ssize_t k = min(job.wanted.k, <Py_ssize_t>USUALLY_WITHIN) if job.wanted.counts else job.wanted.k
    cdef Sieve screen
    cdef double full_scan = job.tree.n_rows * search.work_per_point + 40 * k
    cdef double tree_work = INFINITY, brute_work = full_scan
    cdef double full_screen = screen_work(job.tree, k, n_queries, 1)
    cdef bint screened = can_screen(search) and full_screen < full_scan
    if screened:
        brute_work = full_screen
    if algorithm != BY_BRUTE:
        with nogil:
            tree_work = probe(job, search, brute_work)
    cdef bint brute = algorithm != BY_TREE and (
        tree_work >= brute_work
        or screened and screen_work(job.tree, k, n_queries, 0) < WORTH_SCREENING * tree_work
    )
    if brute and screened:
        screen = make_screen(job.tree, <double>n_queries * k, team)
        job.screen = <void*>screen
        # A probe that was cut short shows only that the tree is slow. At worst it scans every point.
        job.tree_work = tree_work if tree_work < brute_work else 2 * full_scan
        if algorithm == BY_BRUTE:
            job.tree_work = INFINITY
    with nogil:
        run_rounds(job, brute, min(tree_work, brute_work) + 10 * k, arena, team)
    return 0


cdef inline int run_tasks(Job* job, Task task, double work, Team team) except -1 nogil:
    if job.count:
        team.run(task, job, (job.count - 1) // job.per_task + 1, work * job.count)
    return 0


cdef int screen_round(Job* job, bint* put_off, double work, Team team) except -1 nogil:
    """Queries far from the screen's centre, such as those with a code for missing values, get a centre of their own."""
    cdef Search* search = job.workers[0].searches
    cdef Py_ssize_t i, centre, n_tried, n_all = job.count
    for centre in range(MAX_CENTRES - 1):
        job.put_off = <bint*>memset(put_off, 0, n_all * sizeof(bint))
        run_tasks(job, brute_task, work, team)
        n_tried, job.count = job.count, 0
        for i in range(n_tried):
            job.order[job.count] = job.order[i]
            job.count += put_off[job.order[i]]
        if job.count < MIN_RECENTRED or (centre > 0 and n_tried - job.count < MIN_RECENTRED):
            break
        begin(job, search, job.first + job.order[job.count // 2])
        (<Sieve>job.screen).centre_on(search, team)
    job.put_off = NULL
    return run_tasks(job, brute_task, work, team)


cdef int run_rounds(Job* job, bint brute, double work, Arena arena, Team team) except -1 nogil:
    """Answers all queries, at about `work` each."""
    cdef Py_ssize_t thread, n_queries = job.queries.n_rows, longest = min(n_queries, <Py_ssize_t>MAX_ROUND)
    cdef Py_ssize_t n_threads = min(team.threads(work * longest), longest)
    cdef Worker* worker
    cdef bint* put_off = <bint*>arena.take(longest * sizeof(bint)) if job.screen else NULL
    cdef int32_t* ends = <int32_t*>arena.take(((1 << job.tree.split_depth) + 1) * sizeof(int32_t))
    job.order = <int32_t*>arena.take(longest * sizeof(int32_t))
    job.cells = <uint16_t*>arena.take(longest * sizeof(uint16_t))
    job.workers = <Worker**>arena.take(n_threads * sizeof(Worker*))
    if brute:  # whole thirds of a panel fill the registers at every level
        job.per_task = min(<Py_ssize_t>PANEL, (1 + (longest - 1) // n_threads // (PANEL // 3)) * (PANEL // 3))
    else:
        job.per_task = 1 + min(<Py_ssize_t>(WORK_PER_TASK / work), longest // (8 * n_threads))
    for thread in range(n_threads):
        job.workers[thread] = worker = <Worker*>arena.take(sizeof(Worker))
        worker.searches, worker.credit = new_searches(job, job.per_task if brute else 1, arena, team), 0
        if job.screen:
            worker.scratch = arena.take((<Sieve>job.screen).scratch_size())
    while job.first < n_queries and not job.refused:
        job.count = min(longest, n_queries - job.first)
        order_by_cell(job, ends, team)
        if job.screen:
            screen_round(job, put_off, work, team)
        else:
            run_tasks(job, brute_task if brute else tree_task, work, team)
        job.first += longest
    return 0


cdef Job new_job(const Tree* tree, Table queries, Reduction wanted) noexcept nogil:
    cdef Job job
    memset(&job, 0, sizeof(Job))
    job.tree, job.queries, job.wanted = tree, queries, wanted
    return job


def answer(CompiledTree tree, queries, Reducer reducer, int algorithm, Team team, const double[:, ::1] scales=None):
    """Raises OverflowError if a query holds NaN or a magnitude above the tree's limit."""
    cdef Table table
    read_table(queries, &table)
    cdef Job job = new_job(&tree.tree, table, reducer.reduction)
    if scales is not None:
        job.scales = &scales[0, 0]
    run(&job, algorithm, team)


def nearest_if_plain(CompiledTree tree, queries, k, int algorithm, Team team):
    """(distances, rows) for an array and a count that need neither converting nor an error message; otherwise None.
    Reading them in Python would take longer than a small search."""
    cdef Py_buffer view
    cdef Table table, lengths, places
    if type(queries) is not ARRAY or type(k) is not int or not 1 <= k <= tree.tree.n_rows:
        return None
    kind = queries.dtype
    if kind is not FLOAT64 and kind is not FLOAT32:
        return None
    PyObject_GetBuffer(queries, &view, PyBUF_STRIDES)
    cdef bint fits = view.ndim == 2 and view.shape[0] > 0 and view.shape[1] == tree.tree.points.n_columns
    fits = fits and PyBuffer_IsContiguous(&view, b"A") and <size_t>view.buf % view.itemsize == 0
    PyBuffer_Release(&view)
    if not fits:
        return None
    read_table(queries, &table)
    distances, rows = EMPTY((table.n_rows, k), FLOAT64), EMPTY((table.n_rows, k), INTP)
    read_table(distances, &lengths)
    read_table(rows, &places)
    cdef Job job = new_job(&tree.tree, table, listing(k, <double*>lengths.values, <Py_ssize_t*>places.values))
    try:
        run(&job, algorithm, team)
    except OverflowError:
        return None
    return distances, rows


cdef QueryStatus query_tree(
    const Tree* tree,
    const double* queries,
    Py_ssize_t n_queries,
    Py_ssize_t k,
    double* distances,
    Py_ssize_t* rows,
) noexcept nogil:
    """Fills (n_queries, k) buffers for C-ordered queries, in the calling thread. `distances` may be NULL."""
    cdef Py_ssize_t i, n_columns = tree.points.n_columns
    cdef Job job = new_job(tree, Table(queries, n_queries, n_columns, n_columns, 1, False),
                           listing(k, distances, rows))
    cdef Search search
    if not 1 <= k <= tree.n_rows:
        return QUERY_BAD_COUNT
    cdef void* memory = malloc(search_size(tree, k))
    if memory == NULL:
        return QUERY_NO_MEMORY
    attach_search(&search, tree, memory, k, NULL)
    for i in range(n_queries):
        answer_by_tree(&job, &search, i)  # without a team it cannot raise
    free(memory)
    return QUERY_BAD_VALUE if job.refused else QUERY_DONE
