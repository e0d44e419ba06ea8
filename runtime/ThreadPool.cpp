// Each thread starts on its own share of a job, so that successive kernels find
// their rows in the same core's cache, and then takes chunks from the others'.
// The caller never waits for a worker that has not joined.

#include "runtime/ThreadPool.h"

#include "runtime/Atomic.h"

namespace tenon::runtime {
namespace {

constexpr int64_t kSpinNanoseconds = 400000;

struct alignas(64) Share {
  Atomic<int64_t> next;
  int64_t end;
};

struct Pool {
  /// The job's number, whether it may be joined, and how many are in it.
  alignas(64) Atomic<uint64_t> state;
  static constexpr uint64_t kJob = uint64_t(1) << 32, kOpen = 1 << 16;
  TenonTask task;
  void *argument;
  int64_t count, grain;
  int threads;

  alignas(64) Atomic<int> busy;
  int started;
  alignas(64) Atomic<int> sleepers, alarm, stopping;
  unsigned long handles[kMaxThreads];
  Share shares[kMaxThreads];
} pool;

void futex(Atomic<int> &word, int operation, int value) {
#ifdef __x86_64__
  constexpr long kFutex = 202;
#else
  constexpr long kFutex = 98;
#endif
  constexpr int kPrivate = 128;
  syscall(kFutex, &word, operation | kPrivate, value, nullptr);
}
constexpr int kWait = 0, kWake = 1;

void wakeSleepers() {
  pool.alarm.add(1);
  futex(pool.alarm, kWake, kMaxThreads);
}

void work(int worker) {
  for (int turn = 0; turn < pool.threads; ++turn) {
    Share &share = pool.shares[(worker + turn) % pool.threads];
    for (int64_t first; (first = share.next.load()) < share.end;) {
      // Chunks shrink toward the end, so that all finish together.
      int64_t last = first + (share.end - first + 2) / 3;
      if (!share.next.replace(first, last))
        continue;
      int64_t end = last * pool.grain;
      pool.task(pool.argument, first * pool.grain,
                end < pool.count ? end : pool.count, worker);
    }
  }
}

/// Gives the state once it has a job other than `seen`, or the pool stops.
uint64_t awaitJob(uint64_t seen, bool spin) {
  int64_t deadline = spin ? nanoseconds() + kSpinNanoseconds : 0;
  for (int spins = 1;; ++spins) {
    uint64_t state = pool.state.load();
    if (state / Pool::kJob != seen)
      return state;
    relax();
    if (spins % 256)
      continue;
    if (pool.stopping.load())
      return state;
    if (nanoseconds() < deadline) {
      sched_yield();
      continue;
    }
    int alarm = pool.alarm.load();
    pool.sleepers.add(1);
    if (pool.state.load() / Pool::kJob == seen && !pool.stopping.load())
      futex(pool.alarm, kWait, alarm);
    pool.sleepers.add(-1);
  }
}

void *workerMain(void *argument) {
  int worker = int(intptr_t(argument));
  uint64_t seen = 0;
  bool needed = true;
  while (!pool.stopping.load()) {
    uint64_t state = awaitJob(seen, needed);
    if (state & Pool::kOpen) {
      if (!pool.state.replace(state, state + 1))
        continue;
      needed = worker < pool.threads;
      if (needed)
        work(worker);
      pool.state.add(-1);
    }
    seen = state / Pool::kJob;
  }
  return nullptr;
}

void startWorkers(int wanted) {
  // The host's signal handlers must not run on these threads.
  char blocked[128], previous[128];
  memset(blocked, 0xff, sizeof blocked);
  pthread_sigmask(kSetSignalMask, blocked, previous);
  while (pool.started < wanted &&
         !pthread_create(&pool.handles[pool.started], nullptr, workerMain,
                         reinterpret_cast<void *>(intptr_t(pool.started + 1))))
    ++pool.started;
  pthread_sigmask(kSetSignalMask, previous, nullptr);
}

[[gnu::constructor]] void forgetWorkersAfterFork() {
  __register_atfork(
      nullptr, nullptr, [] { memset(&pool, 0, sizeof pool); }, &__dso_handle);
}

[[gnu::destructor]] void stopWorkers() {
  // At exit another thread may still be in a call; it keeps the workers.
  if (pool.busy.exchange(1))
    return;
  pool.stopping.store(1);
  wakeSleepers();
  for (int worker = 0; worker < pool.started; ++worker)
    pthread_join(pool.handles[worker], nullptr);
}

/// Reads up to two numbers from a file; gives 0 for those that are missing.
void readNumbers(const char *path, long &first, long &second) {
  char text[64] = {};
  if (int file = open(path, kReadOnlyCloseOnExec); file >= 0) {
    read(file, text, sizeof text - 1);
    close(file);
  }
  char *rest;
  first = strtol(text, &rest, 10);
  second = strtol(rest, nullptr, 10);
}

int countCores() {
  uint64_t mask[64] = {};
  long cores = 0;
  if (sched_getaffinity(0, sizeof mask, mask) == 0)
    for (uint64_t word : mask)
      cores += __builtin_popcountll(word);

  long quota, period, unused;
  readNumbers("/sys/fs/cgroup/cpu.max", quota, period);
  if (quota <= 0) {
    readNumbers("/sys/fs/cgroup/cpu/cpu.cfs_quota_us", quota, unused);
    readNumbers("/sys/fs/cgroup/cpu/cpu.cfs_period_us", period, unused);
  }
  if (quota > 0 && period > 0 && (quota + period - 1) / period < cores)
    cores = (quota + period - 1) / period;
  return cores < 1 ? 1 : int(cores);
}

} // namespace

int defaultThreads() {
  static Atomic<int> known;
  if (!known.load()) {
    const char *setting = getenv("TENON_NUM_THREADS");
    long threads = setting ? strtol(setting, nullptr, 10) : 0;
    threads = threads > 0 ? threads : countCores();
    known.store(threads < kMaxThreads ? int(threads) : kMaxThreads);
  }
  return known.load();
}

void runOnPool(TenonTask task, void *argument, int64_t count, int64_t grain,
               int32_t threads) {
  int64_t units = (count - 1) / grain + 1;
  threads = units < threads ? int(units) : threads;
  if (threads <= 1 || pool.busy.exchange(1))
    return task(argument, 0, count, 0);
  if (pool.started < threads - 1)
    startWorkers(threads - 1);

  pool.task = task;
  pool.argument = argument;
  pool.count = count;
  pool.grain = grain;
  pool.threads = threads;
  for (int64_t worker = 0, begin = 0; worker < threads; ++worker) {
    pool.shares[worker].next.release(begin);
    begin += units / threads + (worker < units % threads);
    pool.shares[worker].end = begin;
  }
  pool.state.add(Pool::kJob + Pool::kOpen);
  if (pool.sleepers.load())
    wakeSleepers();

  work(0);
  pool.state.add(-Pool::kOpen);
  spinUntil([] { return pool.state.load() % Pool::kOpen == 0; });
  pool.busy.release(0);
}

} // namespace tenon::runtime
