"""A' rewritten(-A coef) for several points in one pass over dense rows.

Each block of rows is multiplied by the coefficients, rewritten, and multiplied back while it is still in the cache.
X is multiplied as it is, and the results are then centred and weighted; where that would cancel, each block is centred
first.
"""

from libc.string cimport memcpy, memset

from ..runtime.costs cimport loss_work, product_work
from ..runtime.kernels cimport Stream, double_lines, lines_from, simd
from ..runtime.memory cimport padded, row_stride
from .columns cimport MAX_RUN, RawFits, Run, rewrite_raw

cdef enum:
    STRIP = 24  # a multiple of the tile width at every vector level
    BLOCK_CELLS = 1 << 13
    MOST_FITS = 1 << 14  # in a block, for all points
    FEWEST_ROWS_OF_COLUMNS = 10 * STRIP  # a product along fewer spends its time adding up lanes
    COLUMNS_AT_A_TIME = 32  # as many streams as the prefetcher follows


cdef struct Job:
    Pull pull
    Py_ssize_t block_rows, fit_stride, width, part_size
    double* centres  # for each point: its fit at the means, negated; NULL unless X is multiplied as it is
    double* scratch
    void* team


# What one part of the rows works in. It starts as zeros.
cdef struct Part:
    Py_ssize_t index
    double* sums  # by point and column
    double* totals  # of each point's weighted residuals, for X as it is
    double* fits  # by point and row
    double* panel


cdef Part part_of(const Job* job, Py_ssize_t index) noexcept nogil:
    cdef Part part
    part.index, part.sums = index, job.scratch + index * job.part_size
    part.totals = part.sums + job.pull.n_points * job.width
    part.fits = part.totals + padded(job.pull.n_points)
    part.panel = part.fits + job.pull.n_points * job.fit_stride
    return part


cdef Lines read_block(const Job* job, Py_ssize_t row, Py_ssize_t count, double* panel) noexcept nogil:
    """Those rows, which are copied to `panel` if they must first be centred and weighted."""
    cdef const Pull* pull = &job.pull
    cdef Lines lines = lines_from(pull.lines, row, 0) if pull.by_rows else lines_from(pull.lines, 0, row)
    if not pull.centres_first:
        return lines
    if pull.by_rows:
        lines.shift = pull.means
        simd.pack(&lines, count, pull.n_columns, NULL, pull.roots + row, NULL, panel, job.width)
        return double_lines(panel, job.width, NULL)
    simd.pack(&lines, pull.n_columns, count, pull.means, NULL, pull.roots + row, panel, job.fit_stride)
    return double_lines(panel, job.fit_stride, NULL)


cdef void negate_fits(const Job* job, const Part* part, Lines block, Py_ssize_t count) noexcept nogil:
    cdef const Pull* pull = &job.pull
    cdef Py_ssize_t p = pull.n_columns, first = 0
    cdef Lines some
    memset(part.fits, 0, pull.n_points * job.fit_stride * sizeof(double))
    if pull.by_rows:
        simd.dots(&block, count, p, pull.coefs, pull.coef_stride, pull.n_points, -1, part.fits, job.fit_stride)
        return
    while first < p:
        some = lines_from(block, first, 0)
        simd.combine(&some, min(COLUMNS_AT_A_TIME, p - first), count, pull.coefs + first, pull.coef_stride, 1,
                     pull.n_points, -1, part.fits, job.fit_stride)
        first += COLUMNS_AT_A_TIME


cdef void rewrite(const Job* job, const Part* part, Py_ssize_t row, Py_ssize_t count) noexcept nogil:
    cdef const Pull* pull = &job.pull
    cdef RawFits raw = RawFits(part.fits, job.fit_stride, pull.n_points, job.centres, pull.roots, part.totals)
    if job.centres != NULL:
        rewrite_raw(pull.rewriter, part.index, raw, row, count)
    else:
        pull.rewriter.rewrite(pull.rewriter.owner, part.index,
                              Run(part.fits, job.fit_stride, pull.n_points, row, count))


