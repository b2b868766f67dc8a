"""Coordinate descent for squared error on sparse columns, under an elastic net with or without groups.

It works in single precision, with a point in each lane and a block of lanes on each thread. Only the move from a
point's start, and that move's effect on the residual, are held so. The gradient at the start comes in double precision,
so another call gains as many digits again. Each sweep starts with Nesterov's momentum, which is dropped when a sweep
turns against it (O'Donoghue and Candes, 2015). That is stable only if the order of the columns is shuffled each time,
and unlike extrapolation it also crosses the flat valleys of dependent columns.

A group takes a proximal gradient step, at its largest curvature. Nothing here is trusted: the caller keeps a point only
if it is better.
"""

cimport cython
from libc.math cimport INFINITY, fabs, sqrt
from libc.stdint cimport int32_t, uint64_t
from libc.string cimport memset

from ..path.batch cimport Group
from ..runtime.costs cimport sweep_work
from ..runtime.kernels cimport SparseLines, SweptEntry, SweptPoints, simd
from ..runtime.memory cimport ceil_divide

cdef Py_ssize_t PATIENCE = 60  # sweeps, in which some point's step must halve
cdef Py_ssize_t POWER_STEPS = 5
cdef double NEAR = 0.9  # of its threshold
cdef double MOST_MOMENTUM = 0.95
cdef double LARGEST = 1e15  # term of the penalty: its square is still a float

cdef enum:
    MAX_LANES = 16


cdef int improve_task(void* owner, Py_ssize_t block, Py_ssize_t thread) except -1 nogil:
    return (<Sweeps>owner).improve_block(block, (<Sweeps>owner).memory + thread * (<Sweeps>owner).block_size)


cdef void shuffle(int32_t* order, Py_ssize_t count, uint64_t* state) noexcept nogil:
    cdef Py_ssize_t i, other
    for i in range(1, count):
        state[0] = state[0] * 6364136223846793005ULL + 1
        other = (state[0] >> 32) * <uint64_t>(i + 1) >> 32
        order[i], order[other] = order[other], order[i]


