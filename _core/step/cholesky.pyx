"""H = U'U for a matrix that gains and loses columns. U is upper triangular and stored by rows."""

cimport cython
from libc.math cimport copysign, fabs, sqrt
from libc.string cimport memcpy, memmove, memset

from ..runtime.costs cimport product_work
from ..runtime.kernels cimport BUNDLE, Lines, double_lines, simd
from ..runtime.memory cimport Arena, ceil_divide, row_stride
from ..runtime.team cimport Team

cdef enum:
    TRIANGLE = 8  # rows solved by scalar code
    PANEL = 32  # rows whose effect on the rest is one product
    # Of a whole matrix.
    WHOLE_PANEL = 64  # rows that are factored together
    WIDEST_TASK = 384  # of their columns
    FINISHED_ROWS = 128  # that are taken off them at a time


cdef int update_task(void* argument, Py_ssize_t task, Py_ssize_t thread) except -1 nogil:
    """Copies some columns of the panel from the matrix, and takes the earlier rows off them."""
    cdef const Panel* panel = <Panel*>argument
    cdef Py_ssize_t stride = (<Cholesky>panel.factor).stride, column = panel.first + task * panel.per_task, first, block
    cdef Py_ssize_t end_column = min(column + panel.per_task, panel.size), end_row = min(panel.stop, end_column)
    simd.transpose(panel.matrix + column * panel.stride + panel.first, panel.stride, end_column - column,
                   end_row - panel.first, (<Cholesky>panel.factor).upper + panel.first * stride + column, stride)
    for block in range(ceil_divide(panel.first, FINISHED_ROWS)):
        first = block * FINISHED_ROWS
        (<Cholesky>panel.factor).subtract_rows(first, min(first + FINISHED_ROWS, panel.first), panel.first, end_row,
                                               column, end_column)
    return 0


