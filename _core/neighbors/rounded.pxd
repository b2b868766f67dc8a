cimport cython
from libc.stdint cimport int8_t, uint8_t, uint16_t

from ..runtime.memory cimport Arena
from .brute cimport Hit
from .tree cimport Table


cdef extern from "simd/neighbors/neighbors.h" nogil:
    enum:
        BYTE_RUN  # columns whose products are summed in 16 bits. A row of bytes is a whole number of runs
        LARGEST_BYTE
        TILE_ROWS  # screened at a time
        MAX_BYTE_LANES

    # A row is about `step` times its bytes. `norm` is its squared length, or infinite if that is not under 1e30.
    ctypedef struct Rounding:
        float step, norm, lost

    ctypedef struct ByteRows:
        const uint8_t* bytes
        const Rounding* roundings
        Py_ssize_t width

    # A hit's value is norm - lost * blurs[query] - step * steps[query] * (the product of the bytes).
    ctypedef struct BytePanel:
        float steps[MAX_BYTE_LANES]
        float blurs[MAX_BYTE_LANES]
        float limits[MAX_BYTE_LANES]  # on that value
        int8_t* bytes  # as [column // 4][query][column % 4]
        uint16_t* starts  # as [run][query][column % 4 // 2]

    ctypedef struct ScaledRow:
        const void* values
        bint single
        double factor

    ctypedef struct ByteLoops:
        # Both are of (values * factor - origin) * scale.
        double (*gap_squares)(ScaledRow, const double* origin, const double* scale, Py_ssize_t) noexcept nogil
        void (*narrow_row)(ScaledRow, const double* origin, const double* scale, Py_ssize_t, float*) noexcept nogil
        Rounding (*round_row)(const float* values, Py_ssize_t width, int raised, uint8_t* bytes) noexcept nogil
        # Screens from row[0] until `stop`, or until MAX_BYTE_LANES hits have gathered, and moves row[0] on.
        Py_ssize_t (*screen)(const BytePanel*, ByteRows, Py_ssize_t* row, Py_ssize_t stop, Hit*) noexcept nogil
        int lanes  # the queries of a panel
        bint is_fast


@cython.final
cdef class RoundedRows:
    cdef readonly object points
    cdef Table table  # of those
    cdef Arena arena
    cdef bint is_cosine
    cdef double* factors  # by row: under cosine, one over its length or 0 if it has none; otherwise 1
    cdef double* zeros
    cdef double* scale
    cdef double* centre
    cdef double* rounded_scale  # `scale` times `unit`
    cdef double unit  # from distances to those between the rounded rows, whose lengths are about 1
    cdef ByteRows rounded

    cdef void find_centre(self) noexcept nogil
    cdef double factor_of(self, const void* values) noexcept nogil
    cdef int take_rows(self, const Table* X, Py_ssize_t first, Py_ssize_t stop, float* scratch) except -1 nogil
    cdef bint is_safe(self, const void* values, bint single) noexcept nogil

    cdef inline ScaledRow row(self, Py_ssize_t i) noexcept nogil:
        return ScaledRow(row_of(&self.table, i), self.table.single, self.factors[i])


cdef inline const char* row_of(const Table* table, Py_ssize_t i) noexcept nogil:
    return <const char*>table.values + i * table.row_step * (sizeof(float) if table.single else sizeof(double))


cdef const ByteLoops* byte_loops() noexcept nogil
cdef double USUAL_LOSS
