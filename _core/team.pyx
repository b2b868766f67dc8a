"""Threads and Ctrl-C for one call.

Threads start and end with each job, so there is no pool to hang a forked child or to spin while idle.
`work` is everywhere a rough estimate of nanoseconds on one core.
"""

cimport cython
from cpython.exc cimport PyErr_CheckSignals
from libc.stdlib cimport free, malloc

cdef extern from "pythread.h" nogil:
    ctypedef void* PyThread_type_lock
    PyThread_type_lock PyThread_allocate_lock()
    void PyThread_free_lock(PyThread_type_lock)
    int PyThread_acquire_lock(PyThread_type_lock, int wait)
    int PyThread_acquire_lock_timed(PyThread_type_lock, long long microseconds, int interruptible)
    void PyThread_release_lock(PyThread_type_lock)
    unsigned long PyThread_start_new_thread(void (*function)(void*) noexcept nogil, void* argument)
    unsigned long PyThread_get_thread_ident()

cdef double WORK_PER_THREAD = 6e4  # starting and joining a thread takes about 30 microseconds
cdef double WORK_PER_POLL = 1e7
cdef long long MICROSECONDS_PER_POLL = 20000
cdef int SPINS_BEFORE_SLEEP = 2000  # the last task usually ends sooner than a sleeping thread would wake


class Stopped(Exception):
    """Unwinds a task after another thread has failed. It never reaches the caller."""


cdef struct Job:
    void* team
    void* errors
    Task task
    void* argument
    Py_ssize_t n_tasks, next_task, next_thread
    double work_per_task
    PyThread_type_lock queue


cdef struct Worker:
    Job* job
    PyThread_type_lock busy


cdef inline Py_ssize_t claim(Job* job, Py_ssize_t* counter) noexcept nogil:
    PyThread_acquire_lock(job.queue, 1)
    cdef Py_ssize_t claimed = counter[0]
    counter[0] += 1
    PyThread_release_lock(job.queue)
    return claimed


cdef int take_tasks(Job* job) except -1 nogil:
    cdef Py_ssize_t task, thread = claim(job, &job.next_thread)
    while True:
        task = claim(job, &job.next_task)
        if task >= job.n_tasks:
            return 0
        job.task(job.argument, task, thread)
        (<Team>job.team).poll(job.work_per_task)


cdef void guarded(int (*action)(Job*) except -1 nogil, Job* job) noexcept:
    """Runs `action` without the GIL. An exception stops the team and is kept for the caller."""
    try:
        with nogil:
            action(job)
    except BaseException as error:
        (<Team>job.team).stopped = True
        (<list>job.errors).append(error)


cdef int check_signals(Job* job) except -1 nogil:
    return (<Team>job.team).poll(WORK_PER_POLL)


cdef void work_in_thread(void* argument) noexcept nogil:
    cdef Worker* worker = <Worker*>argument
    with gil:
        guarded(take_tasks, worker.job)
    PyThread_release_lock(worker.busy)


cdef void join(Worker* worker) noexcept nogil:
    cdef int _spin
    for _spin in range(SPINS_BEFORE_SLEEP):
        if PyThread_acquire_lock(worker.busy, 0):
            return
    while not PyThread_acquire_lock_timed(worker.busy, MICROSECONDS_PER_POLL, 0):
        with gil:
            guarded(check_signals, worker.job)


cdef bint start(Worker* worker, Job* job) noexcept nogil:
    """Starts a thread. Where the system has none to give, the others take its share."""
    worker.job = job
    worker.busy = PyThread_allocate_lock()
    if worker.busy == NULL:
        return False
    PyThread_acquire_lock(worker.busy, 1)
    if PyThread_start_new_thread(work_in_thread, worker) == <unsigned long>-1:
        PyThread_free_lock(worker.busy)
        return False
    return True


cdef int run_in_threads(Job job, Py_ssize_t n_threads) except -1:
    cdef Py_ssize_t i, started = 0
    cdef list errors = []
    cdef Worker* workers = <Worker*>malloc(n_threads * sizeof(Worker))
    job.errors = <void*>errors
    job.queue = PyThread_allocate_lock() if workers else NULL
    if job.queue == NULL:
        free(workers)
        raise MemoryError()
    while started < n_threads - 1 and start(workers + started, &job):
        started += 1
    guarded(take_tasks, &job)
    with nogil:
        for i in range(started):
            join(workers + i)
            PyThread_free_lock(workers[i].busy)
    PyThread_free_lock(job.queue)
    free(workers)
    if errors:
        (<Team>job.team).stopped = False
        # A nested job may report that it was stopped before the cause gets here.
        errors.sort(key=lambda error: isinstance(error, Stopped))
        del errors[1:]
        raise errors.pop()
    return 0


cdef int call_python(void* job, Py_ssize_t task, Py_ssize_t thread) except -1 nogil:
    with gil:
        function, items, results, team = <tuple>job
        results[task] = function(items[task], team)
    return 0


@cython.final
cdef class Team:
    """The threads that one call may use. `count_threads()` is asked only when a job is large enough."""

    def __cinit__(self, count_threads=None):
        self.count_threads = count_threads
        self.known_size = count_threads is None
        self.owner = PyThread_get_thread_ident()

    @property
    def size(self):
        return self.threads(1e30)

    cdef Py_ssize_t threads(self, double work) except -1 nogil:
        """How many threads `work` is worth."""
        if work < 2 * WORK_PER_THREAD:
            return 1
        if not self.known_size:
            with gil:
                self.known_size = self.count_threads()
        return <Py_ssize_t>min(<double>self.known_size, work / WORK_PER_THREAD)

    cdef int poll(self, double work) except -1 nogil:
        """Reports work done. Raises after Ctrl-C, or when another thread has failed."""
        if self.stopped:
            with gil:
                raise Stopped()
        if self.parent is not None:
            return self.parent.poll(work)
        if PyThread_get_thread_ident() == self.owner:
            self.unpolled_work += work
            if self.unpolled_work >= WORK_PER_POLL:
                self.unpolled_work = 0
                with gil:
                    PyErr_CheckSignals()
        return 0

    cdef int run(self, Task task, void* job, Py_ssize_t n_tasks, double work) except -1 nogil:
        """Runs the tasks, which together cost `work`, handing them out in order."""
        cdef Py_ssize_t i, n_threads = min(self.threads(work), n_tasks)
        if n_threads > 1:
            with gil:
                return run_in_threads(
                    Job(<void*>self, NULL, task, job, n_tasks, 0, 0, work / n_tasks, NULL), n_threads
                )
        for i in range(n_tasks):
            task(job, i, 0)
            self.poll(work / n_tasks)
        return 0

    def map(self, function, items, double work, double at_once=1e9):
        """`[function(item, team) for item in items]`, where `team` has the item's share of the threads.

        At most `at_once` items run together.
        """
        items, work = list(items), min(work, max(1, at_once) * WORK_PER_THREAD)
        cdef Py_ssize_t n_threads = min(self.threads(work), len(items))
        cdef Team share = self
        if n_threads > 1:
            share = Team()
            share.known_size = self.known_size // n_threads
            share.parent = self
        results = [None] * len(items)
        job = (function, items, results, share)
        self.run(call_python, <void*>job, len(items), work)
        return results
