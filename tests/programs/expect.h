// Assertions for the self-checking programs in this folder. Each program exits with 0
// on success, and also passes when its directives are ignored.

#ifndef EXPECT_H
#define EXPECT_H

#include <stdio.h>
#include <stdlib.h>

// GCC claims OpenACC 2.6 and rejects or miscompiles some forms that 3.3 allows. Those
// go under `#if BEYOND_GCC`, so that GCC can still vet the rest of the file.
#if defined _OPENACC && _OPENACC > 201711
#define BEYOND_GCC 1
#else
#define BEYOND_GCC 0
#endif

// A parameter that only clauses name looks unused when directives are ignored.
#ifndef _OPENACC
#pragma GCC diagnostic ignored "-Wunused-parameter"
#endif

#define PRAGMA(...) _Pragma(#__VA_ARGS__)
#define COUNT(array) ((int)(sizeof(array) / sizeof *(array)))

#define FAIL_AT(line, ...)                                                                         \
    (fprintf(stderr, "%s:%d: ", __FILE__, line), fprintf(stderr, __VA_ARGS__), exit(1))

#define EXPECT(condition) ((condition) ? (void)0 : FAIL_AT(__LINE__, "%s is false\n", #condition))

// Exact, for integers and reals alike: a long double holds either.
#define EXPECT_EQ(actual, expected)                                                                \
    do {                                                                                           \
        long double actual_ = (actual), expected_ = (expected);                                    \
        if (actual_ != expected_)                                                                  \
            FAIL_AT(__LINE__, "%s is %.20Lg, not %.20Lg\n", #actual, actual_, expected_);          \
    } while (0)

// A region cannot exit, so CHECK keeps the line of its first failure in an `int failed`
// that the region copies, and EXPECT_CHECKS reports it. Use it where one thread runs.
#define CHECK(condition)                                                                           \
    do {                                                                                           \
        if (!(condition) && !failed)                                                               \
            failed = __LINE__;                                                                     \
    } while (0)

#define EXPECT_CHECKS() (failed ? FAIL_AT(failed, "check failed in a region\n") : (void)0)

// Within `tolerance` either way; false for NaN.
#define NEAR(a, b, tolerance) ((a) - (b) <= (tolerance) && (b) - (a) <= (tolerance))

// No trips, one, either side of a warp, and more than a block.
#define FOR_EACH_SIZE(test) (test(0), test(1), test(31), test(33), test(MAX_SIZE))
#define MAX_SIZE 1000

#endif
