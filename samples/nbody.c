// A disc of stars under its own gravity, by leapfrog steps, in units where G = 1.
//
// Usage: nbody [BODIES [STEPS]]

#include <math.h>
#include <stdio.h>
#include <stdlib.h>

#define DT 0.001
// Keeps close encounters finite, and makes a body's pull on itself zero.
#define SOFTENING 0.05

typedef struct {
    double x, y, z;
} Vector;

typedef struct {
    Vector position, velocity;
    double mass;
} Body;

// Returns a + scale * b.
#pragma acc routine seq
static Vector add_scaled(Vector a, double scale, Vector b) {
    return (Vector){a.x + scale * b.x, a.y + scale * b.y, a.z + scale * b.z};
}

#pragma acc routine seq
static double square(Vector a) {
    return a.x * a.x + a.y * a.y + a.z * a.z;
}

#pragma acc routine seq
static double softened_length(Vector a) {
    return sqrt(square(a) + SOFTENING * SOFTENING);
}

static void drift(int n, Body *bodies, double dt) {
    #pragma acc parallel loop present(bodies[0:n])
    for (int i = 0; i < n; i++)
        bodies[i].position = add_scaled(bodies[i].position, dt, bodies[i].velocity);
}

// Reads positions and writes only velocities, so the bodies are independent.
static void kick(int n, Body *bodies, double dt) {
    #pragma acc parallel loop present(bodies[0:n])
    for (int i = 0; i < n; i++) {
        Vector pull = {0.0, 0.0, 0.0};
        #pragma acc loop seq
        for (int j = 0; j < n; j++) {
            Vector apart = add_scaled(bodies[j].position, -1.0, bodies[i].position);
            double r = softened_length(apart);
            pull = add_scaled(pull, bodies[j].mass / (r * r * r), apart);
        }
        bodies[i].velocity = add_scaled(bodies[i].velocity, dt, pull);
    }
}

static double energy(int n, const Body *bodies) {
    double total = 0.0;
    #pragma acc parallel loop present(bodies[0:n]) reduction(+:total)
    for (int i = 0; i < n; i++) {
        double potential = 0.0;
        #pragma acc loop reduction(+:potential)
        for (int j = 0; j < i; j++) {
            Vector apart = add_scaled(bodies[j].position, -1.0, bodies[i].position);
            potential += -bodies[j].mass / softened_length(apart);
        }
        total += bodies[i].mass * (0.5 * square(bodies[i].velocity) + potential);
    }
    return total;
}

int main(int argc, char **argv) {
    int n = argc > 1 ? atoi(argv[1]) : 256;
    int steps = argc > 2 ? atoi(argv[2]) : 10;
    if (n < 2 || steps < 0) {
        fprintf(stderr, "usage: %s [BODIES >= 2 [STEPS]]\n", argv[0]);
        return 2;
    }

    Body *bodies = malloc(n * sizeof *bodies);
    if (!bodies) {
        perror("malloc");
        return 1;
    }
    // Turning by the golden angle fills the disc evenly with no random numbers.
    for (int i = 0; i < n; i++) {
        double radius = sqrt((i + 0.5) / n), angle = i * M_PI * (3.0 - sqrt(5.0));
        double speed = sqrt(radius);
        bodies[i] = (Body){
            .position = {radius * cos(angle), radius * sin(angle), 0.05 * sin(i)},
            .velocity = {-speed * sin(angle), speed * cos(angle), 0.01 * cos(i)},
            .mass = 1.0 / n,
        };
    }

    #pragma acc data copyin(bodies[0:n])
    {
        double before = energy(n, bodies);
        for (int step = 0; step < steps; step++) {
            drift(n, bodies, DT / 2);
            kick(n, bodies, DT);
            drift(n, bodies, DT / 2);
        }
        double after = energy(n, bodies);
        printf("energy %.9f before, %.9f after %d steps\n", before, after, steps);
    }
    free(bodies);
    return 0;
}
