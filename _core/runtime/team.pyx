"""Threads and Ctrl-C for one call.

Threads start and end with each job, so there is no pool to hang a forked child or to spin while idle. Inside
`with team.standing(work):` they wait from one job to the next, which makes them worth using for far smaller jobs.
`work` is everywhere a rough estimate of nanoseconds on one core.
"""

cimport cython
from cpython.exc cimport PyErr_CheckSignals
from libc.stdlib cimport free, malloc

from .costs cimport WORK_PER_STANDING_THREAD, WORK_PER_THREAD, WORK_TO_STAND

from contextlib import nullcontext

cdef extern from "pythread.h" nogil:
    ctypedef void* PyThread_type_lock
    PyThread_type_lock PyThread_allocate_lock()
    void PyThread_free_lock(PyThread_type_lock)
    int PyThread_acquire_lock(PyThread_type_lock, int wait)
    int PyThread_acquire_lock_timed(PyThread_type_lock, long long microseconds, int interruptible)
    void PyThread_release_lock(PyThread_type_lock)
    unsigned long PyThread_start_new_thread(void (*function)(void*) noexcept nogil, void* argument)
    unsigned long PyThread_get_thread_ident()

cdef extern from *:
    """
    #ifdef __linux__
    #include <pthread.h>
    #include <sched.h>
    static void keep_off_this_core(unsigned long thread) {
        cpu_set_t cores;
        if (sched_getaffinity(0, sizeof cores, &cores)) return;
        CPU_CLR(sched_getcpu(), &cores);
        pthread_setaffinity_np((pthread_t)thread, sizeof cores, &cores); /* refused if no core is left */
    }
    #else
    #define keep_off_this_core(thread)
    #endif
    #ifdef _WIN32
    __declspec(dllimport) int __stdcall SwitchToThread(void);
    #define sched_yield SwitchToThread
    #else
    #include <sched.h>
    #endif
    """
    # In a virtual machine, Linux can leave a new thread behind its creator for milliseconds while other cores idle.
    void keep_off_this_core(unsigned long thread) nogil
    int sched_yield() nogil

cdef double WORK_PER_POLL = 1e7
cdef long long MICROSECONDS_PER_POLL = 20000
# What a thread waits for usually comes sooner than it would wake. A spin takes about 25 nanoseconds.
cdef int SPINS_FOR_A_TASK = 2000, SPINS_FOR_A_JOB = 12000, SPINS_PER_YIELD = 64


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


cdef struct Helper:
    Job* job  # NULL dismisses it
    bint stays  # for another job
    PyThread_type_lock go, done
    Helper* next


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


cdef bint guarded(int (*action)(Helper*) except -1 nogil, Helper* helper) noexcept:
    """Runs `action` without the GIL, and says if it succeeded. An exception stops the team and is kept."""
    try:
        with nogil:
            action(helper)
    except BaseException as error:
        (<Team>helper.job.team).stopped = True
        (<list>helper.job.errors).append(error)
        return False
    return True


cdef int take_one_job(Helper* helper) except -1 nogil:
    return take_tasks(helper.job)


cdef int check_signals(Helper* helper) except -1 nogil:
    return (<Team>helper.job.team).poll(WORK_PER_POLL)


cdef bint acquire_soon(PyThread_type_lock lock, int spins) noexcept nogil:
    cdef int spin
    for spin in range(1, spins):
        if PyThread_acquire_lock(lock, 0):
            return True
        if spin % SPINS_PER_YIELD == 0:  # where threads outnumber the cores, the one it waits for may need this core
            sched_yield()
    return False


cdef int take_jobs(Helper* helper) except -1 nogil:
    while True:
        if not acquire_soon(helper.go, SPINS_FOR_A_JOB):
            PyThread_acquire_lock(helper.go, 1)
        if helper.job == NULL:
            return 0
        take_tasks(helper.job)
        if not helper.stays:
            return 0
        PyThread_release_lock(helper.done)


cdef void serve(void* argument) noexcept nogil:
    cdef Helper* helper = <Helper*>argument
    with gil:
        while not guarded(take_jobs, helper) and helper.stays:
            PyThread_release_lock(helper.done)
    PyThread_release_lock(helper.done)


cdef void join(Helper* helper) noexcept nogil:
    if helper.stays and PyThread_acquire_lock(helper.go, 0):  # it never woke, and the tasks are gone
        return
    if acquire_soon(helper.done, SPINS_FOR_A_TASK):
        return
    while not PyThread_acquire_lock_timed(helper.done, MICROSECONDS_PER_POLL, 0):
        with gil:
            guarded(check_signals, helper)


cdef Helper* hire(bint stays) noexcept nogil:
    """Starts a thread. Where the system has none to give, this is NULL and the others take its share."""
    cdef Helper* helper = <Helper*>malloc(sizeof(Helper))
    cdef unsigned long thread
    if helper == NULL:
        return NULL
    helper[0] = Helper(NULL, stays, PyThread_allocate_lock(), PyThread_allocate_lock(), NULL)
    if helper.go != NULL and helper.done != NULL:
        PyThread_acquire_lock(helper.go, 1)
        PyThread_acquire_lock(helper.done, 1)
        thread = PyThread_start_new_thread(serve, helper)
        if thread != <unsigned long>-1:
            keep_off_this_core(thread)
            return helper
    helper.stays = False
    dismiss(helper)
    return NULL


