from .candidates cimport Candidates
from .metric cimport Query
from .reducers cimport Pile
from .tree cimport MAX_DEPTH, Table, Tree


# One query's search. Its memory serves any number of queries in turn.
cdef struct Search:
    const Tree* tree
    void* team  # or NULL
    Query query
    double least_scale, greatest_scale  # of the query's, but for zeros
    Candidates found
    bint estimated  # the keys are a screen's estimates
    double radius  # negative in a search for the k nearest
    Py_ssize_t n_within, room  # points within the radius; they are kept only while they fit the room
    Pile pile
    double work, polled_work, work_limit  # rough nanoseconds; `search_tree` gives up at the limit
    double work_per_point
    unsigned char last_path[MAX_DEPTH]  # the children that held the previous query


cdef double ROOT_MARGIN

cdef Py_ssize_t search_size(const Tree* tree, Py_ssize_t k) noexcept nogil
cdef void attach_search(
    Search* search, const Tree* tree, void* memory, Py_ssize_t k, void* team
) noexcept nogil
cdef bint load_query(Search* search, const Table* queries, Py_ssize_t row, const double* scale) noexcept nogil
cdef void seek_nearest(Search* search, Py_ssize_t k) noexcept nogil
cdef void seek_within(Search* search, double radius, Py_ssize_t room) noexcept nogil
cdef void allow_estimates(Search* search, double factor, double offset) noexcept nogil
cdef void start_again(Search* search) noexcept nogil
cdef int scan(Search* search, Py_ssize_t start, Py_ssize_t stop) except -1 nogil
cdef int prune(Search* search) except -1 nogil
cdef int search_tree(Search* search) except -1 nogil
cdef int settle(Search* search) except -1 nogil
