"""The search among wide rows that no tree can separate: an 8-bit screen, then estimates, then exact keys.

With x and q centred, and e and f what rounding takes from them, their product is off by

    |e'(q - f) + x'f| <= |e| (|q| + |f|) + |x| |f|.

A point's `lost` is at least |e| and at least c |x|, so this is within `lost` times |q| + |f| + |f| / c, the query's
blur. That gives a lower bound on each squared distance. The blur is raised by a hundredth, which covers the rounding of
float32.

Many more points pass than are needed, and most were passed against a bound that has since fallen. So a point is read
in full at once only if it is likely to lower the bound. The others wait, as doubts, until the end.
"""

cimport cython
from libc.float cimport DBL_EPSILON
from libc.math cimport INFINITY, sqrt
from libc.stdint cimport int8_t, int32_t, uint8_t, uint16_t
from libc.string cimport memcpy, memset

from ..runtime.costs cimport WORK_PER_BYTE_PRODUCT, WORK_PER_EXACT, WORK_PER_NEIGHBOUR
from ..runtime.memory cimport ceil_divide
from .brute cimport Hit
from .candidates cimport poll
from .kdtree cimport read_table
from .metric cimport HALF_SQUARE, PLAIN, float_above, make_unit, prefetch, squared_distance, value_at
from .rounded cimport (
    BYTE_RUN,
    LARGEST_BYTE,
    MAX_BYTE_LANES,
    TILE_ROWS,
    USUAL_LOSS,
    ByteLoops,
    BytePanel,
    RoundedRows,
    Rounding,
    ScaledRow,
    byte_loops,
)
from .scan cimport Scanner, Seeker
from .tree cimport Table

cdef const ByteLoops* LOOPS = byte_loops()

cdef enum:
    BATCH = 96  # queries that share each reading of the bytes
    STRETCH = 1 << 16  # bytes, which stay in the second-level cache for all panels of a batch
    MAX_PANELS = 48  # at two lanes each
    MAX_DOUBTS = 1024
    MAX_HITS = (TILE_ROWS + 1) * MAX_BYTE_LANES
    PREFETCHED = 2048  # bytes at the start of a row

# An estimate is a float64 sum in any order. Under cosine, its row's length is off by some d, relatively, which moves a
# key by under ERROR key + d^2 / ERROR.
cdef double ERROR = 1e-8


cdef struct Doubt:
    int32_t row
    float value


# What a seeker has of its own.
cdef struct Desk:
    double* values  # its query
    double* spare  # room for a row, which the thread's seekers share
    double norm  # the squared distance from the centre, in the rounded rows' unit
    bint is_zero  # under cosine
    float* limit
    float blur
    Py_ssize_t n_doubts
    Doubt[MAX_DOUBTS] doubts


