#include "runtime/vulkan/Recordings.h"

#include "runtime/vulkan/Gpu.h"

namespace tenon::runtime::vulkan {
namespace {

constexpr VkPipelineStageFlagBits kShaders =
    VK_PIPELINE_STAGE_COMPUTE_SHADER_BIT;

/// Makes all earlier kernels finish, and shows their writes to `stage`.
void barrier(VkCommandBuffer buffer, VkPipelineStageFlags stage,
             VkAccessFlags access) {
  VkMemoryBarrier all = {VK_STRUCTURE_TYPE_MEMORY_BARRIER, nullptr,
                         VK_ACCESS_SHADER_WRITE_BIT, access};
  gpu.vk.CmdPipelineBarrier(buffer, kShaders, stage, 0, 1, &all, 0, nullptr, 0,
                            nullptr);
}

/// More workgroups than one axis allows go in rows. Shaders skip the excess.
void dispatch(VkCommandBuffer buffer, uint32_t groups) {
  uint32_t most = gpu.chosen.properties.limits.maxComputeWorkGroupCount[0];
  uint32_t rows = (groups - 1) / most + 1;
  gpu.vk.CmdDispatch(buffer, (groups - 1) / rows + 1, rows, 1);
}

} // namespace

bool Recordings::open(VkPipelineLayout pipelineLayout) {
  layout = pipelineLayout;
  VkCommandPoolCreateInfo pooling = {
      VK_STRUCTURE_TYPE_COMMAND_POOL_CREATE_INFO, nullptr,
      VK_COMMAND_POOL_CREATE_RESET_COMMAND_BUFFER_BIT, gpu.chosen.queueFamily};
  VkQueryPoolCreateInfo timing = {.sType =
                                      VK_STRUCTURE_TYPE_QUERY_POOL_CREATE_INFO,
                                  .queryType = VK_QUERY_TYPE_TIMESTAMP,
                                  .queryCount = kMostCommands + 1};
  VkFenceCreateInfo fencing = {VK_STRUCTURE_TYPE_FENCE_CREATE_INFO};
  auto made = [](VkResult result) {
    return gpu.check(result, "opening the device");
  };
  return made(gpu.vk.CreateCommandPool(gpu.device, &pooling, nullptr, &pool)) &&
         made(gpu.vk.CreateQueryPool(gpu.device, &timing, nullptr, &clock)) &&
         made(gpu.vk.CreateFence(gpu.device, &fencing, nullptr, &fence));
}

void Recordings::close() {
  for (Recording &recording : kept)
    recording.commands.destroy();
  gpu.vk.DestroyFence(gpu.device, fence, nullptr);
  gpu.vk.DestroyQueryPool(gpu.device, clock, nullptr);
  gpu.vk.DestroyCommandPool(gpu.device, pool, nullptr);
  *this = {};
}

bool Recordings::record(Recording &recording, const List<Command> &commands,
                        bool isTimed) {
  constexpr char kDoing[] = "recording commands";
  VkCommandBuffer &buffer = recording.buffer;
  VkCommandBufferAllocateInfo one = {
      VK_STRUCTURE_TYPE_COMMAND_BUFFER_ALLOCATE_INFO, nullptr, pool,
      VK_COMMAND_BUFFER_LEVEL_PRIMARY, 1};
  VkCommandBufferBeginInfo start = {
      VK_STRUCTURE_TYPE_COMMAND_BUFFER_BEGIN_INFO};
  recording.commands.clear();
  if (!recording.commands.reserve(commands.size()) ||
      (!buffer &&
       !gpu.check(gpu.vk.AllocateCommandBuffers(gpu.device, &one, &buffer),
                  kDoing)) ||
      !gpu.check(gpu.vk.BeginCommandBuffer(buffer, &start), kDoing))
    return false;

  uint32_t stamps = 0;
  if (isTimed) {
    gpu.vk.CmdResetQueryPool(buffer, clock, 0, commands.size() + 1);
    gpu.vk.CmdWriteTimestamp(buffer, kShaders, clock, stamps++);
  }
  for (const Command &command : commands) {
    if (command.waits || isTimed)
      barrier(buffer, kShaders,
              VK_ACCESS_SHADER_READ_BIT | VK_ACCESS_SHADER_WRITE_BIT);
    gpu.vk.CmdBindPipeline(buffer, VK_PIPELINE_BIND_POINT_COMPUTE,
                           command.pipeline);
    gpu.vk.CmdPushConstants(buffer, layout, VK_SHADER_STAGE_COMPUTE_BIT, 0,
                            sizeof command.arguments, &command.arguments);
    dispatch(buffer, command.groups);
    if (isTimed)
      gpu.vk.CmdWriteTimestamp(buffer, kShaders, clock, stamps++);
  }
  barrier(buffer, VK_PIPELINE_STAGE_HOST_BIT, VK_ACCESS_HOST_READ_BIT);
  if (!gpu.check(gpu.vk.EndCommandBuffer(buffer), kDoing))
    return false;
  for (const Command &command : commands)
    recording.commands.append(command);
  recording.isTimed = isTimed;
  return true;
}

Recordings::Recording *Recordings::find(const List<Command> &commands,
                                        bool isTimed) {
  Recording *oldest = kept;
  for (Recording &recording : kept) {
    if (recording.commands.size() == commands.size() &&
        recording.isTimed == isTimed &&
        !memcmp(recording.commands.begin(), commands.begin(),
                commands.size() * sizeof(Command)))
      return &recording;
    if (recording.lastRun < oldest->lastRun)
      oldest = &recording;
  }
  return record(*oldest, commands, isTimed) ? oldest : nullptr;
}

bool Recordings::run(const List<Command> &commands, uint64_t *ticks) {
  Recording *recording = find(commands, ticks);
  if (!recording)
    return false;
  recording->lastRun = ++runs;
  VkSubmitInfo submission = {.sType = VK_STRUCTURE_TYPE_SUBMIT_INFO,
                             .commandBufferCount = 1,
                             .pCommandBuffers = &recording->buffer};
  auto ran = [](VkResult result) {
    return gpu.check(result, "running kernels");
  };
  uint32_t stamps = commands.size() + 1;
  return ran(gpu.vk.QueueSubmit(gpu.queue, 1, &submission, fence)) &&
         ran(gpu.vk.WaitForFences(gpu.device, 1, &fence, true, UINT64_MAX)) &&
         ran(gpu.vk.ResetFences(gpu.device, 1, &fence)) &&
         (!ticks || ran(gpu.vk.GetQueryPoolResults(
                        gpu.device, clock, 0, stamps, stamps * sizeof *ticks,
                        ticks, sizeof *ticks,
                        VK_QUERY_RESULT_64_BIT | VK_QUERY_RESULT_WAIT_BIT)));
}

} // namespace tenon::runtime::vulkan
