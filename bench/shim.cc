#include "bench/shim.h"

#include <benchmark/benchmark.h>

#include "bench/allocations.h"

static bool measure(benchmark::State &timer, const micro_benchmark &subject, void *state) {
  kiln_error err;
  // The first iteration pays for what happens once, such as an executable's temporaries.
  kiln_status status = subject.iteration(state, &err);
  uint64_t allocations = 0;
  while (status == KILN_OK && timer.KeepRunningBatch(timer.max_iterations)) {
    uint64_t before = allocation_count();
    for (auto left = timer.max_iterations; left > 0 && status == KILN_OK; left--)
      status = subject.iteration(state, &err);
    allocations += allocation_count() - before;
  }
  if (status != KILN_OK) timer.SkipWithError(err.message);
  timer.counters["allocations"] = {double(allocations), benchmark::Counter::kAvgIterations};
  return status == KILN_OK;
}

// NOLINTBEGIN(clang-analyzer-cplusplus.NewDeleteLeaks): the registry owns what is registered.
int run_benchmarks(const micro_benchmark *benchmarks, size_t count, void *state, int argc,
                   char **argv) {
  benchmark::Initialize(&argc, argv);
  if (benchmark::ReportUnrecognizedArguments(argc, argv)) return 2;
  bool passed = true;
  for (size_t i = 0; i < count; i++) {
    auto body = [&, i](benchmark::State &timer) { passed &= measure(timer, benchmarks[i], state); };
    benchmark::RegisterBenchmark(benchmarks[i].name, body)->UseRealTime();
  }
  benchmark::RunSpecifiedBenchmarks();
  benchmark::Shutdown();
  return passed ? 0 : 1;
}
// NOLINTEND(clang-analyzer-cplusplus.NewDeleteLeaks)
