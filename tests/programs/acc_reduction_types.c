// Every reduction operator on every type that has it, at every level.
//
// Each loop runs in a region and on the host. The terms keep all partial results exact,
// so order cannot matter, and are chosen so that a wrong identity changes the answer.

#include <complex.h>

#include "expect.h"

// Each entry is X(operator, variable, initial value, new value in iteration i).
#define ARITHMETIC(X)                                                                              \
    X(+, sum, 3, sum + (i % 97 == 0))                                                              \
    X(*, product, 3, product * (i % 300 == 0 ? 2 : 1))
#define ORDERED(X, T)                                                                              \
    X(max, high, (T)-99, high > (T)(i % 50 - 70) ? high : (T)(i % 50 - 70))                        \
    X(min, low, 99, low < (T)(70 - i % 50) ? low : (T)(70 - i % 50))
#define LOGICAL(X)                                                                                 \
    X(&&, all, 1, all && i != 32)                                                                  \
    X(||, any, 0, any || i == 32)
#define BITWISE(X)                                                                                 \
    X(&, common, ~2, common & ~(4 << i % 3))                                                       \
    X(|, either, 2, either | 4 << i % 3)                                                           \
    X(^, parity, 5, parity ^ (i % 101))

#define INTEGER(X, T) ARITHMETIC(X) ORDERED(X, T) LOGICAL(X) BITWISE(X)
#define REAL(X, T) ARITHMETIC(X) ORDERED(X, T) LOGICAL(X)
#define BOOLEAN(X, T) LOGICAL(X)
#define COMPLEX(X, T)                                                                              \
    X(+, sum, 3, sum + (i % 3 + 2 * I))                                                            \
    X(*, product, 3, product * (i % 300 == 0 ? 1 + I : 1))

#define DECLARE(op, name, initial, next) Type name = initial;
#define CLAUSE(op, name, initial, next) reduction(op:name)
#define UPDATE(op, name, initial, next) name = next;
#define COMPARE(op, name, initial, next)                                                           \
    {                                                                                              \
        Type actual = name;                                                                        \
        name = initial;                                                                            \
        for (int i = 0; i < n; i++)                                                                \
            name = next;                                                                           \
        if (actual != name)                                                                        \
            FAIL_AT(__LINE__, "%s is wrong at level %s with n = %d\n", #op, level, n);             \
    }
#define EXPANDED_PRAGMA(...) PRAGMA(__VA_ARGS__)

#define AT_LEVEL(OPERATORS, ...)                                                                   \
    {                                                                                              \
        const char *level = #__VA_ARGS__;                                                          \
        OPERATORS(DECLARE, Type)                                                                   \
        EXPANDED_PRAGMA(acc parallel loop __VA_ARGS__ OPERATORS(CLAUSE, Type))                     \
        for (int i = 0; i < n; i++) {                                                              \
            OPERATORS(UPDATE, Type)                                                                \
        }                                                                                          \
        OPERATORS(COMPARE, Type)                                                                   \
    }

#define TEST(T, OPERATORS)                                                                         \
    {                                                                                              \
        typedef T Type;                                                                            \
        AT_LEVEL(OPERATORS, gang num_gangs(5))                                                     \
        AT_LEVEL(OPERATORS, worker num_gangs(1) num_workers(3))                                    \
        AT_LEVEL(OPERATORS, vector num_gangs(1) vector_length(64))                                 \
        AT_LEVEL(OPERATORS, gang worker vector num_gangs(3) num_workers(2) vector_length(32))      \
    }

static void every_type(int n) {
    TEST(_Bool, BOOLEAN)
    TEST(signed char, INTEGER)
    TEST(unsigned char, INTEGER)
    TEST(short, INTEGER)
    TEST(int, INTEGER)
    TEST(unsigned, INTEGER)
    TEST(long, INTEGER)
    TEST(unsigned long long, INTEGER)
    TEST(float, REAL)
    TEST(double, REAL)
    TEST(long double, REAL)
    TEST(float complex, COMPLEX)
    TEST(double complex, COMPLEX)
}

int main(void) {
    FOR_EACH_SIZE(every_type);
    return 0;
}
