"""Neighbours without a tree: a `Scanner` offers the keys of the points, and `Candidates` keeps the nearest."""

from libc.math cimport INFINITY
from libc.stdint cimport int32_t

from ..runtime.abstract cimport not_implemented
from ..runtime.memory cimport Arena, ceil_divide, padded
from ..runtime.team cimport Team
from .candidates cimport MAX_SCAN, Candidates, attach_candidates, candidates_size, keep_first, sort, tighten
from .metric cimport distance_of, key_of, make_metric
from .reducers cimport Pile, Reducer, Reduction, reduce, takes_list
from .search cimport ROOT_MARGIN

UNRELATED = 1e300  # a key whose distance is reported as infinite
cdef double WORK_PER_TASK = 2e5
cdef double BATCH_BYTES = 2 ** 25  # of the candidates of the queries that a thread searches at once


cdef class Scanner:
    """Some queries and the points that they search. A subclass implements `search`, and `measure` if it estimates."""

    cdef void set_up(self, Py_ssize_t n_rows, Py_ssize_t n_queries, double p, int shape, double work) noexcept:
        self.n_rows, self.n_queries, self.metric, self.work = n_rows, n_queries, make_metric(p, 1, shape), work
        self.batch = self.lanes = 1

    cdef int search(self, Seeker* seekers, Py_ssize_t count) except -1 nogil:
        """Offers each of them every point that it may need."""
        return not_implemented()

    cdef void prepare(self, void* scratch) noexcept nogil:
        """A thread's scratch, before its first search."""

    cdef double measure(self, const Seeker* seeker, Py_ssize_t row) noexcept nogil:
        """The exact key."""
        return not_implemented()

    cdef void allow_estimates(self, Seeker* seeker, double factor, double offset) noexcept nogil:
        """Before any offer. If the kth estimate is T, no true neighbour has one above (1 + factor) T + offset."""
        seeker.estimated, seeker.found.factor, seeker.found.offset = True, 1 + ROOT_MARGIN + factor, offset
        if seeker.radius >= 0:
            seeker.found.bound = key_of(&self.metric, seeker.radius) * seeker.found.factor + offset

    cdef int offer(self, Seeker* seeker, const double* keys, const int32_t* rows, Py_ssize_t count) except -1 nogil:
        """`rows` may be NULL for 0, 1, 2 and so on."""
        cdef Candidates* found = &seeker.found
        cdef Py_ssize_t start = 0, first, last, i
        cdef double bound
        while start < count:
            first, last, bound = found.count, found.count, found.bound
            for i in range(start, min(start + MAX_SCAN, count)):
                if keys[i] <= bound:
                    found.keys[last], found.places[last] = max(keys[i], 0), rows[i] if rows else i
                    last += 1
            found.count, start = last, start + MAX_SCAN
            if seeker.radius >= 0:
                apply_radius(self, seeker, first)
            elif found.count >= found.tighten_at:
                prune(self, seeker)
        return 0


cdef void make_exact(Scanner scanner, Seeker* seeker, Py_ssize_t first) noexcept nogil:
    cdef Py_ssize_t i
    if seeker.estimated:
        for i in range(first, seeker.found.count):
            seeker.found.keys[i] = scanner.measure(seeker, <Py_ssize_t>seeker.found.places[i])


cdef void apply_radius(Scanner scanner, Seeker* seeker, Py_ssize_t first) noexcept nogil:
    """To the newest points."""
    cdef Candidates* found = &seeker.found
    cdef Py_ssize_t kept = first, i
    make_exact(scanner, seeker, first)
    for i in range(first, found.count):
        found.keys[kept], found.places[kept] = found.keys[i], found.places[i]
        kept += reported(scanner, found.keys[i]) <= seeker.radius
    seeker.n_within += kept - first
    found.count = kept if seeker.n_within <= found.k else 0


cdef inline double reported(Scanner scanner, double key) noexcept nogil:
    return distance_of(&scanner.metric, key) if key < UNRELATED else INFINITY


cdef int prune(Scanner scanner, Seeker* seeker) except -1 nogil:
    if not tighten(&seeker.found):
        make_exact(scanner, seeker, 0)
        sort(&seeker.found, &scanner.metric, NULL, seeker.team)
        keep_first(&seeker.found)
    return 0


