cimport cython

from ..data.columns cimport MAX_POINTS
from ..model.penalty cimport Penalty
from ..path.screen cimport Screen
from ..runtime.memory cimport Arena
from ..runtime.team cimport Team
from .anderson cimport Anderson
from .group_factor cimport GroupFactor
from .group_hessian cimport GroupHessian
from .group_terms cimport GroupTerms


# One point's problem, and how it is getting on.
cdef struct Quest:
    double alpha, goal
    double enough  # the `GroupTerms.distance` at which it is done
    double* best  # its best point so far, which is the reference of its steps
    double* gradient  # there
    double* y
    double* b
    double distance, penalty  # at the best point
    double before, last_distance  # the best when the present steps began, and at the last point that was evaluated
    double* sums  # scratch
    double stride, least  # the length of its last step in y, and the least of those on this factor
    double yardstick  # from that to the distance after it; 0 if it is not known
    Py_ssize_t rounds, idle_rounds, failures
    bint done


@cython.final
cdef class GroupDescent:
    cdef Screen screen
    cdef Arena arena
    cdef Team team
    cdef GroupTerms terms
    cdef GroupHessian hessian
    cdef GroupFactor factor
    cdef Anderson anderson
    cdef Quest[MAX_POINTS] quests
    cdef Py_ssize_t count, capacity
    cdef double share  # of the terms' stiffness, in y
    cdef double yardstick  # that of the last quests, times their goals and alphas
    cdef bint has_factor
    cdef double* memory
    # The quests that are being stepped, with a vector for each.
    cdef Py_ssize_t[MAX_POINTS] listed
    cdef Py_ssize_t n_listed
    cdef double* slack
    cdef double* steps

    cdef int load(self, Py_ssize_t count) except -1 nogil
    cdef void pose(self, Py_ssize_t k, double alpha, double goal, const double* point,
                   const double* gradient) noexcept nogil
    cdef int try_points(self, const double* points, Py_ssize_t stride) except -1 nogil
    cdef int solve(self, double reduction, Py_ssize_t max_rounds) except -1 nogil
    cdef void answer(self, Py_ssize_t k, double* point, double* gradient) noexcept nogil
    cdef double round_work(self, double width, double size, Py_ssize_t count) noexcept nogil
    cdef double factoring_work(self, double size, double n_groups) noexcept nogil

    cdef void list_unfinished(self, Py_ssize_t max_rounds) noexcept nogil
    cdef int for_each_listed(self, void (*action)(GroupDescent, Py_ssize_t) noexcept nogil) except -1 nogil
    cdef int evaluate(self) except -1 nogil
    cdef int refactor(self, Quest* quest) except -1 nogil
    cdef void add_stiffened(self, const double* a, double share, const double* b, double* out) noexcept nogil
    cdef double weak_curvature(self) except -1 nogil
    cdef bint iterate(self, Py_ssize_t max_rounds) except -1 nogil
    cdef bint review(self) noexcept nogil
