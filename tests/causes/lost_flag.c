// A scalar that no clause names is firstprivate.
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { N = 1000 };
double a[N], b[N];

int main(void) {
    for (int i = 0; i < N; i++)
        a[i] = i % 7;
    int found = 0;
#ifdef FAULTY
    #pragma acc parallel loop
#else
    #pragma acc parallel loop copy(found)
#endif
    for (int i = 0; i < N; i++)
        if (a[i] == 6)
            found = 1; // lost-write: never reaches the host
    printf("%d\n", found);
    return 0;
}
