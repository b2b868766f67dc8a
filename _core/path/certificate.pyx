"""How far a point of the batch is from optimal, for every loss. Gradients are by position in the watch list.

The measure is relative to what is left to explain: twice the objective at the point. The null deviance would not
do, since one dominant column can make any share of it larger than all that the others explain.

The dual point is s times the residuals, with s <= 1 chosen to make it feasible. The loss's part of the gap is convex in
s, zero at 1 and the loss itself at 0, so it is at most (1 - s) times the loss, whatever the loss is. `Fit.spread`
gives a second bound, which is exact for squared error.

An intercept requires the dual point to sum to zero. If the residuals do not quite, those of the larger sign are scaled
down until they do. That moves each gradient by at most `doubt` times its column's norm, which counts against the point.

Under a robust loss one wild target can be nearly all of the objective, though how far out it lies cannot matter. So the
point must also pass as if the outliers had been moved in.

A group's norm takes up the part of its gradients that their own thresholds leave, as far as its weight allows. What
remains goes to the conjugates of the single columns.
"""

from libc.math cimport INFINITY, copysign, fabs, sqrt

from ..model.objective cimport NO_KINKS, Fit
from ..model.penalty cimport Penalty
from .batch cimport Group, Member
from .screen cimport Screen

cdef double TIE = 1 + 1e-14
cdef double MOST_FORGIVEN = 1e-3  # of the null deviance


cdef struct Claim:
    const double* coefs
    const double* gradients
    Py_ssize_t count  # positions past the watched ones are zeros
    double alpha, level
    double noise, doubt  # of a gradient, over its column's norm: rounding error is forgiven, and doubt is not
    double balance  # the share that is left of the residuals that were scaled down
    Fit fit
    bint is_bounded


cdef Certificate certificate(Screen screen, Penalty penalty, double alpha, Py_ssize_t point, const double* gradients,
                             Py_ssize_t count, double noise) noexcept nogil:
    """The duality gap if the penalty is convex, and otherwise a measure of stationarity."""
    cdef Fit fit = screen.fits[point]
    cdef double null = screen.objective.null.deviance, imbalance = max(0, fabs(fit.imbalance) - noise)
    if null == 0:
        return Certificate(0, 0)
    cdef Claim claim = Claim(screen.point(point), gradients, count, alpha, penalty.level(alpha), noise, 0, 1, fit,
                             penalty.lowers != NULL or penalty.uppers != NULL)
    if imbalance > 0:
        claim.doubt, claim.balance = imbalance * fit.doubt, max(0, 1 - imbalance / fit.imbalance_limit)
    cdef double penalties = 2 * penalty_total(screen, penalty, alpha, claim.coefs)
    cdef Certificate proof = judge(screen, penalty, &claim, penalties, null)
    if fit.bulk < 0.5 * fit.deviance:
        claim.fit.deviance = fit.bulk
        proof.gap = max(proof.gap, judge(screen, penalty, &claim, penalties, screen.objective.null.bulk).gap)
    cdef bint is_curved = not screen.objective.is_quadratic and screen.objective.kinks == NO_KINKS
    if is_curved and is_lost_in_noise(screen, point, noise):
        proof.gap = max(proof.gap, 0.5 * (fit.deviance + penalties) / proof.left)
    return proof


cdef bint is_lost_in_noise(Screen screen, Py_ssize_t point, double noise) noexcept nogil:
    """Whether such large terms cancel that what is forgiven for rounding could hide a poor fit."""
    return not 2 * noise * screen.point_terms(point) <= MOST_FORGIVEN * screen.objective.null.deviance


cdef Certificate judge(Screen screen, Penalty penalty, const Claim* claim, double penalties,
                       double null) noexcept nogil:
    cdef double objective = 0.5 * (claim.fit.deviance + penalties), unit = screen.objective.unit, move
    # A loss from a Gram matrix is known only to within the floor.
    cdef double left = min(max(2 * objective, claim.noise * screen.objective.scale / unit), null)
    if not penalty.convex:
        move = max(fabs(claim.fit.imbalance) - claim.noise, largest_move(screen, penalty, claim))
        return Certificate(max(move / (unit * sqrt(left)), claim.fit.mismatch / left), left)
    cdef double feasible = feasible_share(screen, penalty, claim), gap = duality_gap(screen, penalty, claim, feasible)
    if feasible < 1 and penalty.has_finite_conjugate:
        gap = min(gap, duality_gap(screen, penalty, claim, 1))
    # The optimum is not negative, so the objective itself is a bound.
    return Certificate((gap if gap <= objective else objective) / left, left)


