cimport cython

from .columns cimport Columns, Points, Rewriter, Run


@cython.final
cdef class ClassColumns(Columns):
    cdef Columns inner
    cdef Py_ssize_t n_classes, n_coefs, line  # `line` is the stride of the classes within a vector
    cdef Py_ssize_t n_slots, n_inner_slots
    cdef Py_ssize_t* inner_slot_of  # by column of X; -1 if it is not loaded
    cdef Py_ssize_t* inner_columns  # by inner slot
    # The last list of slots, and the inner slots that it uses.
    cdef Py_ssize_t* asked
    cdef Py_ssize_t* listed
    cdef Py_ssize_t* position_of  # by inner slot; -1 between calls to `list_slots`
    cdef Py_ssize_t* positions  # for each of the slots; -1 for an intercept
    cdef Py_ssize_t* classes
    cdef Py_ssize_t n_asked, n_listed, capacity
    # For each point and class.
    cdef Points inner_points
    cdef double* inner_values
    cdef double* inner_gradients
    cdef double* intercepts  # that the inner held vectors still lack
    cdef double* totals  # the gradients of the intercepts; while pulling, for each part of the rows
    cdef Rewriter outer

    cdef Py_ssize_t class_of(self, Py_ssize_t column) noexcept nogil
    cdef void assume_loaded(self) noexcept nogil
    cdef void list_slots(self, const Py_ssize_t* slots, Py_ssize_t count) noexcept nogil
    cdef Py_ssize_t list_once(self, Py_ssize_t item) noexcept nogil
    cdef void finish_list(self) noexcept nogil
    cdef int reserve(self, Py_ssize_t n_points, Py_ssize_t width) except -1 nogil
    cdef int translate(self, Points points) except -1 nogil
    cdef void rewrite(self, Py_ssize_t part, Run run) noexcept nogil
    cdef Rewriter start_rewriting(self, Rewriter outer) noexcept nogil
    cdef void finish_rewriting(self) noexcept nogil
    cdef void gather(self, Py_ssize_t count, double* out, Py_ssize_t stride) noexcept nogil
    cdef void lay_out(self, double* out, Py_ssize_t stride) noexcept nogil
