"""What the steppers estimate their work from."""

from ..runtime.costs cimport coordinate_work


cdef Support measure_support(Screen screen, Penalty penalty, double alpha, Py_ssize_t n_points) noexcept nogil:
    cdef Support support = Support(max(screen.n_support, screen.n_unpenalized, 1), 0, 0, 0)
    cdef Py_ssize_t count = screen.n_watched if screen.n_support else screen.objective.n_columns, i, j
    cdef double entries = 0
    for i in range(count):
        j = screen.watched[i] if screen.n_support else i
        if screen.coef[j] != 0 or (screen.n_support == 0 and screen.width[j] == 0):
            support.iteration_work += coordinate_work(screen.objective.columns.column_work(j, n_points))
            support.curved += penalty.piece(j, alpha, screen.coef[j]).curvature > 0
            entries += screen.objective.columns.column_size(j)
    support.gram_work = screen.objective.gram_work(support.size, entries)
    if not screen.objective.is_quadratic and screen.objective.columns.in_place:  # every column is read
        support.iteration_work *= screen.objective.n_columns / support.size
    return support
