// printf in a region. It prints these lines, which only a caller can check:
//
//   plain 100%
//   -7 42 ff 1099511627776 x
//   0.50  1.250e+00 word

#include "expect.h"

int main(void) {
    short small = -7;
    float half = 0.5f;
    int finished = 0;
    #pragma acc serial copyout(finished)
    {
        printf("plain 100%%\n");
        printf("%d %u %x %lld %c\n", small, 42u, 255, 1LL << 40, 'x');
        printf("%.2f %10.3e %s\n", half, 1.25, "word");
        finished = 1;
    }
    EXPECT(finished);
    return 0;
}
