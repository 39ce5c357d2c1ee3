// Precedence, sequence points, and operands that must run once or not at all.

#include "expect.h"

#pragma GCC diagnostic ignored "-Wparentheses"

static void operators(int two, int three) {
    int failed = 0;
    #pragma acc serial copy(failed)
    {
        CHECK(two + three * 4 == 14 && 20 - three - two == 15 && 24 / three / two == 4);
        CHECK(two << 1 + 1 == 8);
        CHECK((two | three & 1 ^ 4) == 7);
        CHECK((two & three == 3) == 0);
        CHECK(two - -three == 5 && - -two == 2 && !!three == 1);
        CHECK((two > three ? 1 : two < three ? 2 : 3) == 2);

        int a, b;
        a = b = three;
        a += b *= 2;
        CHECK(a == 9 && b == 6);
        a -= 1, a /= two, a %= three, a <<= 4, a >>= 1, a |= 3, a &= 14, a ^= 6;
        CHECK(a == 12);
        CHECK(a++ == 12 && ++a == 14 && a-- == 14 && --a == 12);

        double x = 0.5;
        CHECK(x++ == 0.5 && --x == 0.5);
    }
    EXPECT_CHECKS();
}

static void side_effects(int yes, int no) {
    int failed = 0;
    #pragma acc serial copy(failed)
    {
        int runs = 0;
        CHECK(!(no && ++runs) && (yes || ++runs) && runs == 0);
        CHECK((yes && ++runs) && (no || ++runs) && runs == 2);
        CHECK((yes ? runs++ : runs--) == 2 && runs == 3);
        CHECK((runs++, runs++, runs) == 5);
        CHECK(sizeof(runs++) == sizeof(int) && runs == 5);

        int cells[4] = {1, 2, 3, 0}, at = 0;
        cells[at++] += 10;
        cells[at++]++;
        CHECK(at == 2 && cells[0] == 11 && cells[1] == 3 && cells[2] == 3);

        int value, sum = 0;
        at = 0;
        while ((value = cells[at++]) != 0)
            sum += value;
        CHECK(sum == 17 && at == 4);

        // `continue` must run the condition's side effects again.
        for (sum = 0; at-- > 0 && ++runs; sum += 100) {
            if (at % 2)
                continue;
            sum += at;
        }
        CHECK(sum == 402 && runs == 9 && at == -1);

        *(no ? &sum : &runs) = 0;
        yes ? (void)runs++ : (void)0;
        CHECK(runs == 1);
    }
    EXPECT_CHECKS();
}

// Evaluating the unchosen operand would read outside the array.
static void guarded_reads(void) {
    int in[33], out[33];
    for (int i = 0; i < 33; i++)
        in[i] = i + 1;
    #pragma acc parallel loop copyin(in) copyout(out)
    for (int i = 0; i < 33; i++)
        out[i] = (i > 0 ? in[i - 1] : 0) + (i < 32 && in[i + 1] > 0);
    for (int i = 0; i < 33; i++)
        EXPECT_EQ(out[i], i + (i < 32));
}

int main(void) {
    operators(2, 3);
    side_effects(1, 0);
    guarded_reads();
    return 0;
}
