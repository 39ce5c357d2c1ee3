// `host_data` on pointers, arrays, scalars and members, and a deep copy made by hand.

#include "expect.h"

enum { N = 8 };
struct vector { int length; double *values, own[N]; };

static void fill(double *on_device, int n, double first) {
    #pragma acc parallel loop deviceptr(on_device)
    for (int i = 0; i < n; i++) on_device[i] = first + i;
}

static void deep_copy(void) {
    double values[N] = {0};
    struct vector whole = {N, values, {0}}, *v = &whole;
    #pragma acc enter data copyin(v[0:1], values)
    #pragma acc enter data attach(v->values)
    #pragma acc parallel loop present(v[0:1])
    for (int i = 0; i < v->length; i++) v->values[i] = i;
    #pragma acc exit data detach(v->values)
    #pragma acc exit data copyout(values, v[0:1]) finalize
    EXPECT(values[3] == 3 && v->values == values);
}

int main(void) {
    double array[N], block[N], *pointer = block;
    #pragma acc data copyout(array, pointer[0:N])
    #pragma acc host_data use_device(array, pointer)
    {
        fill(array, N, 10);
        fill(pointer, N, 20);
    }
    EXPECT(array[3] == 13 && block[3] == 23);
    deep_copy();

#if BEYOND_GCC
    double scalar;
    struct vector whole = {N, block, {0}}, *v = &whole;
    #pragma acc data copy(whole, v->values[0:N]) copyout(scalar, array)
    #pragma acc host_data use_device(scalar, v->values, whole.own, array)
    {
        fill(&scalar, 1, 30);
        fill(v->values + 1, v->length - 1, 40);
        fill(&whole.own[0], COUNT(whole.own), 50);
        fill((double *)&array, COUNT(array), 60);
    }
    EXPECT(scalar == 30 && block[3] == 42 && whole.own[7] == 57 && array[7] == 67);
#endif
}