cdef double largest_move(Screen screen, Penalty penalty, const Claim* claim) noexcept nogil:
    """For squared error, the largest change in the fit that minimizing in one coordinate would make. For other losses,
    whose curvature holds only nearby, the largest gradient that the penalty's slope does not match."""
    cdef Py_ssize_t i, j
    cdef double largest = 0, b, g, over, norm2, move
    for i in range(claim.count):
        j, b, g = screen.watched[i], claim.coefs[i] if i < screen.n_watched else 0, claim.gradients[i]
        over, norm2 = screen.excess(j, g, claim.level) - claim.noise, screen.objective.norms2[j]
        if (b == 0 and over <= 0) or j >= screen.objective.n_coefs:
            continue
        if screen.objective.is_quadratic:
            move = screen.objective.norms[j] * fabs(penalty.minimize(j, claim.alpha, b + g / norm2, norm2) - b)
        else:
            move = over if b == 0 else fabs(g - penalty.piece(j, claim.alpha, b).slope) / screen.objective.norms[j]
        largest = max(largest, move)
    return largest


cdef double feasible_share(Screen screen, Penalty penalty, const Claim* claim) noexcept nogil:
    """The largest s that keeps each gradient within its threshold, in the directions that have no bound."""
    cdef Py_ssize_t i, j
    cdef double share = 1, g, over, threshold
    if screen.groups.count:
        return feasible_share_of_groups(screen, penalty, claim)
    for i in range(claim.count):
        j, g = screen.watched[i], claim.gradients[i]
        over, threshold = screen.excess(j, g, claim.level) + claim.doubt - claim.noise, claim.level * screen.width[j]
        if over > 0 and threshold > 0 and (penalty.upper(j) == INFINITY if g > 0 else penalty.lower(j) == -INFINITY):
            share = min(share, threshold / (threshold + over))
    return share


cdef double duality_gap(Screen screen, Penalty penalty, const Claim* claim, double share) noexcept nogil:
    """The loss's part, plus value(b) + conjugate(g) - g b for each column, at the worse end of its doubt."""
    cdef Py_ssize_t i, j
    cdef double lost = 1 - share * claim.balance, gap = claim.fit.mismatch, b, g, doubt, term
    if lost > 0:
        gap += lost * min(0.5 * claim.fit.deviance, lost * claim.fit.spread)
    if screen.groups.count:
        return gap + gap_of_groups(screen, penalty, claim, share)
    for i in range(claim.count):
        j, b, g = screen.watched[i], claim.coefs[i] if i < screen.n_watched else 0, claim.gradients[i]
        if (b == 0 and screen.excess(j, g, claim.level) + claim.doubt <= 0) or j >= screen.objective.n_coefs:
            continue
        doubt = claim.doubt * screen.objective.norms[j]
        term = column_gap(screen, penalty, claim, j, b, share * (g + doubt))
        if doubt > 0:
            term = max(term, column_gap(screen, penalty, claim, j, b, share * (g - doubt)))
        if not term <= 0:
            gap += term
    return gap


cdef inline double column_gap(Screen screen, Penalty penalty, const Claim* claim, Py_ssize_t j, double b,
                              double g) noexcept nogil:
    """It sees the gradient less the rounding error. That lets unpenalized columns, and alpha = 0, have a finite gap,
    and keeps the rounding of a dominant column from hiding the others or from counting against them."""
    cdef double rounding = 2 * claim.noise * screen.objective.norms[j]
    cdef double term = penalty.value(j, claim.alpha, b) - g * b if b != 0 else 0
    if screen.excess(j, g, claim.level) > 2 * claim.noise:
        return term + penalty.conjugate(j, claim.alpha, copysign(fabs(g) - rounding, g))
    return term - rounding * fabs(b)


# A group's gradients, in its units, beyond the columns' own thresholds.
cdef struct Pressure:
    double norm, largest  # of those that no bound holds
    double room  # of the group's threshold, which they are given
    double per_held  # the rest of that threshold, for each unit of a coefficient that a bound holds


cdef inline double beyond_threshold(Screen screen, const Claim* claim, Py_ssize_t i, const Member* member, double own,
                                    double share, double forgiven) noexcept nogil:
    """The gradient at a position, at the worse end of its doubt and less `forgiven` times the noise, with its sign."""
    cdef double g = claim.gradients[i] / member.stretch, doubt = claim.doubt * member.length
    cdef double rise = g + doubt, fall = doubt - g
    if claim.is_bounded:
        rise, fall = rise * (screen.up[member.column] > 0), fall * (screen.down[member.column] > 0)
    return copysign(max(share * max(rise, fall) - forgiven * claim.noise * member.length - own, 0), rise - fall)


cdef inline bint is_held(Screen screen, Penalty penalty, Py_ssize_t i, double b, double over) noexcept nogil:
    return b != 0 and b == (penalty.upper(screen.watched[i]) if over > 0 else penalty.lower(screen.watched[i]))