@cython.final
cdef class WideRows(Scanner):
    """A search raises OverflowError if a query is not finite, or is too large or small for the screen."""

    cdef RoundedRows points
    cdef object owner
    cdef Table queries
    cdef Py_ssize_t n_columns, width, panel_size

    def __init__(self, RoundedRows points, queries):
        read_table(queries, &self.queries)
        self.points, self.owner = points, queries
        self.n_columns, self.width = points.table.n_columns, points.rounded.width
        cdef double work = WORK_PER_BYTE_PRODUCT * points.table.n_rows * (self.width + BYTE_RUN // 2)
        work += 100 * (WORK_PER_NEIGHBOUR + WORK_PER_EXACT * self.width)
        self.set_up(points.table.n_rows, self.queries.n_rows, 2, HALF_SQUARE if points.is_cosine else PLAIN, work)
        self.batch, self.lanes = BATCH, LOOPS.lanes
        self.panel_size = LOOPS.lanes * (self.width + 4 * self.width // BYTE_RUN)
        cdef Py_ssize_t n_panels = ceil_divide(min(BATCH, self.n_queries), LOOPS.lanes)
        self.scratch_size = n_panels * self.panel_size + 2 * self.width * sizeof(double)
        self.scratch_size += min(BATCH, self.n_queries) * (self.width * sizeof(double) + sizeof(Desk))

    cdef int search(self, Seeker* seekers, Py_ssize_t count) except -1 nogil:
        cdef BytePanel[MAX_PANELS] panels
        cdef Py_ssize_t n_panels = ceil_divide(count, LOOPS.lanes), start = 0, i
        cdef Py_ssize_t stretch = TILE_ROWS * (1 + STRETCH // (TILE_ROWS * self.width))
        self.lay_out(seekers, count, panels)
        for i in range(count):
            self.admit(seekers + i, panels + i // LOOPS.lanes, i % LOOPS.lanes)
        while start < self.n_rows:
            for i in range(n_panels):
                self.screen(seekers + i * LOOPS.lanes, panels + i, start, min(start + stretch, self.n_rows))
            start += stretch
            poll(seekers.team, WORK_PER_BYTE_PRODUCT * n_panels * LOOPS.lanes * STRETCH)
        for i in range(count):
            self.settle(seekers + i, 0)
        return 0

    cdef void lay_out(self, Seeker* seekers, Py_ssize_t count, BytePanel* panels) noexcept nogil:
        """Shares out the scratch. A lane without a query has no hits."""
        cdef Py_ssize_t n_panels = ceil_divide(count, LOOPS.lanes), i, lane
        cdef char* memory = <char*>memset(seekers.scratch, 0, n_panels * self.panel_size)
        cdef double* spare = <double*>(memory + n_panels * self.panel_size)
        cdef Desk* desks = <Desk*>(spare + (2 + count) * self.width)
        for i in range(n_panels):
            panels[i].bytes = <int8_t*>(memory + i * self.panel_size)
            panels[i].starts = <uint16_t*>(panels[i].bytes + LOOPS.lanes * self.width)
            for lane in range(LOOPS.lanes):
                panels[i].steps[lane], panels[i].blurs[lane], panels[i].limits[lane] = 0, 0, -INFINITY
        for i in range(count):
            desks[i].values, desks[i].spare, desks[i].n_doubts = spare + (2 + i) * self.width, spare, 0
            seekers[i].scratch = desks + i

    cdef int admit(self, Seeker* seeker, BytePanel* panel, Py_ssize_t lane) except -1 nogil:
        cdef Desk* desk = <Desk*>seeker.scratch
        cdef Py_ssize_t first = seeker.query * self.queries.row_step, j
        cdef float* narrowed = <float*>memset(desk.spare, 0, self.width * sizeof(float))
        cdef int8_t* rounded = <int8_t*>(narrowed + self.width)
        cdef ScaledRow query = ScaledRow(desk.values, False, 1)
        for j in range(self.n_columns):
            desk.values[j] = value_at(self.queries.values, self.queries.single, first + j * self.queries.column_step)
        cdef bint is_safe = self.points.is_safe(desk.values, False)
        desk.is_zero = self.points.is_cosine and not make_unit(desk.values, self.n_columns)
        LOOPS.narrow_row(query, self.points.centre, self.points.rounded_scale, self.n_columns, narrowed)
        cdef Rounding rounding = LOOPS.round_row(narrowed, self.width, 0, <uint8_t*>rounded)
        if not (is_safe and rounding.norm < INFINITY):
            with gil:
                raise OverflowError()
        if desk.is_zero:
            return self.offer_all_alike(seeker)
        for j in range(self.width // 4):
            memcpy(panel.bytes + 4 * (j * LOOPS.lanes + lane), rounded + 4 * j, 4)
        for j in range(self.width // 2):
            panel.starts[2 * (2 * j // BYTE_RUN * LOOPS.lanes + lane) + j % 2] -= <uint16_t>(
                LARGEST_BYTE * (rounded[2 * j] + rounded[2 * j + 1])
            )
        desk.norm = LOOPS.gap_squares(query, self.points.centre, self.points.rounded_scale, self.n_columns)
        desk.blur = 2 * 1.01 * (sqrt(desk.norm) + rounding.lost * (1 + 1 / USUAL_LOSS)) + 1e-15
        panel.steps[lane], panel.blurs[lane], desk.limit = 2 * rounding.step, desk.blur, panel.limits + lane
        cdef double misplaced = self.points.is_cosine * (self.n_columns + 8) * DBL_EPSILON
        self.allow_estimates(seeker, 5 * ERROR, 5 * misplaced * misplaced / ERROR)
        self.follow_bound(seeker)
        return 0

    cdef int offer_all_alike(self, Seeker* seeker) except -1 nogil:
        """A row of zeros is at a cosine distance of 1 from every row."""
        cdef double key = 2
        cdef int32_t row
        for row in range(self.n_rows if seeker.radius >= 0 else seeker.found.k):
            self.offer(seeker, &key, &row, 1)
        return 0

    cdef inline void follow_bound(self, Seeker* seeker) noexcept nogil:
        cdef Desk* desk = <Desk*>seeker.scratch
        desk.limit[0] = float_above(seeker.found.bound * (1 + ERROR) * self.points.unit ** 2 - desk.norm)

    cdef int screen(self, Seeker* seekers, const BytePanel* panel, Py_ssize_t row, Py_ssize_t stop) except -1 nogil:
        cdef Hit[MAX_HITS] hits
        cdef Hit hit
        cdef Desk* desk
        cdef Py_ssize_t h
        while row < stop:
            for h in range(LOOPS.screen(panel, self.points.rounded, &row, stop, hits)):
                hit, desk = hits[h], <Desk*>seekers[hits[h].query].scratch
                if hit.value + self.points.rounded.roundings[hit.place].lost * desk.blur <= desk.limit[0]:
                    self.estimate(seekers + hit.query, hit.place)
                    continue
                desk.doubts[desk.n_doubts] = Doubt(hit.place, hit.value)
                desk.n_doubts += 1
                if desk.n_doubts == MAX_DOUBTS:
                    self.settle(seekers + hit.query, MAX_DOUBTS // 2)
        return 0

    cdef int settle(self, Seeker* seeker, Py_ssize_t most_left) except -1 nogil:
        """Drops the doubts that the bound has passed, and estimates as many of the others as it must."""
        cdef Desk* desk = <Desk*>seeker.scratch
        cdef Py_ssize_t count = 0, size = self.n_columns * (4 if self.points.table.single else 8), i, line
        for i in range(desk.n_doubts):
            desk.doubts[count] = desk.doubts[i]
            count += desk.doubts[i].value <= desk.limit[0]
        desk.n_doubts = min(count, most_left)
        for i in range(most_left, count):
            for line in range(ceil_divide(min(size, PREFETCHED), 64)):
                prefetch(<const char*>self.points.row(desk.doubts[min(i + 1, count - 1)].row).values + 64 * line)
            if desk.doubts[i].value <= desk.limit[0]:
                self.estimate(seeker, desk.doubts[i].row)
        return poll(seeker.team, WORK_PER_EXACT * count * self.n_columns)

    cdef int estimate(self, Seeker* seeker, int32_t row) except -1 nogil:
        cdef ScaledRow point = self.points.row(row)
        cdef double key = LOOPS.gap_squares(point, (<Desk*>seeker.scratch).values, self.points.scale, self.n_columns)
        key += point.factor == 0
        self.offer(seeker, &key, &row, 1)
        self.follow_bound(seeker)
        return 0

    cdef double measure(self, const Seeker* seeker, Py_ssize_t row) noexcept nogil:
        """As a tree of the rows, or of their directions, would."""
        cdef const Desk* desk = <Desk*>seeker.scratch
        cdef ScaledRow point = self.points.row(row)
        cdef Py_ssize_t j
        for j in range(self.n_columns):
            desk.spare[j] = value_at(point.values, point.single, j)
        cdef bint is_zero = self.points.is_cosine and not make_unit(desk.spare, self.n_columns)
        return squared_distance(desk.spare, desk.values, self.points.scale, self.n_columns) + is_zero
