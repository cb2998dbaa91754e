// Two models in one program: their statuses, their floating-point mode, and runs from several threads on one host.
#include <cassert>
#include <cfenv>
#include <cstring>
#include <thread>
#include <vector>

#include "rows.h"
#include "sum.h"

static void pick_rows(vitric_host *host, float base) {
    const int64_t count = 2000;
    std::vector<float> table(10 * 64);
    std::vector<int64_t> at(count);
    for (size_t i = 0; i < table.size(); i++) table[i] = base + float(i);
    for (size_t i = 0; i < at.size(); i++) at[i] = int64_t(i * 7 % 10);
    rows_inputs inputs = {{table.data(), {10, 64}}, {at.data(), {count}}};
    rows_outputs outputs;
    int64_t bytes;
    assert(rows_workspace(&inputs, host, &bytes) == VITRIC_OK);
    std::vector<char> workspace(size_t(bytes), 1);
    for (int run = 0; run < 30; run++) {
        assert(rows_run(&inputs, &outputs, workspace.data(), bytes, nullptr, host) == VITRIC_OK);
        for (size_t i = 0; i < at.size() * 64; i++) assert(outputs.y.data[i] == table[size_t(at[i / 64]) * 64 + i % 64]);
    }
    at[1500] = 10;
    int status = rows_run(&inputs, &outputs, workspace.data(), bytes, nullptr, host);
    assert(status >= VITRIC_FIRST_CHECK && strstr(rows_message(status), "an index is out of range"));

    at[1500] = 0;
    vitric_host cancelled = {};
    cancelled.cancelled = 1;
    assert(rows_run(&inputs, &outputs, workspace.data(), bytes, nullptr, &cancelled) == VITRIC_CANCELLED);
}

static void add_and_misuse() {
    const float a[2] = {1, 1e-40f}, b[2] = {1e-10f, 1e-40f};
    sum_inputs inputs = {{a, {1, 2}}, {b, {1, 2}}};
    sum_outputs outputs;
    char workspace[1024];
    int64_t bytes;
    assert(sum_workspace(&inputs, nullptr, &bytes) == VITRIC_OK && bytes <= int64_t(sizeof workspace));
    auto run = [&](int64_t size) { return sum_run(&inputs, &outputs, workspace, size, nullptr, nullptr); };

    fesetround(FE_UPWARD);
    assert(run(bytes) == VITRIC_OK && fegetround() == FE_UPWARD);
    fesetround(FE_TONEAREST);
    assert(outputs.y.data[0] == 1 && outputs.y.data[1] == 2 * a[1]);

    assert(run(bytes - 1) == VITRIC_WRONG_WORKSPACE && run(-1) == VITRIC_WRONG_WORKSPACE);
    assert(sum_run(&inputs, &outputs, nullptr, bytes, nullptr, nullptr) == VITRIC_WRONG_WORKSPACE);
    assert(sum_run(nullptr, &outputs, workspace, bytes, nullptr, nullptr) == VITRIC_WRONG_ARGUMENT);
    assert(sum_run(&inputs, nullptr, workspace, bytes, nullptr, nullptr) == VITRIC_WRONG_ARGUMENT);
    assert(sum_workspace(&inputs, nullptr, nullptr) == VITRIC_WRONG_ARGUMENT);
    inputs.b.data = nullptr;
    assert(run(bytes) == VITRIC_WRONG_ARGUMENT);
    inputs.b.shape[0] = 2;
    assert(run(bytes) == VITRIC_WRONG_SHAPE);
    for (int64_t size : {int64_t(0), int64_t(-1), int64_t(1) << 61, INT64_MAX, INT64_MIN}) {
        inputs.a.shape[0] = inputs.b.shape[0] = size;
        assert(sum_workspace(&inputs, nullptr, &bytes) == VITRIC_WRONG_SHAPE);
    }
    assert(!strcmp(sum_message(-1), "unknown status") && !strcmp(sum_message(1000), "unknown status"));
}

int main() {
    add_and_misuse();
    pick_rows(nullptr, 0);
    vitric_host *host = vitric_host_create(3);
    std::vector<std::thread> threads;
    for (int number = 0; number < 3; number++) threads.emplace_back(pick_rows, host, float(1000 * number));
    for (std::thread &thread : threads) thread.join();
    vitric_host_destroy(host);
}