cdef void dismiss(Helper* helper) noexcept nogil:
    """Ends and frees a list of helpers that have no job."""
    cdef Helper* following
    while helper != NULL:
        if helper.stays:
            helper.job = NULL
            PyThread_release_lock(helper.go)
            if not acquire_soon(helper.done, SPINS_FOR_A_TASK):
                PyThread_acquire_lock(helper.done, 1)
        if helper.go != NULL:
            PyThread_free_lock(helper.go)
        if helper.done != NULL:
            PyThread_free_lock(helper.done)
        following = helper.next
        free(helper)
        helper = following


cdef int run_in_threads(Job job, Py_ssize_t n_threads, Helper** crew, bint stays) except -1:
    """Uses the helpers in the list `crew`, and adds to it if they are too few."""
    cdef Py_ssize_t started = 0
    cdef list errors = []
    cdef Helper** place = crew
    cdef Helper* helper
    cdef Helper caller = Helper(&job, False, NULL, NULL, NULL)
    job.errors, job.queue = <void*>errors, PyThread_allocate_lock()
    if job.queue == NULL:
        raise MemoryError()
    while started < n_threads - 1:
        if place[0] == NULL:
            place[0] = hire(stays)
            if place[0] == NULL:
                break
        place[0].job = &job
        PyThread_release_lock(place[0].go)
        place, started = &place[0].next, started + 1
    guarded(take_one_job, &caller)
    with nogil:
        helper = crew[0]
        while helper != place[0]:
            join(helper)
            helper = helper.next
        if not stays:
            dismiss(crew[0])
    PyThread_free_lock(job.queue)
    if errors:
        (<Team>job.team).stopped = False
        # A nested job may report that it was stopped before the cause gets here.
        errors.sort(key=lambda error: isinstance(error, Stopped))
        del errors[1:]
        raise errors.pop()
    return 0


cdef int run_with_helpers(Team team, Job job, Py_ssize_t n_threads) except -1:
    cdef Helper* passing = NULL
    if not team.is_standing():
        return run_in_threads(job, n_threads, &passing, False)
    team.is_busy = True
    try:
        return run_in_threads(job, n_threads, <Helper**>&team.crew, True)
    finally:
        team.is_busy = False


cdef object AT_EASE = nullcontext()


cdef int call_python(void* job, Py_ssize_t task, Py_ssize_t thread) except -1 nogil:
    with gil:
        function, items, results, team = <tuple>job
        results[task] = function(items[task], team)
    return 0


@cython.final
cdef class Team:
    """The threads that one call may use. `count_threads()` and `count_cores()` are asked only when a job is large
    enough."""

    def __cinit__(self, count_threads=None, count_cores=None):
        self.count_threads, self.count_cores = count_threads, count_cores
        self.known_size = count_threads is None
        self.owner = PyThread_get_thread_ident()

    @property
    def size(self):
        return self.threads(1e30)

    def standing(self, double work):
        """The context for a series of jobs that together cost `work`."""
        return self if work >= WORK_TO_STAND else AT_EASE

    @cython.critical_section
    def __enter__(self):
        if self.keeper == 0:  # else another thread that shares the team has its helpers
            self.keeper = PyThread_get_thread_ident()
        self.depth += self.is_standing()
        return self

    def __exit__(self, kind, error, trace):
        cdef Helper* crew = <Helper*>self.crew
        if not self.is_standing():
            return
        self.depth -= 1
        if self.depth == 0:
            self.keeper, self.crew = 0, NULL
        if self.depth == 0 and crew != NULL:
            with nogil:
                dismiss(crew)

    cdef bint is_standing(self) noexcept nogil:
        return self.keeper != 0 and self.keeper == PyThread_get_thread_ident() and not self.is_busy

    cdef Py_ssize_t threads(self, double work) except -1 nogil:
        """How many threads `work` is worth."""
        if work < 2 * WORK_PER_STANDING_THREAD:
            return 1
        cdef double per_thread = WORK_PER_STANDING_THREAD if self.is_standing() else WORK_PER_THREAD
        if work < 2 * per_thread:
            return 1
        if not self.known_size:
            with gil:
                self.known_size = self.count_threads()
        return <Py_ssize_t>min(<double>self.known_size, work / per_thread)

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
        return self.run_on(min(self.threads(work), n_tasks), task, job, n_tasks, work)

    cdef int run_on(self, Py_ssize_t n_threads, Task task, void* job, Py_ssize_t n_tasks, double work) except -1 nogil:
        cdef Py_ssize_t i
        if n_threads > 1:
            with gil:
                return run_with_helpers(
                    self, Job(<void*>self, NULL, task, job, n_tasks, 0, 0, work / n_tasks, NULL), n_threads
                )
        for i in range(n_tasks):
            task(job, i, 0)
            self.poll(work / n_tasks)
        return 0

    def map(self, function, items, double work, double at_once=1e9):
        """`[function(item, team) for item in items]`, where `team` has the item's share of the threads.

        At most `at_once` items run together. In all they get no more threads than there are cores, whose caches they
        would fight over.
        """
        items, work = list(items), min(work, max(1, at_once) * WORK_PER_THREAD)
        cdef Py_ssize_t n_threads = min(self.threads(work), len(items))
        cdef Team share = self
        cdef Py_ssize_t size = self.known_size
        if n_threads > 1 and size > 2 and self.count_cores is not None:
            size = min(size, self.count_cores())
            n_threads = min(n_threads, size)
        if n_threads > 1:
            share = Team()
            share.known_size = size // n_threads
            share.parent = self
        results = [None] * len(items)
        job = (function, items, results, share)
        self.run_on(n_threads, call_python, <void*>job, len(items), work)
        return results
