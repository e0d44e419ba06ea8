#ifndef TENON_SUPPORT_STOPWATCH_H
#define TENON_SUPPORT_STOPWATCH_H

#include <chrono>
#include <cstdio>
#include <cstdlib>

namespace tenon {

/// Where TENON_TIMING is set, prints how long a step of the compiler took.
class Stopwatch {
public:
  explicit Stopwatch(const char *step) : step(step) {}
  ~Stopwatch() {
    std::chrono::duration<double> time = Clock::now() - start;
    if (std::getenv("TENON_TIMING"))
      std::fprintf(stderr, "%8.3f s  %s\n", time.count(), step);
  }

private:
  using Clock = std::chrono::steady_clock;
  const char *step;
  Clock::time_point start = Clock::now();
};

} // namespace tenon

#endif // TENON_SUPPORT_STOPWATCH_H
