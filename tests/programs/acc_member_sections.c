// A section of an array member, reached through a pointer to a struct that is not mapped itself.
#include <stdlib.h>

#include "expect.h"

enum { N = 8 };

struct fixed {
    int n;
    double values[N];
};

struct flexible {
    int n;
    double values[];
};

int main(void) {
    struct fixed *p = calloc(1, sizeof *p);
    struct flexible *q = calloc(1, sizeof *q + N * sizeof(double));
    #pragma acc parallel loop copy(p->values[0:N], q->values[0:N])
    for (int i = 0; i < N; i++) {
        p->values[i] = i;
        q->values[i] = 2 * i;
    }
    EXPECT(p->values[N - 1] == 7 && q->values[N - 1] == 14);
    free(p);
    free(q);
    return 0;
}
