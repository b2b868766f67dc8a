"""Scratch memory that needs no GIL and cannot leak: its owner frees it.

The first touch of a fresh page costs as much as ten passes over it, and an allocator returns large blocks to the system
at once. So some freed ones are kept as spares, for the next batch, fold or fit.
"""

cimport cython
from cpython.pythread cimport PyThread_acquire_lock, PyThread_allocate_lock, PyThread_release_lock, PyThread_type_lock
from libc.stdlib cimport free, malloc, realloc
from libc.string cimport memcpy, memmove, memset

cdef extern from *:
    """
    #ifdef __linux__
    #include <sys/mman.h>
    #define advise_huge_pages(start, size) madvise((void*)((size_t)(start) & ~(size_t)4095), size, MADV_HUGEPAGE)
    #else
    #define advise_huge_pages(start, size)
    #endif
    #ifdef __SANITIZE_ADDRESS__
    #define SPARE_BYTES 0
    #else
    #define SPARE_BYTES (64 << 20)
    #endif
    """
    const Py_ssize_t SPARE_BYTES
    void advise_huge_pages(void* start, size_t size) nogil

cdef enum:
    CACHE_LINE = 64
    HUGE_BLOCK = 4 << 20  # NumPy's threshold: from here, faults on small pages cost as much as a pass
    SMALLEST_SPARE = 32 << 10
    MOST_SPARES = 256

# Oldest first. Nobody waits for the lock, which a forked child may find taken for ever.
cdef void* spares[MOST_SPARES]
cdef Py_ssize_t n_spares, spare_bytes, most_spare_bytes = SPARE_BYTES
cdef PyThread_type_lock spares_lock = PyThread_allocate_lock()
if spares_lock == NULL:
    raise MemoryError()


cdef inline Py_ssize_t size_of(void* block) noexcept nogil:
    """A block starts with that."""
    return (<Py_ssize_t*>block)[0]


cdef inline void* aligned(void* block) noexcept nogil:
    return <void*>((<size_t>block + CACHE_LINE) & ~<size_t>(CACHE_LINE - 1))


cdef void* remove_spare(Py_ssize_t index) noexcept nogil:
    global n_spares, spare_bytes
    cdef void* block = spares[index]
    n_spares, spare_bytes = n_spares - 1, spare_bytes - size_of(block)
    memmove(spares + index, spares + index + 1, (n_spares - index) * sizeof(void*))
    return block


cdef void* new_block(Py_ssize_t size) noexcept nogil:
    """The smallest spare that is not half as large again, or else a fresh block. NULL if there is no memory."""
    cdef Py_ssize_t best = -1, least = size + size // 2, i
    cdef void* block = NULL
    if size >= SMALLEST_SPARE and PyThread_acquire_lock(spares_lock, 0):
        for i in range(n_spares):
            if size <= size_of(spares[i]) <= least:
                best, least = i, size_of(spares[i])
        block = remove_spare(best) if best >= 0 else NULL
        PyThread_release_lock(spares_lock)
    if block == NULL:
        block = malloc(size + CACHE_LINE)
        if block != NULL:
            (<Py_ssize_t*>block)[0] = size
            if size >= HUGE_BLOCK:
                advise_huge_pages(block, size)
    return block


cdef void free_block(void* block) noexcept nogil:
    global n_spares, spare_bytes
    if not (SMALLEST_SPARE <= size_of(block) <= most_spare_bytes // 2 and PyThread_acquire_lock(spares_lock, 0)):
        free(block)
        return
    while n_spares == MOST_SPARES or spare_bytes + size_of(block) > SPARE_BYTES:
        free(remove_spare(0))
    spares[n_spares], n_spares, spare_bytes = block, n_spares + 1, spare_bytes + size_of(block)
    PyThread_release_lock(spares_lock)


cdef void give_up_spares() noexcept nogil:
    """For good, once memory has run out."""
    global most_spare_bytes
    most_spare_bytes = 0
    if PyThread_acquire_lock(spares_lock, 0):
        while n_spares:
            free(remove_spare(n_spares - 1))
        PyThread_release_lock(spares_lock)


@cython.final
cdef class Arena:
    """Blocks aligned to cache lines, freed with the arena. One thread uses it at a time."""

    def __dealloc__(self):
        cdef Py_ssize_t i
        for i in range(self.count):
            free_block(self.blocks[i])
        free(self.blocks)

    cdef void* take(self, Py_ssize_t size) except NULL nogil:
        cdef void* block
        if self.count == self.capacity:
            block = realloc(self.blocks, (2 * self.capacity + 32) * sizeof(void*))
            if block == NULL:
                with gil:
                    raise MemoryError()
            self.blocks = <void**>block
            self.capacity = 2 * self.capacity + 32
        block = new_block(size)
        if block == NULL:
            give_up_spares()
            block = new_block(size)
        if block == NULL:
            with gil:
                raise MemoryError(f"Unable to allocate {size} bytes.")
        self.blocks[self.count] = block
        self.count += 1
        return aligned(block)

    cdef double* doubles(self, Py_ssize_t count) except NULL nogil:
        return <double*>self.take(count * sizeof(double))

    cdef double* zeros(self, Py_ssize_t count) except NULL nogil:
        return <double*>memset(self.doubles(count), 0, count * sizeof(double))

    cdef Py_ssize_t* indices(self, Py_ssize_t count) except NULL nogil:
        return <Py_ssize_t*>self.take(count * sizeof(Py_ssize_t))

    cdef char* flags(self, Py_ssize_t count) except NULL nogil:
        return <char*>memset(self.take(count), 0, count)

    cdef double* replace(self, void* block, Py_ssize_t count) except NULL nogil:
        """`count` doubles in place of `block`, which may be NULL."""
        return <double*>self.resize(block, 0, count * sizeof(double))

    cdef void* resize(self, void* block, Py_ssize_t kept, Py_ssize_t size) except NULL nogil:
        """A block of `size` bytes that starts with the first `kept` of `block`, which may be NULL."""
        if kept == 0:
            self.release(block)
            return self.take(size)
        cdef void* moved = memcpy(self.take(size), block, kept)
        self.release(block)
        return moved

    cdef void release(self, void* block) noexcept nogil:
        cdef Py_ssize_t i
        if block == NULL:
            return
        for i in range(self.count - 1, -1, -1):
            if aligned(self.blocks[i]) == block:
                free_block(self.blocks[i])
                self.count -= 1
                self.blocks[i] = self.blocks[self.count]
                return