cdef Pressure pressure_on(Screen screen, Penalty penalty, const Claim* claim, Py_ssize_t first, double share,
                          double forgiven) noexcept nogil:
    cdef const Group* group = screen.group_at(first)
    cdef const Member* members = screen.members_at(first)
    cdef double threshold = claim.level * group.weight, norm = 0, largest = 0, held = 0, needed = 0, b, t, over
    cdef Py_ssize_t i
    for i in range(first, screen.group_stop(first)):
        over = beyond_threshold(screen, claim, i, members + i, claim.level * group.l1, share, forgiven)
        b = claim.coefs[i] if claim.is_bounded and i < screen.n_watched else 0
        t = fabs(b) * members[i].stretch
        if is_held(screen, penalty, i, b, over):
            held += t * t
        else:
            norm, largest = norm + over * over, max(largest, fabs(over))
            needed += max(fabs(over) - claim.alpha * group.l2 * t, 0) ** 2
    if held == 0:
        return Pressure(sqrt(norm), largest, threshold, 0)
    needed = min(sqrt(needed), threshold)
    return Pressure(sqrt(norm), largest, needed, sqrt((threshold - needed) * (threshold + needed) / held))


cdef double feasible_share_of_groups(Screen screen, Penalty penalty, const Claim* claim) noexcept nogil:
    """Scaling by s takes each pressure to at most s - (1 - s) l1 / largest times itself."""
    cdef Py_ssize_t first = 0
    cdef double share = 1, relief
    cdef Pressure pressure
    while first < claim.count:
        pressure = pressure_on(screen, penalty, claim, first, 1, 1)
        if pressure.norm > pressure.room and claim.level * screen.group_at(first).weight > 0:
            relief = claim.level * screen.group_at(first).l1 / pressure.largest
            share = min(share, (pressure.room / pressure.norm + relief) / (1 + relief))
        first = screen.group_stop(first)
    return share


cdef double gap_of_groups(Screen screen, Penalty penalty, const Claim* claim, double share) noexcept nogil:
    cdef Py_ssize_t first = 0, i
    cdef double gap = 0, term, pull, reach
    cdef const Member* members
    while first < claim.count:
        term = 0
        if first < screen.n_watched:
            members, pull, reach = screen.members_at(first), 0, 0
            for i in range(first, screen.group_stop(first)):
                pull += claim.gradients[i] * claim.coefs[i]
                reach += fabs(claim.coefs[i]) * members[i].stretch * members[i].length
            term = claim.alpha * group_value(screen, claim.coefs, first) - share * pull
            term += (share * claim.doubt - 2 * claim.noise) * reach
        if share == 1 or claim.is_bounded or claim.level * screen.group_at(first).weight == 0:  # else it is feasible
            term += group_conjugate(screen, penalty, claim, first, share)
        if not term <= 0 and screen.watched[first] < screen.objective.n_coefs:
            gap += term
        first = screen.group_stop(first)
    return gap


cdef double group_conjugate(Screen screen, Penalty penalty, const Claim* claim, Py_ssize_t first,
                            double share) noexcept nogil:
    """At most."""
    cdef Pressure pressure = pressure_on(screen, penalty, claim, first, share, 2)
    cdef const Member* members = screen.members_at(first)
    cdef double own = claim.level * screen.group_at(first).l1, total = 0, b, over, left
    cdef double unmet = 1 - pressure.room / pressure.norm if pressure.norm > TIE * pressure.room else 0
    cdef Py_ssize_t i
    if unmet == 0 and not claim.is_bounded:
        return 0
    for i in range(first, screen.group_stop(first)):
        b = claim.coefs[i] if i < screen.n_watched else 0
        over = beyond_threshold(screen, claim, i, members + i, own, share, 2)
        left = unmet * fabs(over)
        if is_held(screen, penalty, i, b, over):
            left = fabs(over) - pressure.per_held * fabs(b) * members[i].stretch
        if left > 0:
            over = copysign((left + own) * members[i].stretch, over)
            total += penalty.conjugate(members[i].column, claim.alpha, over)
    return total


cdef double group_value(Screen screen, const double* coefs, Py_ssize_t first) noexcept nogil:
    """At alpha = 1."""
    cdef const Group* group = screen.group_at(first)
    cdef const Member* members = screen.members_at(first)
    cdef double square = 0, size = 0, t
    cdef Py_ssize_t i
    for i in range(first, screen.group_stop(first)):
        t = fabs(coefs[i]) * members[i].stretch
        square, size = square + t * t, size + t
    return group.weight * sqrt(square) + group.l1 * size + 0.5 * group.l2 * square


cdef double total_of_groups(Screen screen, const double* coefs) noexcept nogil:
    cdef Py_ssize_t first = 0
    cdef double total = 0
    while first < screen.n_watched:
        total += group_value(screen, coefs, first)
        first = screen.group_stop(first)
    return total


cdef double penalty_total(Screen screen, Penalty penalty, double alpha, const double* coefs) noexcept nogil:
    cdef Py_ssize_t i
    cdef double total = 0
    if screen.groups.count:
        return alpha * total_of_groups(screen, coefs)
    for i in range(screen.n_watched):
        if coefs[i] != 0:
            total += penalty.value(screen.watched[i], alpha, coefs[i])
    return total


cdef double twice_objective(Screen screen, Penalty penalty, double alpha, Py_ssize_t point) noexcept nogil:
    return screen.fits[point].deviance + 2 * penalty_total(screen, penalty, alpha, screen.point(point))
