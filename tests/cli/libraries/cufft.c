/* A cosine has one frequency, by cuFFT in a queue's stream. */

#include <cufft.h>
#include <math.h>
#include <openacc.h>
#include <stdio.h>

enum { N = 1024, BINS = N / 2 + 1 };
static double wave[N], spectrum[2 * BINS], power[BINS];

int main(void) {
    int failures = 0, length[] = {N};
    cufftHandle plan;
    failures += cufftPlanMany(&plan, 1, length, NULL, 1, N, NULL, 1, BINS, CUFFT_D2Z, 1);
    failures += cufftSetStream(plan, acc_get_cuda_stream(2));
    for (int i = 0; i < N; i++) wave[i] = cos(2 * M_PI * 5 * i / N);
    #pragma acc data copyin(wave) create(spectrum) copyout(power)
    {
#ifdef STALE_DEVICE
        wave[500] = 0;
#endif
        #pragma acc host_data use_device(wave, spectrum)
        failures += cufftExecD2Z(plan, wave, (cufftDoubleComplex *)spectrum);
        #pragma acc parallel loop async(2)
        for (int i = 0; i < BINS; i++) power[i] = hypot(spectrum[2 * i], spectrum[2 * i + 1]);
#ifndef STALE_HOST
        #pragma acc update self(spectrum) async(2)
#endif
        #pragma acc wait
        printf("%g\n", spectrum[10]);
    }
    for (int i = 0; i < BINS; i++) failures += !(fabs(power[i] - (i == 5) * N / 2) < 1e-9);
    return failures + cufftDestroy(plan) != 0;
}
