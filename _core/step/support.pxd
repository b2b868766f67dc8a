from ..model.penalty cimport Penalty
from ..path.screen cimport Screen


# The nonzeros of the current point, or the unpenalized columns if those are more.
cdef struct Support:
    double size
    double curved  # those at which the penalty has curvature
    double iteration_work  # of a product with them and back, without a loss
    double gram_work


cdef Support measure_support(Screen screen, Penalty penalty, double alpha, Py_ssize_t n_points) noexcept nogil
