#ifndef TENON_RUNTIME_VULKAN_RECORDINGS_H
#define TENON_RUNTIME_VULKAN_RECORDINGS_H

#include "runtime/vulkan/Api.h"
#include "runtime/vulkan/List.h"

namespace tenon::runtime::vulkan {

/// All that is recorded of one kernel. Its addresses and sizes are among its
/// arguments, so they can change from one replay to the next.
struct Command {
  VkPipeline pipeline;
  /// The address of its arguments.
  uint64_t arguments;
  uint32_t groups;
  /// Whether a barrier comes before it.
  uint32_t waits;
};

/// The command buffers of the latest batches, for those that come again.
class Recordings {
public:
  static constexpr uint32_t kMostCommands = 4096;

  bool open(VkPipelineLayout layout);
  void close();
  /// Runs the commands and waits for them. With `ticks` they run one by one,
  /// and it gets the device's clock before the first and after each.
  bool run(const List<Command> &commands, uint64_t *ticks);

private:
  struct Recording {
    VkCommandBuffer buffer;
    List<Command> commands;
    bool isTimed;
    uint64_t lastRun;
  };
  Recording *find(const List<Command> &commands, bool isTimed);
  bool record(Recording &recording, const List<Command> &commands,
              bool isTimed);

  /// Enough for a decoder's prompt and tokens, or a few round trips in a call.
  static constexpr uint32_t kKept = 32;
  Recording kept[kKept];
  uint64_t runs;
  VkPipelineLayout layout;
  VkCommandPool pool;
  VkQueryPool clock;
  VkFence fence;
};

} // namespace tenon::runtime::vulkan

#endif // TENON_RUNTIME_VULKAN_RECORDINGS_H
