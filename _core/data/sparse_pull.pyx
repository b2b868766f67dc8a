"""What `dense_pull` does, for CSR: each block of rows is multiplied both ways while it is in the cache."""

from libc.string cimport memset

from ..runtime.costs cimport loss_work, sparse_product_work
from ..runtime.kernels cimport BUNDLE, SparseLines, in_bundle, simd
from ..runtime.memory cimport ceil_divide, padded
from ..runtime.team cimport Team
from .columns cimport MAX_RUN, RawFits, rewrite_raw

cdef double BLOCK_ENTRIES = 8192


cdef struct Job:
    SparseLines rows
    Py_ssize_t n_rows, block_rows, bundle_size, sums_size, part_size
    double work_per_row
    Rewriter rewriter
    RawFits fits  # but each part has values and totals of its own
    const double* coefs  # in bundles
    double* parts  # for each: bundles of sums, the totals, and the values of a block
    void* team


cdef int pull_part(void* argument, Py_ssize_t part, Py_ssize_t thread) except -1 nogil:
    cdef const Job* job = <Job*>argument
    cdef Py_ssize_t row = part * job.n_rows // job.rewriter.n_parts, n_points = job.fits.n_points, end, k
    cdef Py_ssize_t stop = (part + 1) * job.n_rows // job.rewriter.n_parts
    cdef double* sums = job.parts + part * job.part_size
    cdef RawFits fits = job.fits
    fits.totals = sums + job.sums_size
    fits.values = fits.totals + padded(n_points)
    memset(sums, 0, (job.sums_size + n_points) * sizeof(double))
    while row < stop:
        end = min(row + job.block_rows, stop)
        for k in range(ceil_divide(n_points, BUNDLE)):
            simd.sparse_dots(&job.rows, row, end, job.coefs + k * job.bundle_size, in_bundle(k, n_points),
                             fits.values + k * BUNDLE * MAX_RUN - row, MAX_RUN)
        rewrite_raw(job.rewriter, part, fits, row, end - row)
        for k in range(ceil_divide(n_points, BUNDLE)):
            simd.sparse_combine(&job.rows, row, end, fits.values + k * BUNDLE * MAX_RUN - row, MAX_RUN,
                                in_bundle(k, n_points), 1, sums + k * job.bundle_size)
        (<Team>job.team).poll((end - row) * job.work_per_row)
        row = end
    return 0


cdef Job job_for(SparseMatrix X, Columns columns, Py_ssize_t n_points, Rewriter rewriter) noexcept nogil:
    cdef Py_ssize_t n_bundles = ceil_divide(n_points, BUNDLE)
    cdef Job job
    job.rows, job.n_rows, job.rewriter, job.team = X.lines, X.n_rows, rewriter, <void*>columns.team
    job.block_rows = <Py_ssize_t>min(8 + BLOCK_ENTRIES * X.n_rows / (X.n_stored + 1), MAX_RUN) // 8 * 8
    job.bundle_size = padded(X.n_columns) * (BUNDLE if n_points > 1 else 1)
    job.sums_size = n_bundles * job.bundle_size
    job.part_size = job.sums_size + padded(n_points) + n_points * MAX_RUN
    job.work_per_row = 2 * n_bundles * sparse_product_work(X.n_stored, X.n_rows) / X.n_rows + loss_work(n_points)
    return job


cdef int sparse_pull(SparseMatrix X, const double* centres, Columns columns, Py_ssize_t n_points, Rewriter rewriter,
                     double* out, Py_ssize_t stride) except -1 nogil:
    """For points whose coefficients are in `columns.by_column`."""
    cdef Py_ssize_t p = X.n_columns, n_bundles = ceil_divide(n_points, BUNDLE), part, i, k
    cdef Job job = job_for(X, columns, n_points, rewriter)
    cdef double* coefs = columns.arena.doubles(job.sums_size + rewriter.n_parts * job.part_size + n_points)
    cdef double* at_centres = coefs + job.sums_size + rewriter.n_parts * job.part_size
    job.coefs, job.parts = coefs, coefs + job.sums_size
    job.fits = RawFits(NULL, MAX_RUN, n_points, at_centres, columns.roots, NULL)
    for i in range(n_points * p):
        columns.by_column[i] = -columns.by_column[i]
    for k in range(n_points):
        at_centres[k] = simd.dot(centres, columns.by_column + k * p, p)
    for k in range(n_bundles):
        simd.bundle(columns.by_column + k * BUNDLE * p, p, in_bundle(k, n_points), p, coefs + k * job.bundle_size)
    columns.team.run(pull_part, &job, rewriter.n_parts, X.n_rows * job.work_per_row)
    for part in range(1, rewriter.n_parts):
        simd.axpy(1, job.parts + part * job.part_size, job.parts, job.sums_size + n_points)
    for k in range(n_bundles):
        simd.unbundle(job.parts + k * job.bundle_size, p, in_bundle(k, n_points), out + k * BUNDLE * stride, stride)
    for k in range(n_points):
        simd.axpy(-job.parts[job.sums_size + k], centres, out + k * stride, p)
    columns.arena.release(coefs)
    return 0