@cython.final
cdef class Sweeps:
    def __cinit__(self, Screen screen, ElasticNetPenalty penalty):
        self.screen, self.penalty, self.arena = screen, penalty, screen.arena
        self.positions = self.arena.indices(screen.objective.n_columns)
        if screen.groups.count:
            self.curvatures = self.arena.zeros(screen.groups.count)
            self.by_row = self.arena.zeros(screen.objective.n_rows + 4)

    cdef void choose(self, bint takes_all) noexcept nogil:
        cdef Py_ssize_t first = 0, stop, i, k
        self.size = 0
        while first < self.screen.n_watched:
            stop = self.screen.group_stop(first) if self.screen.groups.count else first + 1
            for k in range(self.count - 1, -1, -1):
                if takes_all or self.is_near_entry(first, stop, k):
                    for i in range(first, stop):
                        self.positions[self.size] = i
                        self.size += 1
                    break
            first = stop

    cdef bint is_near_entry(self, Py_ssize_t first, Py_ssize_t stop, Py_ssize_t k) noexcept nogil:
        """Or past it: a column or group, at that point."""
        cdef const double* gradients = self.gradients + k * self.screen.point_stride
        cdef double level = NEAR * self.alphas[k], square = 0, over
        cdef Py_ssize_t i
        for i in range(first, stop):
            if self.screen.point(k)[i] != 0:
                return True
        if not self.screen.groups.count:
            return self.screen.excess(self.screen.watched[first], gradients[first], level) > 0
        for i in range(first, stop):
            over = fabs(gradients[i]) / self.screen.groups.stretches[self.screen.watched[i]]
            square += max(over - level * self.screen.group_at(first).l1, 0) ** 2
        return square > (level * self.screen.group_at(first).weight) ** 2

    cdef int load(self) except -1 nogil:
        """Copies the chosen columns, each padded with zeros to a multiple of four entries."""
        cdef Py_ssize_t size = self.size, n_rows = self.screen.objective.n_rows, count = 0, i, j, k
        cdef double* centres = self.arena.doubles(size)
        for i in range(size):
            self.screen.listed[i] = self.screen.watched_slots[self.positions[i]]
        cdef SparseLines lines = self.screen.objective.columns.sparse_lines(self.screen.listed, size, centres)
        cdef const int32_t* starts = <const int32_t*>lines.starts
        cdef double norm, inverse
        for i in range(size):
            count += starts[lines.picks[i] + 1] - starts[lines.picks[i]] + 3
        self.units = self.arena.replace(self.units, size)
        self.columns.entries = <SweptEntry*>self.arena.resize(self.columns.entries, 0, count * sizeof(SweptEntry))
        self.columns.starts = <Py_ssize_t*>self.arena.resize(self.columns.starts, 0, (size + 1) * sizeof(Py_ssize_t))
        self.columns.centres = <float*>self.arena.resize(self.columns.centres, 0, size * sizeof(float))
        self.columns.groups = <SweptGroup*>self.arena.resize(self.columns.groups, 0, size * sizeof(SweptGroup))
        self.columns.starts[0] = count = 0
        for i in range(size):
            j = self.screen.watched[self.positions[i]]
            norm = self.screen.groups.stretches[j] if self.screen.groups.count else self.screen.objective.norms[j]
            inverse = 1 / norm
            self.units[i], self.columns.centres[i] = self.screen.objective.scale * inverse, centres[i] * inverse
            for k in range(starts[lines.picks[i]], starts[lines.picks[i] + 1]):
                self.columns.entries[count].row = (<const int32_t*>lines.indices)[k]
                self.columns.entries[count].value = (<const double*>lines.values)[k] * inverse
                count += 1
            while count % 4:  # rows of their own, so that no update waits for another
                self.columns.entries[count].row, self.columns.entries[count].value = n_rows + count % 4, 0
                count += 1
            self.columns.starts[i + 1] = count
        self.arena.release(centres)
        self.columns.n_groups = self.widest = i = 0
        while i < size:
            self.columns.groups[self.columns.n_groups] = self.describe(i)
            self.widest = max(self.widest, self.columns.groups[self.columns.n_groups].stop - i)
            i, self.columns.n_groups = self.columns.groups[self.columns.n_groups].stop, self.columns.n_groups + 1
        return 0

    cdef SweptGroup describe(self, Py_ssize_t first) noexcept nogil:
        """The group from that chosen column, at the first alpha."""
        cdef Py_ssize_t j = self.screen.watched[self.positions[first]], stop = first + 1
        cdef double scale = self.screen.objective.scale, curvature = 1, total
        cdef Group group = Group(0, 0, 0, self.screen.width[j], self.penalty.quadratic(j, 1))
        group.l2 /= self.screen.objective.norms2[j]
        if self.screen.groups.count:
            group = self.screen.group_at(self.positions[first])[0]
            stop = first + group.stop - group.first
            if self.curvatures[self.screen.groups.of[j]] == 0:
                self.curvatures[self.screen.groups.of[j]] = self.largest_curvature(first, stop)
            curvature = self.curvatures[self.screen.groups.of[j]]
        group.weight = min(self.alphas[0] * group.weight / scale, LARGEST)
        group.l1 = min(self.alphas[0] * group.l1 / scale, LARGEST)
        total = group.weight + group.l1
        return SweptGroup(first, stop, curvature, group.weight, group.l1, min(self.alphas[0] * group.l2, LARGEST),
                          curvature / total if total > 1 / LARGEST else 0)

    cdef double largest_curvature(self, Py_ssize_t first, Py_ssize_t stop) noexcept nogil:
        """Of a group, by the power method. Sweeps converge as long as this is over half the truth."""
        cdef const SweptEntry* entries = self.columns.entries
        cdef double* vector = self.screen.worst
        cdef double norm = 1, centre, square
        cdef Py_ssize_t i, k, _step
        for i in range(first, stop):
            vector[i] = (i - first + 0.3) * 0.618 % 1 - 0.3
        for _step in range(POWER_STEPS):
            centre = square = 0
            for i in range(first, stop):
                centre += self.columns.centres[i] * vector[i] / norm
                for k in range(self.columns.starts[i], self.columns.starts[i + 1]):
                    self.by_row[entries[k].row] += entries[k].value * vector[i] / norm
            for i in range(first, stop):
                vector[i] = -self.columns.centres[i] * centre
                for k in range(self.columns.starts[i], self.columns.starts[i + 1]):
                    vector[i] += entries[k].value * self.by_row[entries[k].row]
                square += vector[i] * vector[i]
            for k in range(self.columns.starts[first], self.columns.starts[stop]):
                self.by_row[entries[k].row] = 0
            norm = sqrt(square) + 1e-300
        return max(norm, 1)  # the longest column has that much

    cdef Py_ssize_t improve(self, const double* alphas, Py_ssize_t count, const double* gradients, const double* goals,
                            Py_ssize_t max_sweeps, bint takes_all) except -1 nogil:
        """The screen's points, which have those gradients, until each step is within its goal times the penalty's
        slope. Returns the most sweeps that one took. Unless it `takes_all`, it leaves out the columns that are far from
        entry."""
        self.alphas, self.count, self.gradients, self.goals = alphas, count, gradients, goals
        self.max_sweeps = max_sweeps
        self.choose(takes_all)
        self.load()
        cdef Py_ssize_t size = self.size, n_blocks = ceil_divide(count, simd.float_lanes), most = 0, block
        cdef double work = 10 * n_blocks * sweep_work(self.columns.starts[size], size)
        self.block_size = simd.float_lanes * (5 * size + 2 * (self.widest + self.screen.objective.n_rows + 5) + 4)
        block = min(self.screen.objective.team.threads(work), n_blocks)
        self.memory = <float*>self.arena.take(block * self.block_size * sizeof(float))
        self.screen.objective.team.run(improve_task, <void*>self, n_blocks, work)
        self.arena.release(self.memory)
        for block in range(n_blocks):
            most = max(most, self.sweeps[block])
        return most

    cdef SweptPoints read_points(self, Py_ssize_t first, Py_ssize_t count, float* memory) noexcept nogil:
        """The moves, residuals and drift are consecutive, and so are their previous values."""
        cdef Py_ssize_t lanes = simd.float_lanes, line = self.size * lanes, lane, i
        cdef Py_ssize_t rows = (self.screen.objective.n_rows + 4) * lanes
        cdef double scale = self.screen.objective.scale
        cdef const double* gradients
        cdef SweptPoints points
        points.moves = <float*>memset(memory, 0, self.block_size * sizeof(float))
        points.residuals = points.moves + line
        points.drift = points.residuals + rows
        points.previous = points.drift + lanes
        points.start = points.previous + line + rows + lanes
        points.gradients = points.start + line
        points.alphas = points.gradients + line
        points.worst = points.alphas + lanes
        points.agreement = points.worst + lanes
        points.scratch = points.agreement + lanes
        for lane in range(lanes):
            points.alphas[lane] = self.alphas[first + min(lane, count - 1)] / self.alphas[0]
        for lane in range(count):
            gradients = self.gradients + (first + lane) * self.screen.point_stride
            for i in range(self.size):
                points.start[i * lanes + lane] = self.screen.point(first + lane)[self.positions[i]] / self.units[i]
                points.gradients[i * lanes + lane] = gradients[self.positions[i]] * (self.units[i] / scale) / scale
        return points

    cdef void write_points(self, Py_ssize_t first, Py_ssize_t count, SweptPoints points) noexcept nogil:
        cdef Py_ssize_t lane, at, i
        cdef double* b
        for lane in range(count):
            for i in range(self.size):
                b, at = self.screen.point(first + lane) + self.positions[i], i * simd.float_lanes + lane
                b[0] = 0 if points.moves[at] == -points.start[at] else b[0] + points.moves[at] * self.units[i]

    cdef int improve_block(self, Py_ssize_t block, float* memory) except -1 nogil:
        cdef Py_ssize_t lanes = simd.float_lanes, first = block * lanes, count = min(lanes, self.count - first)
        cdef Py_ssize_t idle = 0, pending, lane, i
        cdef double[MAX_LANES] least, runs  # the shortest step so far, and the sweeps since the momentum was dropped
        cdef SweptPoints points = self.read_points(first, count, memory)
        cdef float* shares = points.scratch + 2 * self.widest * lanes
        cdef int32_t* order = <int32_t*>(shares + lanes)
        cdef uint64_t state = 1
        for i in range(self.columns.n_groups):
            order[i] = i
        for lane in range(count):
            least[lane], runs[lane] = INFINITY, 0
        self.sweeps[block] = 0
        while True:
            shuffle(order, self.columns.n_groups, &state)
            simd.sweep(&self.columns, &points, order)
            self.sweeps[block], pending, idle = self.sweeps[block] + 1, 0, idle + 1
            for lane in range(count):
                pending += points.worst[lane] > self.goals[first + lane]
                if self.goals[first + lane] < points.worst[lane] < 0.5 * least[lane]:
                    least[lane], idle = points.worst[lane], 0
                runs[lane] = runs[lane] + 1 if points.agreement[lane] > 0 else 0
                shares[lane] = min(runs[lane] / (runs[lane] + 3), MOST_MOMENTUM)
            if pending == 0 or self.sweeps[block] >= self.max_sweeps or idle >= PATIENCE:
                break
            simd.carry_on(points.moves, points.previous, (points.previous - points.moves) // lanes, shares)
            self.screen.objective.team.poll(sweep_work(self.columns.starts[self.size], self.size))
        self.write_points(first, count, points)
        return 0
