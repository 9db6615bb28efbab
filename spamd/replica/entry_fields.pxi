# What the kernels know of an entry. entries.py describes its fields.

cdef enum:
    LESSONS = 14
    NEGATIVE = 20
    CONTRADICTS = 21
    USER = 22
    LABEL = 40
    SLOT = 41
    MOST_LESSONS = 63
    MOST_USERS = 1 << 18


cdef struct Sum:
    # One user's part of one slot. Each pair is by the value of CONTRADICTS.
    int64_t user
    int64_t lessons[2]
    int64_t weight[2]


cdef inline void add(int64_t entry, const int64_t *limits, Sum *total) noexcept nogil:
    cdef int contradicts = entry >> CONTRADICTS & 1
    cdef int64_t sign = (1 - (entry >> (NEGATIVE - 1) & 2)) * (entry >> SLOT < limits[contradicts])
    total.lessons[contradicts] += sign * (entry >> LESSONS & MOST_LESSONS)
    total.weight[contradicts] += sign * (entry & ((1 << LESSONS) - 1))
