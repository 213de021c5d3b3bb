#include "base/memory.h"

#include <stdio.h>

void *allocated(void *pointer) {
    if (!pointer) {
        fputs("mitaudit: out of memory\n", stderr);
        abort();
    }
    return pointer;
}

void *list_grow(void *items, size_t count, size_t item_size) {
    /* Doubling at each power of two needs no capacity field. */
    if ((count & (count - 1)) == 0)
        items = allocated(reallocarray(items, count > 0 ? 2 * count : 1, item_size));
    memset((char *)items + count * item_size, 0, item_size);
    return items;
}

void list_remove(void *items, size_t *count, size_t item_size, size_t index) {
    char *gap = (char *)items + index * item_size;

    (*count)--;
    memmove(gap, gap + item_size, (*count - index) * item_size);
}

void list_sort(void *items, size_t count, size_t item_size, int (*compare)(const void *, const void *)) {
    if (count > 1)
        qsort(items, count, item_size, compare);
}
