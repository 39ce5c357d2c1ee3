// Structs, unions, bit-fields and enums have the host's layout and value semantics.

#include <stddef.h>
#include <stdint.h>

#include "expect.h"

enum phase { SOLID = -1, LIQUID, GAS = 5, PLASMA };

struct particle {
    char tag;
    struct point {
        double x, y;
    } at;
    short history[3];
    enum phase phase;
    union {
        float charge;
        uint32_t charge_bits;
    };
    struct {
        int id;
    };
};

typedef struct {
    unsigned kind : 3;
    int spin : 4;
    _Bool alive : 1;
    unsigned : 0;
    unsigned long long serial : 40;
} Flags;

static void members(void) {
    struct particle in[31], out[31];
    for (int i = 0; i < 31; i++)
        in[i] = (struct particle){'a', {i, -i}, {1, 2, 3}, LIQUID, {1.0f}, {i}};
    #pragma acc parallel loop copyin(in) copyout(out)
    for (int i = 0; i < 31; i++) {
        struct particle copy = in[i], *p = &copy;
        p->tag++;
        (*p).at.x += in[30 - i].at.y;
        p->history[i % 3] = 9;
        copy.phase = i % 2 ? SOLID : GAS + 1;
        copy.charge_bits |= 0x80000000u;
        copy.id *= 2;
        out[i] = copy;
    }
    for (int i = 0; i < 31; i++) {
        EXPECT(out[i].tag == 'b' && out[i].at.x == 2 * i - 30 && out[i].at.y == -i);
        EXPECT(out[i].history[i % 3] == 9 && out[i].history[(i + 1) % 3] == (i + 1) % 3 + 1);
        EXPECT_EQ(out[i].phase, i % 2 ? SOLID : PLASMA);
        EXPECT(out[i].charge == -1.0f && out[i].id == 2 * i);
    }
}

static void bit_fields(void) {
    Flags flags[31];
    for (int i = 0; i < 31; i++)
        flags[i] = (Flags){.kind = i % 8, .spin = -3, .serial = 1ull << 39};
    #pragma acc parallel loop copy(flags)
    for (int i = 0; i < 31; i++) {
        // A narrow unsigned field is promoted to a signed int.
        flags[i].alive = (flags[i].kind - 4 < 0) + (i % 8 == 0);
        flags[i].kind += 3;
        flags[i].spin--;
        flags[i].serial |= i;
    }
    for (int i = 0; i < 31; i++) {
        EXPECT_EQ(flags[i].alive, i % 8 < 4);
        EXPECT_EQ(flags[i].kind, (i + 3) % 8);
        EXPECT_EQ(flags[i].spin, -4);
        EXPECT_EQ(flags[i].serial, (1ull << 39) + i);
    }
}

static void types_declared_inside(void) {
    int failed = 0;
    size_t size = sizeof(struct particle), offset = offsetof(struct particle, phase);
    #pragma acc serial copy(failed)
    {
        CHECK(sizeof(struct particle) == size && offsetof(struct particle, phase) == offset);

        enum { FIRST = 2, SECOND = FIRST * 3, THIRD } step = SECOND;
        step++;
        CHECK(step == THIRD && THIRD == 7);

        union {
            double real;
            uint64_t bits;
        } pun = {1.0};
        CHECK(pun.bits == 0x3FF0000000000000);

        struct point {
            int value;
            struct point *next;
        } tail = {2, NULL}, head = {1, &tail};
        CHECK(head.next->value == 2 && !head.next->next);
        CHECK((size ? head : tail).value == 1);
    }
    EXPECT_CHECKS();
}

int main(void) {
    members();
    bit_fields();
    types_declared_inside();
    return 0;
}