cdef struct Job:
    void* scanner
    void* team
    Reduction wanted
    Py_ssize_t batch, per_task
    char* memory
    Py_ssize_t memory_each  # thread
    Pile* piles


cdef void begin(Scanner scanner, const Job* job, Seeker* seeker, Py_ssize_t query) noexcept nogil:
    cdef Candidates* found = &seeker.found
    seeker.query, seeker.team, seeker.n_within = query, job.team, 0
    seeker.radius = job.wanted.radii[query] if job.wanted.radii else -1
    found.count, found.k, found.tighten_at, found.bound = 0, job.wanted.k, job.wanted.k, INFINITY
    scanner.allow_estimates(seeker, 0, 0)
    seeker.estimated = False


cdef int deliver(Scanner scanner, const Job* job, Seeker* seeker, Pile* pile) except -1 nogil:
    cdef Candidates* found = &seeker.found
    cdef Py_ssize_t i
    if not takes_list(&job.wanted, seeker.query, seeker.n_within):
        return 0
    if seeker.radius < 0:
        if found.count > found.k:
            prune(scanner, seeker)
        make_exact(scanner, seeker, 0)
    sort(found, &scanner.metric, NULL, job.team)
    for i in range(found.count):
        if found.keys[i] >= UNRELATED:
            found.distances[i] = INFINITY
    return reduce(&job.wanted, found, seeker.query, pile)


cdef int answer_batch(Scanner scanner, const Job* job, Py_ssize_t first, Py_ssize_t count,
                      Py_ssize_t thread) except -1 nogil:
    cdef char* memory = job.memory + thread * job.memory_each
    cdef Py_ssize_t size = candidates_size(job.wanted.k), i
    cdef char* scratch = memory + job.batch * size
    cdef Seeker* seekers = <Seeker*>(scratch + padded(scanner.scratch_size))
    for i in range(count):
        attach_candidates(&seekers[i].found, memory + i * size, job.wanted.k)
        seekers[i].scratch = scratch
        begin(scanner, job, seekers + i, first + i)
    scanner.search(seekers, count)
    for i in range(count):
        deliver(scanner, job, seekers + i, job.piles + thread)
    return 0


cdef int answer_some(void* argument, Py_ssize_t task, Py_ssize_t thread) except -1 nogil:
    cdef const Job* job = <Job*>argument
    cdef Py_ssize_t first = task * job.per_task, stop = min(first + job.per_task, (<Scanner>job.scanner).n_queries)
    while first < stop:
        answer_batch(<Scanner>job.scanner, job, first, min(job.batch, stop - first), thread)
        first += job.batch
    return 0


def answer(Scanner scanner, Reducer reducer, Team team):
    cdef Arena arena = Arena()
    cdef double work = scanner.work * scanner.n_queries
    cdef Py_ssize_t n_threads = team.threads(work), size = candidates_size(reducer.reduction.k)
    # Batches are of about one size, and as many for each thread.
    cdef Py_ssize_t n_batches = n_threads * ceil_divide(scanner.n_queries, n_threads * scanner.batch)
    cdef Py_ssize_t batch = scanner.lanes * ceil_divide(scanner.n_queries, n_batches * scanner.lanes)
    batch = min(batch, 1 + <Py_ssize_t>(BATCH_BYTES / size))
    cdef Py_ssize_t per_task = batch * (1 + <Py_ssize_t>(WORK_PER_TASK / (scanner.work * batch)))
    cdef Py_ssize_t each = 64 * ceil_divide(batch * (size + sizeof(Seeker)) + padded(scanner.scratch_size), 64)
    cdef Py_ssize_t n_tasks = ceil_divide(scanner.n_queries, per_task), thread
    cdef Job job = Job(<void*>scanner, <void*>team, reducer.reduction, batch, per_task, NULL, each, NULL)
    job.memory = <char*>arena.take(min(n_threads, n_tasks) * each)
    job.piles = <Pile*>arena.zeros(n_threads * sizeof(Pile) // sizeof(double))
    with nogil:
        for thread in range(min(n_threads, n_tasks)):
            scanner.prepare(job.memory + thread * each + batch * size)
        team.run(answer_some, &job, n_tasks, work)
