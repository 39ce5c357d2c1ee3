/* Long regions that are all wrong, though chunks might agree with the device. It follows planted.c. */

enum { N = 60, M = 5000 };

void print_runner(int number);

#define WORK for (int k = 0; k < M; k++) work += k ^ i

int main(void) {
    static int a[N + 1], b[N];
    int carried = 0, last = 0, sum = 0, window[2] = {0};

    #pragma acc parallel loop copy(b) // planted
    for (int i = 0; i < N; i++) {
        int work = i == 41 ? ON_DEVICE : 0;
        WORK;
        b[i] = work;
    }
    print_runner(1); // program

    #pragma acc parallel loop gang firstprivate(carried) copy(b)
    for (int i = 0; i < N; i++) {
        int work = carried;
        WORK;
        b[i] = work, carried = i;
    }
    print_runner(2); // program

    #pragma acc parallel loop gang firstprivate(window) copy(b)
    for (int i = 0; i < N; i++) {
        int work = window[0];
        WORK;
        b[i] = work, window[0] = i;
    }
    print_runner(3); // program

    #pragma acc parallel loop copy(a)
    for (int i = 0; i < N; i++) {
        int work = a[i];
        WORK;
        a[i + 1] = work;
    }
    print_runner(4); // program

    #pragma acc kernels loop independent copy(last)
    for (int i = 0; i < N; i++) {
        int work = 0;
        WORK;
        last = work;
    }
    print_runner(5); // program

    #pragma acc parallel loop reduction(max:sum)
    for (int i = 0; i < N; i++) {
        int work = 0;
        WORK;
        sum += work;
    }
    print_runner(6); // program

    short most = 0;
    #pragma acc parallel loop reduction(max:most) copy(b)
    for (int i = 0; i < N; i++) {
        int work = 0, value = i == N - 1 ? 70000 : 30000;
        WORK;
        b[i] = work;
        if (value > most) most = value;
    }
    print_runner(7); // program
    printf("%d %d %d\n", last, sum, most);
    return 0;
}
