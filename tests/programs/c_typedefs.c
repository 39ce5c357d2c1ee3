// Text that parses one way or another depending on whether a name is a type.

#include "expect.h"

typedef float real;
typedef int T;
typedef T Row[4], *Cursor;

#pragma acc routine seq
static int twice(int value) {
    return 2 * value;
}

#pragma acc routine seq
static int shadowed_by_parameter(int T) {
    return (T)-1;
}

static void casts_and_operators(int i, int n, int j) {
    int failed = 0;
    double x = 0.1;
    #pragma acc serial copy(failed)
    {
        CHECK((real)(x) == 0.1f);
        CHECK((real)(i) / (n) == 0.4f);
        CHECK((T)(x + 2.5) * 2 == 4);
        CHECK((twice)(i) == 4);
        CHECK((T)-1 == -1 && (i)-1 == 1);
        CHECK(n * (T)-1.5 * j == -35 && n * (i)-1 * j == 3);
        CHECK((i) + (n)*(j) == 37 && (i) - (n)*(j) == -33);
        CHECK(j * (i) + (n) == 19 && j / (i) * (n) == 15);
        CHECK((T) + (x) + (n) == 5);

        int *p = &j;
        CHECK((real)*p / 2 == 3.5f && (i)*(*p) == 14);
        CHECK(*(Cursor)&n == 5 && ((j)&n) == 5);
        CHECK(sizeof(Row) == 16 && sizeof(x) == 8 && sizeof(T) * i == 8 && sizeof(i) - 1 == 3);
    }
    EXPECT_CHECKS();
}

static void declarations(void) {
    int failed = 0;
    Row grid[2] = {{1, 2, 3, 4}, {5, 6, 7, 8}};
    #pragma acc serial copyin(grid) copy(failed)
    {
        T (*p)[4];
        T * q;
        T (r);
        T (*s) = grid[0];
        p = grid;
        q = p[1];
        r = q[2];
        CHECK(r == 7 && s[1] == 2);

        typedef double T;
        T half = 0.5;
        CHECK(half * 2 == 1 && sizeof(Row) == 16);
    }
    EXPECT_CHECKS();
}

static void shadowing(int real) {
    int failed = 0;
    #pragma acc serial copy(failed)
    {
        CHECK((real)-1 == 2 && (real)*(real) == 9);
        {
            T T = 10;
            CHECK((T)-1 == 9 && (T) + (T)*(real) == 40);
        }
        for (int T = 4; T < 5; T++)
            CHECK((T)-1 == 3);
        {
            enum { T = 6 };
            CHECK((T)-1 == 5);
        }
        struct { T T; } member = {8};
        CHECK((T)-1 == -1 && member.T == 8);
        CHECK(shadowed_by_parameter(5) == 4);
    }
    EXPECT_CHECKS();
}

int main(void) {
    casts_and_operators(2, 5, 7);
    declarations();
    shadowing(3);
    return 0;
}