cdef void add_pulls(const Job* job, const Part* part, Lines block, Py_ssize_t count) noexcept nogil:
    cdef Py_ssize_t p = job.pull.n_columns, n_points = job.pull.n_points
    if job.pull.by_rows:
        simd.combine(&block, count, p, part.fits, job.fit_stride, 1, n_points, 1, part.sums, job.width)
    else:
        simd.dots(&block, p, count, part.fits, job.fit_stride, n_points, 1, part.sums, job.width)


cdef int pull_part(void* argument, Py_ssize_t index, Py_ssize_t thread) except -1 nogil:
    cdef const Job* job = <Job*>argument
    cdef const Pull* pull = &job.pull
    cdef Py_ssize_t row = index * pull.n_rows // pull.rewriter.n_parts, count
    cdef Py_ssize_t stop = (index + 1) * pull.n_rows // pull.rewriter.n_parts
    cdef Part part = part_of(job, index)
    cdef Lines block
    cdef Stream following
    memset(part.sums, 0, job.part_size * sizeof(double))
    while row < stop:
        count = min(job.block_rows, stop - row)
        block = read_block(job, row, count, part.panel)
        if pull.by_rows:
            following.start = <const char*>lines_from(pull.lines, row + count, 0).data
            following.stop = <const char*>lines_from(pull.lines, min(row + 2 * count, stop), 0).data
            following.pace, block.upcoming = 64, &following
        negate_fits(job, &part, block, count)
        rewrite(job, &part, row, count)
        add_pulls(job, &part, block, count)
        (<Team>job.team).poll(2 * product_work(count * pull.n_columns, pull.n_points))
        row += count
    return 0


cdef Job job_for(Pull pull, Team team) noexcept nogil:
    cdef Job job
    cdef Py_ssize_t fewest = min(8 * pull.n_points, 2 * STRIP) if pull.by_rows else FEWEST_ROWS_OF_COLUMNS
    job.pull, job.team, job.width, job.centres = pull, <void*>team, padded(pull.n_columns), NULL
    job.block_rows = min(BLOCK_CELLS // (job.width + 1), MOST_FITS // pull.n_points) // STRIP * STRIP
    job.block_rows = min(max(job.block_rows, fewest), MAX_RUN, pull.n_rows)
    job.fit_stride = row_stride(job.block_rows)
    job.part_size = pull.n_points * (job.width + job.fit_stride) + padded(pull.n_points)
    if pull.centres_first:
        job.part_size += job.width * job.fit_stride
    return job


cdef int dense_pull(Pull pull, Arena arena, Team team) except -1 nogil:
    cdef Job job = job_for(pull, team)
    cdef Py_ssize_t p = pull.n_columns, n_parts = pull.rewriter.n_parts, index, k
    cdef double work = 2 * product_work(<double>pull.n_rows * p, pull.n_points) + loss_work(pull.n_rows * pull.n_points)
    job.scratch = arena.doubles(n_parts * job.part_size + pull.n_points)
    if pull.roots != NULL and not pull.centres_first:
        job.centres = job.scratch + n_parts * job.part_size
        for k in range(pull.n_points):
            job.centres[k] = -simd.dot(pull.means, pull.coefs + k * pull.coef_stride, p)
    team.run(pull_part, &job, n_parts, work)
    cdef Part first = part_of(&job, 0)
    for index in range(1, n_parts):
        simd.axpy(1, part_of(&job, index).sums, first.sums, pull.n_points * (job.width + 1))
    for k in range(pull.n_points):
        memcpy(pull.out + k * pull.out_stride, first.sums + k * job.width, p * sizeof(double))
        if job.centres != NULL:
            simd.axpy(-first.totals[k], pull.means, pull.out + k * pull.out_stride, p)
    arena.release(job.scratch)
    return 0
