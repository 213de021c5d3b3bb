/* The first write to a page of anonymous memory, with its share of mapping and unmapping. */
#include <errno.h>
#include <sys/mman.h>
#include <unistd.h>

#include "probe.h"

int run_fault(const Fixture *fixture, unsigned count) {
    const size_t page_bytes = (size_t)sysconf(_SC_PAGESIZE), bytes = count * page_bytes;
    char *pages = mmap(NULL, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

    (void)fixture;
    if (pages == MAP_FAILED)
        return -errno;
    madvise(pages, bytes, MADV_NOHUGEPAGE);
    for (size_t offset = 0; offset < bytes; offset += page_bytes)
        ((volatile char *)pages)[offset] = 1;
    munmap(pages, bytes);
    return 0;
}
