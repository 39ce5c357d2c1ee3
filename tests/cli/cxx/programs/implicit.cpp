// What C++ does without its being written: conversions, bindings, and the making of objects' parts.
#include <algorithm>
#include <cmath>
#include <cstdio>

enum Direction { x_axis, y_axis, z_axis };
long enumeration_is_promoted_to_int(int i) {
    Direction direction = Direction(i % 3);
    return direction - 1 < 0 ? -1 : (direction - 2) * 1.0;
}

long maximum_is_a_reference(int i) {
    int a[2] = {i, 2};
    const int &larger = std::max(a[0], a[1]);
    a[0] += 10;
    a[1] += 20;
    return larger;
}

struct Constants {
    static constexpr double half = 0.5;
    const double &get() const { return half; }
    static int three() { return 3; }
};
Constants counted(int &count) { return ++count, Constants(); }
long constants_have_addresses(int i) {
    const int n = 5, *first = &n, &same = n;
    int count = i, three = counted(count).three();
    return (first == &same) + Constants().get() * 20 * i + 100 * count + three;
}

int read_after_write(const int &read, int &written) { return written = 100, read; }
long casts_copy_convert_and_reinterpret(int i) {
    using Bits = unsigned &;
    float real = i + 1.5f;
    int copied = i;
    return reinterpret_cast<Bits>(real) + long(static_cast<const double &>(i) * 2) +
           read_after_write(static_cast<int>(copied), copied);
}

struct Base {
    double wide;
    int narrow;
    Base(int a, int b) : wide(a), narrow(a + b) {}
};
struct Derived : Base {
    using Base::Base;
    int in_padding = 7;
};
long a_base_is_made_and_assigned_alone(int i) {
    Derived first(i, 10), second(3, i);
    second.in_padding = 9;
    static_cast<Base &>(first) = second;
    return first.narrow * 10 + first.in_padding;
}

struct Scaled {
    int value;
    Scaled(int value = 4) : value(value) {}
};
struct One { int one = 1; };
struct Two { int two = 2; };
template <class... Bases> struct All : Bases... {};
struct Pair {
    union {
        struct { float x, y; };
        float both[2];
    };
    int sum, zeros[3];
    Pair(float a, float b) : x(a), y(b), sum(x + y), zeros() {}
    Pair operator++(int) {
        Pair old = *this;
        return sum++, old;
    }
};
long parts_are_made_in_order(int i) {
    Pair pair(i, 2);
    All<One, Two> all;
    Scaled elements[2];
    int old = pair++.sum;
    return old + 10 * pair.sum + pair.zeros[2] * elements[0].value + elements[1].value + 100 * all.one + 1000 * all.two;
}

template <class... Terms> int sum_by_lambda(Terms... terms) {
    return [=] { return (0 - ... - terms); }();
}
template <long (*function)(int)> long called(int i) { return function(i); }
long bindings_and_packs(int i) {
    struct Cell { int a, b; } cells[2] = {{1, 2}, {3, i}};
    long sum = sum_by_lambda(i, 10, 200) + called<maximum_is_a_reference>(i);
    for (auto &[a, b] : cells) sum += a++ * b;
    for (auto [a, b] : cells) sum += a;
    auto [low, high] = std::minmax(cells[0].b, cells[1].b);
    return sum + 1000 * low + 10000 * high;
}

struct Stack {
    int items[4] = {1, 2, 5, 7}, size = 4;
    int pop() { return items[--size]; }
    int &top() { return items[size - 1]; }
    Stack &operator-=(int value) { return top() -= value, *this; }
    Stack &shrunk() { return size--, *this; }
};
long the_right_side_is_evaluated_first(int i) {
    Stack added, assigned, overloaded;
    added.top() += added.pop();
    int stored = (assigned.top() = assigned.pop() + i), k = 0, a[2] = {8, 9};
    overloaded.shrunk() -= overloaded.top();
    a[k++] = k;
    Scaled objects[3] = {Scaled(1), Scaled(2), Scaled(3)};
    objects[k++] = objects[k - 1];
    return added.top() + 100 * (assigned.top() + stored) + 10000L * (a[0] + objects[1].value) + 100000L * overloaded.top();
}

// The order of arguments in parentheses is that of the host's compiler.
struct Counter {
    int count;
    int operator()() { return ++count; }
};
int digits(int high, int low) { return 10 * high + low; }
int operator-(Scaled high, Scaled low) { return digits(high.value, low.value); }
int operator<<(Scaled high, Scaled low) { return digits(high.value, low.value); }
long arguments_are_evaluated_in_order(int i) {
    Counter next{i};
    Pair called(next(), next()), listed{float(next()), float(next())};
    long all = digits(called.x, listed.x);
    all = 100 * all + digits(next(), next.count);
    all = 100 * all + (Scaled(next()) - Scaled(next()));
    all = 100 * all + (Scaled(next()) << Scaled(next()));
    all = 100 * all + long(fdim(next(), next())) + std::pair<int, int>(next(), next()).first;
    next.count = i;
    int a[3] = {1, 2, 3}, *cursor = a;
    auto advance = [&] { return cursor++, 1; };
    return 100 * all + (next.count << next()) + cursor[advance()];
}

int write_one_and_read_the_other(int &written, const int &read) {
    int result;
#pragma acc serial copy(written) copyin(read) copyout(result)
    written = 5, result = read;
    return result;
}

namespace totals { long results[4][9]; }
template <class A, class B> int gangs() { return sizeof(A) - sizeof(B); }

int main() {
    Scaled own(2);
#pragma acc parallel loop copyout(totals::results) firstprivate(own) num_gangs(gangs<int, short>())
    for (int i = 0; i < 4; i++) {
        long *result = totals::results[i];
        *result++ = enumeration_is_promoted_to_int(i);
        *result++ = maximum_is_a_reference(i);
        *result++ = constants_have_addresses(i);
        *result++ = casts_copy_convert_and_reinterpret(i);
        *result++ = a_base_is_made_and_assigned_alone(i);
        *result++ = parts_are_made_in_order(i);
        *result++ = bindings_and_packs(i) * own.value;
        *result++ = the_right_side_is_evaluated_first(i);
        *result++ = arguments_are_evaluated_in_order(i);
    }
    int shared = 1;
#pragma acc data copy(shared)
    std::printf("%d\n", write_one_and_read_the_other(shared, shared));
    for (auto &row : totals::results)
        for (long result : row) std::printf("%ld\n", result);
}
