cimport cython

# One of a job's tasks. `thread` is below `Team.threads(work)` and indexes per-thread scratch.
ctypedef int (*Task)(void* job, Py_ssize_t task, Py_ssize_t thread) except -1 nogil


@cython.final
cdef class Team:
    cdef object count_threads, count_cores
    cdef Py_ssize_t known_size
    cdef Team parent
    cdef bint stopped
    cdef unsigned long owner
    cdef double unpolled_work
    # While it stands.
    cdef unsigned long keeper  # the thread that the helpers wait for
    cdef Py_ssize_t depth
    cdef void* crew
    cdef bint is_busy

    cdef bint is_standing(self) noexcept nogil
    cdef Py_ssize_t threads(self, double work) except -1 nogil
    cdef int poll(self, double work) except -1 nogil
    cdef int run(self, Task task, void* job, Py_ssize_t n_tasks, double work) except -1 nogil
    cdef int run_on(self, Py_ssize_t n_threads, Task task, void* job, Py_ssize_t n_tasks, double work) except -1 nogil