cdef int finish_task(void* argument, Py_ssize_t task, Py_ssize_t thread) except -1 nogil:
    """Solves for some of the columns after the panel's own."""
    cdef const Panel* panel = <Panel*>argument
    cdef Py_ssize_t column = panel.stop + task * panel.per_task, end_column = min(column + panel.per_task, panel.size)
    cdef Py_ssize_t block, first, i
    for block in range(WHOLE_PANEL // TRIANGLE):
        first = panel.first + block * TRIANGLE
        (<Cholesky>panel.factor).subtract_rows(panel.first, first, first, first + TRIANGLE, column, end_column)
        for i in range(first, first + TRIANGLE):
            (<Cholesky>panel.factor).subtract_rows(first, i, i, i + 1, column, end_column)
            (<Cholesky>panel.factor).scale_row(i, column, end_column)
    return 0


cdef struct Solves:
    void* factor
    double* vectors
    Py_ssize_t count, per_task
    bint both_ways


cdef int solve_task(void* argument, Py_ssize_t task, Py_ssize_t thread) except -1 nogil:
    cdef Solves* job = <Solves*>argument
    cdef Py_ssize_t count = min(job.per_task, job.count - task * job.per_task)
    cdef double* vectors = job.vectors + task * job.per_task * (<Cholesky>job.factor).stride
    (<Cholesky>job.factor).solve_forward(vectors, count)
    if job.both_ways:
        (<Cholesky>job.factor).solve_backward(vectors, count)
    return 0


@cython.final
cdef class Cholesky:
    def __cinit__(self, Arena arena):
        self.arena = arena

    cdef int reserve(self, Py_ssize_t size) except -1 nogil:
        """Makes room for `size` columns. Staged rows are lost."""
        if size <= self.capacity:
            return 0
        cdef Py_ssize_t stride = row_stride(size), i
        if self.size == 0:
            self.arena.release(self.upper)
            self.upper = NULL
        cdef double* upper = self.arena.doubles((size + BLOCK + 1) * stride)
        for i in range(self.size):
            memcpy(upper + i * stride + i, self.upper + i * self.stride + i, (self.size - i) * sizeof(double))
        if self.size:
            memcpy(upper + size * stride, self.inverse_diagonal, self.size * sizeof(double))
        self.arena.release(self.upper)
        self.upper, self.stride, self.capacity = upper, stride, size
        self.inverse_diagonal, self.staged = upper + size * stride, upper + (size + 1) * stride
        return 0

    cdef Py_ssize_t append(self, Py_ssize_t count, double smallest_share, Team team) except -1 nogil:
        """Appends the columns of H that are in the first `count` staged rows, each down to its diagonal.

        Stops at one whose squared pivot is not above `smallest_share` of its diagonal, and returns how many
        came before. That one's staged row is left as the column of U that it would have had.
        """
        cdef Py_ssize_t old = self.size, stride = self.stride, i, j, k
        cdef Lines lines = double_lines(self.staged, stride, NULL)
        cdef double[BLOCK] floors
        cdef double* row
        cdef double entry
        for j in range(count):
            floors[j] = max(0, smallest_share * self.staged[j * stride + old + j])
            for i in range(j + 1, count):
                self.staged[j * stride + old + i] = 0
        self.solve_many(self.staged, count, False, team)
        simd.dots(&lines, count, old, self.staged, stride, count, -1, self.staged + old, stride)
        for j in range(count):
            row = self.staged + j * stride + old
            for i in range(j + 1):
                entry = row[i]
                for k in range(i):
                    entry -= row[k] * self.staged[i * stride + old + k]
                row[i] = entry * self.inverse_diagonal[old + i] if i < j else entry
            if not row[j] > floors[j]:
                self.rejected_pivot, count = row[j], j
                break
            row[j] = sqrt(row[j])
            self.inverse_diagonal[old + j] = 1 / row[j]
        for i in range(old + count):
            for j in range(max(0, i - old), count):
                self.upper[i * stride + old + j] = self.staged[j * stride + i]
        self.size += count
        return count

    cdef bint factor(self, const double* matrix, Py_ssize_t stride, Py_ssize_t size, double weakest,
                     unsigned char* kept, Team team) except -1 nogil:
        """Starts again on the lower triangle of a whole matrix. Returns whether it is positive definite.

        If `weakest` is positive, a row whose squared pivot is a smaller share of its diagonal becomes one of the
        identity, and is no longer `kept`.
        """
        cdef Panel panel = Panel(<void*>self, matrix, stride, size, 0, 0, 0)
        cdef Py_ssize_t n_tasks, i
        cdef double work
        self.size = 0
        self.reserve(size)
        while panel.first < size:
            panel.stop = min(panel.first + WHOLE_PANEL, size)
            work = 0.02 * (size - panel.first) * (panel.stop - panel.first) * (panel.first + 20)
            n_tasks = max(team.threads(work), ceil_divide(size - panel.first, WIDEST_TASK))
            n_tasks = team.threads(work) * ceil_divide(n_tasks, team.threads(work))
            panel.per_task = BLOCK * ceil_divide(size - panel.first, BLOCK * n_tasks)
            team.run(update_task, &panel, ceil_divide(size - panel.first, panel.per_task), work)
            if not self.factor_corner(panel, weakest, kept):
                return False
            team.run(finish_task, &panel, ceil_divide(size - panel.stop, panel.per_task),
                     0.02 * (size - panel.stop) * WHOLE_PANEL * WHOLE_PANEL)
            panel.first = self.size = panel.stop
        for i in range(size):
            if self.inverse_diagonal[i] == 0:
                self.make_identity(i)
        return True

    cdef bint factor_corner(self, Panel panel, double weakest, unsigned char* kept) noexcept nogil:
        """The panel's own columns. A weak row becomes zero, and so does its inverse diagonal."""
        cdef Py_ssize_t block, first, i
        cdef double* row
        for block in range(ceil_divide(panel.stop - panel.first, TRIANGLE)):
            first = panel.first + block * TRIANGLE
            self.subtract_rows(panel.first, first, first, min(first + TRIANGLE, panel.stop), first, panel.stop)
            for i in range(first, min(first + TRIANGLE, panel.stop)):
                row = self.upper + i * self.stride
                self.subtract_rows(first, i, i, i + 1, i, panel.stop)
                if row[i] > max(0, weakest * panel.matrix[i * panel.stride + i]):
                    self.inverse_diagonal[i] = 1 / sqrt(row[i])
                elif weakest == 0:
                    return False
                else:
                    self.inverse_diagonal[i], kept[i] = 0, False
                self.scale_row(i, i, panel.stop)
        return True

    cdef void subtract_rows(self, Py_ssize_t first, Py_ssize_t stop, Py_ssize_t row, Py_ssize_t end_row,
                            Py_ssize_t column, Py_ssize_t end_column) noexcept nogil:
        """Takes what the finished rows from `first` to `stop` explain off a block of later ones."""
        cdef Lines lines = double_lines(self.upper + first * self.stride + column, self.stride, NULL)
        if first < stop:
            simd.combine(&lines, stop - first, end_column - column, self.upper + first * self.stride + row, 1,
                         self.stride, end_row - row, -1, self.upper + row * self.stride + column, self.stride)

    cdef void scale_row(self, Py_ssize_t i, Py_ssize_t column, Py_ssize_t end_column) noexcept nogil:
        cdef double* row = self.upper + i * self.stride + column
        cdef Lines line = double_lines(row, 0, NULL)
        simd.pack(&line, 1, end_column - column, NULL, self.inverse_diagonal + i, NULL, row, 0)

    cdef void make_identity(self, Py_ssize_t i) noexcept nogil:
        cdef Py_ssize_t k
        for k in range(i):
            self.upper[k * self.stride + i] = 0
        self.upper[i * self.stride + i] = self.inverse_diagonal[i] = 1

    cdef void accept(self, const double* column, double pivot) noexcept nogil:
        """Appends a rejected column after all, with a pivot known from elsewhere."""
        cdef Py_ssize_t i
        for i in range(self.size):
            self.upper[i * self.stride + self.size] = column[i]
        self.upper[self.size * self.stride + self.size] = pivot
        self.inverse_diagonal[self.size] = 1 / pivot
        self.size += 1

    cdef void drop(self, Py_ssize_t position, double* forward) noexcept nogil:
        """Removes a column by Givens rotations. A solution of U'z = v in `forward` stays one."""
        cdef Py_ssize_t size = self.size, stride = self.stride, i
        cdef double* spike = self.staged
        cdef double* row
        cdef double pivot, inverse, c, s, entry, carried = forward[position] if forward != NULL else 0
        memcpy(spike + position, self.upper + position * stride + position, (size - position) * sizeof(double))
        if position == size - 1:
            self.size -= 1
            return
        for i in range(position):
            row = self.upper + i * stride + position
            memmove(row, row + 1, (size - position - 1) * sizeof(double))
        for i in range(position + 1, size):
            row = self.upper + i * stride + i
            pivot = sqrt(row[0] * row[0] + spike[i] * spike[i])
            self.inverse_diagonal[i - 1] = inverse = 1 / pivot
            c, s = row[0] * inverse, spike[i] * inverse
            simd.rotate(c, s, row, spike + i, row - stride - 1, size - i)
            if forward != NULL:
                entry = forward[i]
                forward[i - 1], carried = c * entry + s * carried, c * carried - s * entry
        self.size -= 1

    cdef int solve_many(self, double* vectors, Py_ssize_t count, bint both_ways, Team team) except -1 nogil:
        """Forward, and then perhaps backward, in threads."""
        cdef double work = product_work(self.size * self.size, count) * (1 if both_ways else 0.5)
        cdef Py_ssize_t per_task = min(max(ceil_divide(count, team.threads(work)), BUNDLE // 2), 3 * BUNDLE)
        cdef Solves job = Solves(<void*>self, vectors, count, per_task, both_ways)
        return team.run(solve_task, &job, ceil_divide(count, per_task), work) if count else 0

    cdef void solve_forward(self, double* vectors, Py_ssize_t n_vectors) noexcept nogil:
        """Solves U'z = v in place, for vectors `stride` apart."""
        cdef Py_ssize_t size = self.size, stride = self.stride, panel = 0, first, stop, end, i, j, k
        cdef const double* upper = self.upper
        cdef double* z
        cdef double entry
        cdef Lines lines
        while panel < size:
            first, end = panel, min(panel + PANEL, size)
            while first < end:
                stop = min(first + TRIANGLE, end)
                for i in range(first, stop):
                    for j in range(n_vectors):
                        z = vectors + j * stride
                        entry = z[i]
                        for k in range(first, i):
                            entry -= upper[k * stride + i] * z[k]
                        z[i] = entry * self.inverse_diagonal[i]
                lines = double_lines(upper + first * stride + stop, stride, NULL)
                simd.combine(&lines, stop - first, end - stop, vectors + first, stride, 1, n_vectors, -1,
                             vectors + stop, stride)
                first = stop
            lines = double_lines(upper + panel * stride + end, stride, NULL)
            simd.combine(&lines, end - panel, size - end, vectors + panel, stride, 1, n_vectors, -1,
                         vectors + end, stride)
            panel = end

    cdef void solve_backward(self, double* vectors, Py_ssize_t n_vectors) noexcept nogil:
        """Solves U x = z in the same way."""
        cdef Py_ssize_t stop = self.size, stride = self.stride, first, i, j, k
        cdef double* x
        cdef double entry
        cdef Lines lines
        while stop > 0:
            first = (stop - 1) // TRIANGLE * TRIANGLE
            lines = double_lines(self.upper + first * stride + stop, stride, NULL)
            simd.dots(&lines, stop - first, self.size - stop, vectors + stop, stride, n_vectors, -1, vectors + first,
                      stride)
            for i in range(stop - 1, first - 1, -1):
                for j in range(n_vectors):
                    x = vectors + j * stride
                    entry = x[i]
                    for k in range(stop - 1, i, -1):
                        entry -= self.upper[i * stride + k] * x[k]
                    x[i] = entry * self.inverse_diagonal[i]
            stop = first


def factor_in_place(double[:, ::1] matrix, unsigned char[::1] kept, double weakest, Team team):
    """Overwrites the upper triangle with U. See `Cholesky.factor`."""
    cdef Py_ssize_t size = matrix.shape[0], j
    cdef Cholesky factor = Cholesky(Arena())
    with nogil:
        factor.factor(&matrix[0, 0], size, size, weakest, &kept[0], team)
        for j in range(factor.size):
            memcpy(&matrix[j, j], factor.upper + j * factor.stride + j, (factor.size - j) * sizeof(double))
    return factor.size == size


cdef double solve_by_rows(const double* upper, Py_ssize_t size, double* vector) noexcept nogil:
    """Solves U'U x = vector in place, for a contiguous U. Returns the 1-norm of x."""
    cdef Py_ssize_t i
    cdef double norm = 0
    for i in range(size):
        vector[i] /= upper[i * size + i]
        simd.axpy(-vector[i], upper + i * size + i + 1, vector + i + 1, size - i - 1)
    for i in range(size - 1, -1, -1):
        vector[i] -= simd.dot(upper + i * size + i + 1, vector + i + 1, size - i - 1)
        vector[i] /= upper[i * size + i]
        norm += fabs(vector[i])
    return norm


def solve_in_place(const double[:, ::1] upper, double[:, ::1] vectors):
    cdef Py_ssize_t k
    for k in range(vectors.shape[0]):
        solve_by_rows(&upper[0, 0], upper.shape[0], &vectors[k, 0])


def one_norm(const double[:, ::1] symmetric):
    cdef double largest = 0, total
    cdef Py_ssize_t i, j
    for i in range(symmetric.shape[0]):
        total = 0
        for j in range(symmetric.shape[1]):
            total += fabs(symmetric[i, j])
        largest = max(largest, total)
    return largest


def inverse_norm(const double[:, ::1] upper):
    """Hager and Higham's estimate of the 1-norm of (U'U)^-1, from below."""
    cdef Py_ssize_t size = upper.shape[0], i, largest, _round
    cdef Arena arena = Arena()
    cdef double* x = arena.doubles(size)
    cdef double estimate = 0, norm
    with nogil:
        for i in range(size):
            x[i] = 1.0 / size
        for _round in range(5):
            norm = solve_by_rows(&upper[0, 0], size, x)
            if norm <= estimate:
                break
            estimate, largest = norm, 0
            for i in range(size):
                x[i] = copysign(1, x[i])
            solve_by_rows(&upper[0, 0], size, x)
            for i in range(size):
                largest = i if fabs(x[i]) > fabs(x[largest]) else largest
            memset(x, 0, size * sizeof(double))
            x[largest] = 1
        for i in range(size):  # this finds what signs that cancel can hide from the search
            x[i] = (1 - 2 * (i % 2)) * (1 + <double>i / size)
        norm = solve_by_rows(&upper[0, 0], size, x) / (1.5 * size)
    return norm if norm > estimate else estimate


def explained(const double[:, :] gram, const Py_ssize_t[::1] columns, const double[:, ::1] pulls, double weakest,
              Team team):
    """pulls' gram^-1 pulls over some columns, without those that keep under `weakest` of their square once the
    earlier ones are projected out. That is what least squares on them takes off a loss with that gradient. It is
    summed over the rows of `pulls`."""
    cdef Py_ssize_t size = columns.shape[0], first = 0, count, admitted, i, j
    cdef Arena arena = Arena()
    cdef Cholesky factor = Cholesky(arena)
    cdef Py_ssize_t* members = arena.indices(size)
    cdef Py_ssize_t* positions = arena.indices(size)
    cdef double* solution = arena.doubles(row_stride(size))
    cdef double total = 0
    with nogil:
        factor.reserve(size)
        while first < size:
            count = min(BLOCK, size - first)
            for j in range(count):
                members[factor.size + j], positions[factor.size + j] = columns[first + j], first + j
                for i in range(factor.size + j + 1):
                    factor.staged[j * factor.stride + i] = gram[columns[first + j], members[i]]
            admitted = factor.append(count, weakest, team)
            first += min(count, admitted + 1)
            team.poll(0.03 * count * factor.size * factor.size)
        for j in range(pulls.shape[0]):
            for i in range(factor.size):
                solution[i] = pulls[j, positions[i]]
            factor.solve_forward(solution, 1)
            total += simd.dot(solution, solution, factor.size)
    return total
