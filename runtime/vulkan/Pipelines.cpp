#include "runtime/vulkan/Pipelines.h"

#include "runtime/vulkan/Gpu.h"

namespace tenon::runtime::vulkan {
namespace {

const uint32_t *codeOf(const ShaderVariant &variant) {
  return reinterpret_cast<const uint32_t *>(&variant + 1);
}

/// The last variant is taken where no other suits, and needs at most doubles.
const ShaderVariant &variantOf(const ShaderHeader *shader) {
  auto *variant = reinterpret_cast<const ShaderVariant *>(slotsOf(shader) +
                                                          shader->slotCount);
  for (uint32_t left = shader->variantCount; left > 1; --left) {
    if (gpu.hasMatrices(*variant) &&
        variant->sharedBytes <=
            gpu.chosen.properties.limits.maxComputeSharedMemorySize)
      break;
    variant = reinterpret_cast<const ShaderVariant *>(codeOf(*variant) +
                                                      variant->codeWords);
  }
  return *variant;
}

} // namespace

bool Pipelines::open() {
  VkPushConstantRange address = {VK_SHADER_STAGE_COMPUTE_BIT, 0,
                                 sizeof(uint64_t)};
  VkPipelineLayoutCreateInfo info = {
      .sType = VK_STRUCTURE_TYPE_PIPELINE_LAYOUT_CREATE_INFO,
      .pushConstantRangeCount = 1,
      .pPushConstantRanges = &address};
  return gpu.check(
      gpu.vk.CreatePipelineLayout(gpu.device, &info, nullptr, &layout),
      "opening the device");
}

void Pipelines::close() {
  for (const Entry &entry : entries)
    gpu.vk.DestroyPipeline(gpu.device, entry.pipeline, nullptr);
  entries.destroy();
  gpu.vk.DestroyPipelineLayout(gpu.device, layout, nullptr);
  layout = VK_NULL_HANDLE;
}

VkPipeline Pipelines::compile(const ShaderVariant &variant) const {
  VkShaderModuleCreateInfo code = {
      .sType = VK_STRUCTURE_TYPE_SHADER_MODULE_CREATE_INFO,
      .codeSize = variant.codeWords * sizeof(uint32_t),
      .pCode = codeOf(variant)};
  VkShaderModule module;
  if (!gpu.check(gpu.vk.CreateShaderModule(gpu.device, &code, nullptr, &module),
                 "loading a shader"))
    return VK_NULL_HANDLE;

  // Constant 0 says whether quotients and roots are rounded as IEEE 754 asks.
  VkBool32 roundsExactly = gpu.chosen.isSoftware();
  VkSpecializationMapEntry entry = {0, 0, sizeof roundsExactly};
  VkSpecializationInfo constants = {1, &entry, entry.size, &roundsExactly};
  VkPipelineShaderStageRequiredSubgroupSizeCreateInfo size = {
      .sType =
          VK_STRUCTURE_TYPE_PIPELINE_SHADER_STAGE_REQUIRED_SUBGROUP_SIZE_CREATE_INFO,
      .requiredSubgroupSize = gpu.chosen.matrixSubgroupSize};
  // SPIR-V 1.6 lets the driver choose the subgroup's size, and tell the shader.
  VkComputePipelineCreateInfo info = {
      .sType = VK_STRUCTURE_TYPE_COMPUTE_PIPELINE_CREATE_INFO,
      .stage = {VK_STRUCTURE_TYPE_PIPELINE_SHADER_STAGE_CREATE_INFO,
                variant.rows && gpu.chosen.variesSubgroups ? &size : nullptr,
                VK_PIPELINE_SHADER_STAGE_CREATE_REQUIRE_FULL_SUBGROUPS_BIT,
                VK_SHADER_STAGE_COMPUTE_BIT, module, "main", &constants},
      .layout = layout};
  VkPipeline pipeline;
  VkResult result = gpu.vk.CreateComputePipelines(gpu.device, VK_NULL_HANDLE, 1,
                                                  &info, nullptr, &pipeline);
  gpu.vk.DestroyShaderModule(gpu.device, module, nullptr);
  return gpu.check(result, "compiling a shader") ? pipeline : VK_NULL_HANDLE;
}

VkPipeline Pipelines::of(const ShaderHeader *shader, int64_t kernel) {
  auto isBefore = [&](const Entry &entry) { return entry.shader < shader; };
  if (Entry *known = entries.partitionPoint(isBefore);
      known != entries.end() && known->shader == shader)
    return known->pipeline;
  const ShaderVariant &variant = variantOf(shader);
  if (variant.needsDoubles && !gpu.chosen.hasDoubles) {
    gpu.fail(TENON_NO_DEVICE, gpu.name(), " lacks shaderFloat64, and ",
             tenon_table.kernel_names[kernel], " computes in f64");
    return VK_NULL_HANDLE;
  }
  VkPipeline pipeline =
      entries.reserve(entries.size() + 1) ? compile(variant) : VK_NULL_HANDLE;
  if (pipeline)
    entries.insert(entries.partitionPoint(isBefore), {shader, pipeline});
  return pipeline;
}

} // namespace tenon::runtime::vulkan
