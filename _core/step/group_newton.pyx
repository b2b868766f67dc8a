"""Proximal Newton steps for a penalty with groups. `GroupDescent` minimizes the models of all points together."""

cimport cython

from ..path.stepper cimport Request
from .group_descent cimport GroupDescent
from .newton cimport NewtonStepper

cdef double FORCING = 0.02  # of a model's first distance: what its minimizer may leave
cdef double USUAL_ROUNDS = 4  # for that
cdef Py_ssize_t MAX_ROUNDS = 300


@cython.final
cdef class GroupNewtonStepper(NewtonStepper):
    cdef GroupDescent descent
    cdef double* gradient

    def __cinit__(self):
        self.descent = GroupDescent(self.screen, self.penalty)
        self.gradient = self.screen.arena.doubles(self.objective.n_columns)

    cdef double models_work(self, double n_watched, double size, Py_ssize_t n_points) noexcept nogil:
        return USUAL_ROUNDS * self.descent.round_work(n_watched, size, n_points)

    cdef double factoring_work(self, double n_watched, double size) noexcept nogil:
        return 2 * self.descent.factoring_work(size, self.descent.factor.n_bent)

    cdef double factored_size(self) noexcept nogil:
        return self.descent.factor.n_free

    cdef double gram_work(self) noexcept nogil:
        if self.descent.hessian.prefers_roots(self.size - 1):
            return self.pull_work(1)
        return NewtonStepper.gram_work(self)

    cdef int start(self, Request request) except -1 nogil:
        self.has_hessian = False
        return NewtonStepper.start(self, request)

    cdef int load_hessian(self, Py_ssize_t count) except -1 nogil:
        return self.descent.load(count)

    cdef int step_each(self, Request request, double goal) except -1 nogil:
        cdef Py_ssize_t k
        for k in range(request.count):
            self.descent.quests[k].done = True
            if self.needs_step(k):
                self.model_gradient(k, self.gradient)
                self.descent.pose(k, request.alphas[k] / self.scalings[k], 0.1 * goal, self.kept + k * self.stride,
                                  self.gradient)
        self.descent.solve(FORCING, MAX_ROUNDS)
        for k in range(request.count):
            if self.lanes[k].moved and not self.lanes[k].done:
                self.descent.answer(k, self.aims + k * self.stride, self.gradient)
                self.finish_step(k, request.alphas[k], self.gradient)
        return 0
