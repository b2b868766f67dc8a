from ..data.columns cimport MAX_POINTS
from ..model.penalty cimport Penalty
from ..path.stepper cimport Request
from .anderson cimport Anderson
from .lockstep cimport Lockstep


cdef class NewtonStepper(Lockstep):
    cdef Penalty model_penalty
    cdef Anderson anderson
    cdef bint has_hessian
    cdef double doubt  # multiplies the size of a sample
    cdef Py_ssize_t best_count, widest  # of points in a batch: by the costs, and by the spacing of the alphas
    cdef double[MAX_POINTS] scalings  # of the Hessian
    cdef double[MAX_POINTS] tightness  # the last step's fall in the objective, over the gap before it
    cdef double* step
    cdef double* pull
    cdef double* end

    cdef int load_hessian(self, Py_ssize_t count) except -1 nogil
    cdef int step_each(self, Request request, double goal) except -1 nogil
    cdef double models_work(self, double n_watched, double size, Py_ssize_t n_points) noexcept nogil
    cdef double factoring_work(self, double n_watched, double size) noexcept nogil
    cdef double factored_size(self) noexcept nogil

    cdef void choose_count(self, Request request) noexcept nogil
    cdef bint wants_hessian(self, Py_ssize_t count, double goal) noexcept nogil
    cdef double round_work(self, Py_ssize_t n_points) noexcept nogil
    cdef double gram_work(self) noexcept nogil
    cdef double hessian_work(self, Py_ssize_t n_points) noexcept nogil
    cdef double sample_share(self, double gram_work, double size, double round_work) noexcept nogil
    cdef double sampled(self, double gram_work, double size, double round_work) noexcept nogil
    cdef int form_hessian(self, Py_ssize_t count) except -1 nogil
    cdef bint needs_step(self, Py_ssize_t k) noexcept nogil
    cdef void model_gradient(self, Py_ssize_t k, double* out) noexcept nogil
    cdef void finish_step(self, Py_ssize_t k, double alpha, const double* gradient) noexcept nogil
