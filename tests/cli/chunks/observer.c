/* Prints who has run the CPU's side of the regions since the last call. The program's own process has pages of the image
 * only if it has run one itself. */

#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

void print_runner(int number) {
    FILE *maps = fopen("/proc/self/smaps", "r");
    char line[512];
    /* The host watch touches the page of any address that a call to a library has among its arguments, or on the stack. */
    static unsigned long start, end;
    unsigned long resident = 0;
    end = 0;
    while (fgets(line, sizeof line, maps))
        if (strstr(line, "accscope-image")) sscanf(line, "%lx-%lx", &start, &end);
        else if (end && sscanf(line, "Rss: %lu", &resident) == 1) break;
    fclose(maps);
    madvise((void *)(start - getpagesize()), end - start + getpagesize(), MADV_DONTNEED);
    fprintf(stderr, "%d %s\n", number, resident ? "program" : "workers");
}
