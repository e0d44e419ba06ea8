#include "runtime/vulkan/Queue.h"

#include "runtime/vulkan/Gpu.h"

namespace tenon::runtime::vulkan {

Queue queue;

namespace {

constexpr uint64_t kArgumentBytes = 1 << 20;
/// The most that a batch stages, which bounds the memory that it takes to
/// upload a large model.
constexpr uint64_t kMostStaged = 64 << 20;
constexpr uint32_t kCopySlots = sizeof(CopyArguments) / sizeof(uint64_t);
constexpr uint64_t kVector = 16;

uint64_t countOf(uint64_t all, uint64_t each) {
  return (all + each - 1) / each;
}

const ShaderHeader *copyShader() {
  return reinterpret_cast<const ShaderHeader *>(gpu.call->weights +
                                                tenon_program.copyShader);
}

int64_t copyKernel() { return tenon_table.kernel_count - 1; }

} // namespace

bool Queue::open() {
  sharedArguments.isShared = staging.isShared = true;
  if (!pipelines.open() || !recordings.open(pipelines.layout) ||
      !pipelines.of(copyShader(), copyKernel()) ||
      !commands.reserve(Recordings::kMostCommands) ||
      !timings.reserve(Recordings::kMostCommands) ||
      !deliveries.reserve(Recordings::kMostCommands) ||
      !(hostArguments = sharedArguments.allocate(kArgumentBytes)) ||
      !(deviceArguments = ownArguments.allocate(kArgumentBytes)))
    return false;
  words = reinterpret_cast<uint64_t *>(sharedArguments.onHost(hostArguments));
  return true;
}

void Queue::close() {
  recordings.close();
  pipelines.close();
  commands.destroy();
  timings.destroy();
  deliveries.destroy();
  sharedArguments.destroy();
  ownArguments.destroy();
  staging.destroy();
  *this = {};
}

bool Queue::makeRoom(uint32_t slotCount, uint64_t moreStaged) {
  if ((commands.size() == Recordings::kMostCommands ||
       (wordCount + slotCount + 1) * sizeof *words > kArgumentBytes ||
       stagedBytes + moreStaged > kMostStaged) &&
      !flush())
    return false;
  if (!commands.size()) {
    // The place of the kernel that copies the arguments.
    commands.append({});
    timings.append({copyKernel(), 0});
    wordCount = kCopySlots + 1;
  }
  return true;
}

bool Queue::add(const Launch &launch) {
  uint32_t slotCount = launch.shader->slotCount;
  VkPipeline pipeline = pipelines.of(launch.shader, launch.kernel);
  if (!pipeline || !makeRoom(slotCount, 0))
    return false;
  bool waits = hazards.add(launch.reaches, launch.reachCount);
  commands.append({pipeline, deviceArguments + wordCount * sizeof *words,
                   uint32_t(launch.groups), waits || commands.size() == 1});
  timings.append({launch.kernel, launch.flops});
  words[wordCount] = launch.groups;
  memcpy(words + wordCount + 1, launch.arguments, slotCount * sizeof *words);
  wordCount += slotCount + 1;
  return true;
}

bool Queue::copy(uint64_t to, uint64_t toStride, uint64_t from,
                 uint64_t fromStride, uint64_t rowBytes, uint64_t rows) {
  uint64_t bits = to | toStride | from | fromStride | rowBytes;
  uint64_t unit = bits % kVector == 0 ? kVector
                  : bits % 4 == 0     ? 4
                                      : 2 - bits % 2;
  CopyArguments arguments = {
      to,  from, toStride, fromStride, rowBytes / unit, rowBytes / unit * rows,
      unit};
  if (arguments.units > kLargestCount)
    return gpu.fail(TENON_FAILED, "a tensor of ", int64_t(rowBytes * rows),
                    " bytes is too large to copy on the GPU");
  Reach reaches[] = {{from, (rows - 1) * fromStride + rowBytes, Use::Read},
                     {to, (rows - 1) * toStride + rowBytes, Use::Write}};
  return add({copyShader(), &arguments.to, reaches, 2,
              int64_t(countOf(arguments.units, kGroupThreads)), copyKernel()});
}

uint64_t Queue::stage(uint64_t bytes) {
  if (!makeRoom(kCopySlots, bytes))
    return 0;
  stagedBytes += bytes;
  return staging.allocate(bytes);
}

bool Queue::upload(uint64_t to, const char *from, uint64_t bytes) {
  for (uint64_t done = 0; done < bytes; done += kMostStaged) {
    uint64_t piece = bytes - done < kMostStaged ? bytes - done : kMostStaged;
    uint64_t staged = stage(piece);
    if (!staged)
      return false;
    memcpy(staging.onHost(staged), from + done, piece);
    if (!copy(to + done, 0, staged, 0, countOf(piece, kVector) * kVector, 1))
      return false;
  }
  return true;
}

bool Queue::receive(uint64_t from, const Delivery &delivery) {
  uint64_t staged = stage(delivery.bytes);
  if (!staged ||
      !copy(staged, 0, from, 0, countOf(delivery.bytes, kVector) * kVector, 1))
    return false;
  deliveries.append(delivery)->staged = staging.onHost(staged);
  checkCount += delivery.message != nullptr;
  return true;
}

bool Queue::download(char *to, uint64_t from, uint64_t bytes) {
  for (uint64_t done = 0; done < bytes; done += kMostStaged)
    if (!receive(
            from + done,
            {.to = to + done,
             .bytes = bytes - done < kMostStaged ? bytes - done : kMostStaged}))
      return false;
  return true;
}

bool Queue::check(uint64_t flag, const char *message) {
  return receive(flag, {.bytes = sizeof(uint32_t), .message = message});
}

void Queue::addTimes(const uint64_t *ticks) const {
  uint64_t valid = UINT64_MAX >> (64 - gpu.chosen.timestampBits);
  double period = gpu.chosen.properties.limits.timestampPeriod;
  for (const Timing &timing : timings) {
    TenonKernelTime &time = gpu.call->instance->profile[timing.kernel];
    ++time.launches;
    time.nanoseconds += int64_t(double((ticks[1] - ticks[0]) & valid) * period);
    time.flops += timing.flops;
    ++ticks;
  }
}

bool Queue::flush() {
  if (commands.size() < 2 || gpu.isLost)
    return !gpu.isLost;
  uint64_t units = countOf(wordCount * sizeof *words, kVector);
  CopyArguments arguments = {deviceArguments, hostArguments, 0,      0,
                             units,           units,         kVector};
  words[0] = countOf(units, kGroupThreads);
  memcpy(words + 1, &arguments, sizeof arguments);
  *commands.begin() = {pipelines.of(copyShader(), copyKernel()), hostArguments,
                       uint32_t(words[0]), true};

  static uint64_t ticks[Recordings::kMostCommands + 1];
  bool isTimed = gpu.call->instance->profile && gpu.chosen.timestampBits;
  gpu.isLost = !recordings.run(commands, isTimed ? ticks : nullptr);
  if (gpu.isLost)
    return false;
  if (isTimed)
    addTimes(ticks);
  for (const Delivery &delivery : deliveries)
    if (delivery.to)
      memcpy(delivery.to, delivery.staged, delivery.bytes);
    else if (*reinterpret_cast<const uint32_t *>(delivery.staged))
      gpu.fail(TENON_FAILED, delivery.message);
  commands.clear();
  timings.clear();
  deliveries.clear();
  hazards.clear();
  staging.reset();
  checkCount = stagedBytes = wordCount = 0;
  return true;
}

} // namespace tenon::runtime::vulkan
