/* Copies of odd sizes and places, large enough for the shim's helpers, which end during the pause. */

#include <assert.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

int main(void) {
    const long size = (27 << 20) + 77;
    unsigned char *a = malloc(size);
    for (long skip = 3; skip < 100; skip += 64) {
        for (long i = 0; i < size; i++) a[i] = (i + skip) % 251;
        #pragma acc data copyin(a[0:size])
        {
            memset(a, 255, size);
            if (skip > 3) usleep(1100000);
            #pragma acc update self(a[skip:size - 2 * skip])
        }
        for (long i = 0; i < size; i++) assert(a[i] == (i < skip || i >= size - skip ? 255 : (i + skip) % 251));
    }
    free(a);
}
