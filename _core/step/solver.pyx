"""Puts together a path loop and the steppers that suit its objective."""

from libc.math cimport NAN

from ..data.columns cimport MAX_POINTS
from ..model.objective cimport NO_KINKS, SHARP, Objective
from ..model.penalty cimport Penalty
from ..path.screen cimport Screen
from ..path.trend cimport Trend
from .descent cimport ALWAYS_FACTORED
from .row_descent cimport RowDescent

from ..path.loop import PathLoop
from .exact import ExactStepper

cdef Py_ssize_t BATCH = 16  # alphas checked at once; about where the product with X stops being bound by memory
cdef Py_ssize_t EXACT_IF_ONLY_SCORED = 600  # nonzeros


def path_loop(Objective objective, Penalty penalty, Py_ssize_t n_alphas, double tol, Py_ssize_t max_sweeps,
              start=None, double intercept=NAN, bint only_scored=False):
    """For about `n_alphas` at a time. Fits that are `only_scored` need fewer digits."""
    cdef Py_ssize_t max_points = min(n_alphas, MAX_POINTS if objective.is_remote else BATCH)
    if penalty.group_of != NULL:
        return PathLoop(group_stepper(objective, penalty, max_points), tol, max_sweeps, start, intercept)
    cdef Screen screen = Screen(objective, penalty, max_points)
    cdef Trend trend = None
    cdef RowDescent on_rows = None
    if objective.whole_gram == NULL:
        trend = Trend(screen, penalty)
    if not objective.is_quadratic:
        return PathLoop(smooth_stepper(screen, penalty, trend), tol, max_sweeps, start, intercept)
    if objective.whole_gram == NULL:
        exact_up_to = EXACT_IF_ONLY_SCORED if only_scored and penalty.convex else ALWAYS_FACTORED
        on_rows = RowDescent(screen, penalty, trend, exact_up_to)
    return PathLoop(ExactStepper(screen, penalty, trend, on_rows, n_alphas), tol, max_sweeps, start)


cdef object group_stepper(Objective objective, Penalty penalty, Py_ssize_t max_points):
    from ..path.group_screen import GroupScreen

    cdef Screen screen = GroupScreen(objective, penalty, max_points)
    cdef Trend trend = Trend(screen, penalty)
    if not objective.is_quadratic:
        return smooth_stepper(screen, penalty, trend)
    from .group_exact import GroupStepper

    return GroupStepper(screen, penalty, trend, rival(screen, penalty, trend) if objective.whole_gram == NULL else None)


cdef object smooth_stepper(Screen screen, Penalty penalty, Trend trend):
    """Each is imported only if it is needed."""
    stepper = None
    if screen.objective.kinks != SHARP:
        if screen.groups.count:
            from .group_newton import GroupNewtonStepper as Newton
        else:
            from .newton import SeparableNewtonStepper as Newton
        stepper = Newton(screen, penalty, trend, rival(screen, penalty, trend))
    if screen.objective.kinks != NO_KINKS:
        from .interior import InteriorStepper

        stepper = InteriorStepper(screen, penalty, trend, stepper)
    return stepper


cdef object rival(Screen screen, Penalty penalty, Trend trend):
    """For supports that are too large to factor."""
    if not penalty.convex or (screen.objective.is_remote and (screen.groups.count or not screen.all_free)):
        return None
    if screen.groups.count:
        from .group_rows import GroupRowDescent

        return GroupRowDescent(screen, penalty, trend, 0)
    if not screen.all_free:
        return RowDescent(screen, penalty, trend, 0)
    from .quasi_newton import QuasiNewtonStepper

    return QuasiNewtonStepper(screen, penalty, trend)
