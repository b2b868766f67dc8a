"""Forward selection: the keep-or-discard baseline for the shrinkage paths."""

from libc.math cimport INFINITY

from ..step.active_set cimport ActiveSet
from ..path.certificate cimport Certificate
from ..model.objective cimport Objective
from ..model.penalty cimport Penalty
from ..path.record cimport Record
from ..path.screen cimport Screen


def forward_selection(Objective objective, Penalty thresholds, double last_alpha, Py_ssize_t max_steps, advance=None):
    """The arrays of a `Record` of least-squares fits, each with the one more column that lowers the loss most.

    A point's alpha is the smallest value that the largest gradient has taken so far.
    """
    cdef Screen screen = Screen(objective, thresholds, 2)
    cdef ActiveSet active = ActiveSet(screen.working)
    cdef Record record = Record(objective)
    cdef Py_ssize_t p = objective.n_columns, best, i, j
    cdef double* unexplained = screen.arena.doubles(p)  # share of each column's square outside the members' span
    cdef double* step = screen.arena.doubles(p)
    cdef double alpha = INFINITY, noise = screen.noise(0), largest, gain, pull, best_gain, shift
    cdef bint matters
    screen.may_estimate = False  # it ranks all columns by their gradients
    for j in range(p):
        unexplained[j] = screen.width[j] > 0
    while True:
        with nogil:
            best, best_gain, largest = -1, 0, 0
            for j in range(p):
                pull = screen.excess(j, screen.gradient[j], 0)
                if pull > noise and unexplained[j] > 0:
                    largest = max(largest, pull / screen.width[j])
                    gain = pull * pull / max(unexplained[j], 1e-12)
                    if gain > (1 + 1e-12) * best_gain:
                        best, best_gain = j, gain
            alpha = min(alpha, largest)
            if record.n_rows == 0:
                record.add_null(alpha)
            elif record.n_rows == active.size:
                record.add(screen, 0, alpha, Certificate(0, 0), 0)
            if alpha <= last_alpha or active.size == max_steps:
                if alpha == 0:
                    record.rows[record.n_rows - 1].alpha = 0
                break
            screen.coef[best], unexplained[best] = 1, 0  # nonzero, so that it is watched
            screen.n_points, screen.caution = 0, 0
            screen.watch(alpha, True)
            screen.coef[best] = 0
            active.renumber()
            active.columns[active.size], active.diagonal[active.size] = best, 0
            matters = screen.excess(best, screen.gradient[best], 0) > active.worth_measuring(noise)
            if not (active.admit(1) or (matters and active.admit_by_rows())):
                continue
            # Two points, one unit of the new orthonormal direction apart, give every column's part along it.
            for i in range(active.size):
                step[i] = screen.gradient[active.columns[i]]
            active.factor.solve_forward(step, 1)
            active.factor.solve_backward(step, 1)
            for i in range(active.size):
                screen.coef[active.columns[i]] += step[i]
                step[i] = objective.scale * (i == active.size - 1)
            active.factor.solve_backward(step, 1)
            screen.record(INFINITY)
            for i in range(active.size):
                screen.coef[active.columns[i]] += step[i]
            screen.record(INFINITY)
            screen.check()
            screen.resume_from(0)
            noise = screen.noises[0]
            for j in range(p):
                if unexplained[j] > 0:
                    shift = (screen.point_gradient(1)[j] - screen.gradient[j]) / (objective.norms[j] * objective.scale)
                    unexplained[j] = max(unexplained[j] - shift * shift, 1e-300)
        if advance is not None:
            advance(1)
    return record.arrays()
