#include "Target/Target.h"

#include "Support/Error.h"
#include "runtime/CpuFeatures.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/ADT/StringMap.h"
#include "llvm/TargetParser/AArch64TargetParser.h"
#include "llvm/TargetParser/Host.h"
#include "llvm/TargetParser/X86TargetParser.h"

#include <bit>
#include <unistd.h>

namespace tenon {
namespace {

uint64_t featureBit(std::string_view name) {
  for (auto [position, feature] : llvm::enumerate(runtime::kCpuFeatures))
    if (feature.name == name)
      return uint64_t(1) << position;
  return 0;
}

uint64_t featuresOf(Architecture architecture, const std::string &cpu) {
  uint64_t features = 0;
  if (architecture == Architecture::AArch64) {
    auto known = llvm::AArch64::parseCpu(cpu);
    if (!known)
      fail("the CPU \"", cpu,
           "\" is not known for AArch64; try generic or neoverse-n1");
    if (known->getImpliedExtensions().test(llvm::AArch64::AEK_DOTPROD))
      features = featureBit("dotprod");
    return features;
  }
  if (llvm::X86::parseArchX86(cpu, /*Only64Bit=*/true) == llvm::X86::CK_None)
    fail("the CPU \"", cpu,
         "\" is not known for x86-64; try x86-64, x86-64-v3 or x86-64-v4");
  llvm::SmallVector<llvm::StringRef> names;
  llvm::X86::getFeaturesForCPU(cpu, names);
  // LLVM's list leaves out what a listed feature implies, as avx2 does avx.
  llvm::StringMap<bool> implied;
  for (llvm::StringRef name : names) {
    implied[name] = true;
    llvm::X86::updateImpliedFeatures(name, /*Enabled=*/true, implied);
  }
  for (llvm::StringRef name : implied.keys())
    features |= featureBit(name);
  return features;
}

constexpr char kRelaxedSimd[] = "relaxed-simd";

/// One whose library cannot test the CPU, so that `cpu` has to be the very one.
Target describeFixed(const Platform &platform, const std::string &cpu) {
  Target target{&platform, cpu};
  std::vector<std::string> known = {
      platform.defaultCpus, target.is(Architecture::Wasm32)    ? kRelaxedSimd
                            : target.is(Architecture::ArmV7EM) ? "cortex-m7"
                                                               : "cortex-m85"};
  if (!llvm::is_contained(known, cpu))
    fail("the CPU \"", cpu, "\" is not known for ", platform.name, "; try ",
         llvm::join(known, " or "));
  target.prefetches = false;
  if (target.isCortexM()) {
    // Helium has eight vectors. Without it each is four instructions, and the
    // core gains little from larger tiles but their code.
    target.vectorRegisters = target.is(Architecture::ArmV81M) ? 8 : 4;
    // There is no cache to fill, and smaller blocks need less of the arena.
    target.l1Bytes = 8 << 10;
    target.l2Bytes = 64 << 10;
  } else {
    target.hoistsLoads = true;
  }
  return target;
}

Target describe(const Platform &platform, const std::string &cpu) {
  if (!platform.choosesCpu())
    return describeFixed(platform, cpu);
  Architecture architecture = platform.architecture;
  Target target{&platform, cpu};
  // For tests: AVX-512's shapes, which LLVM splits into what the machine has.
  bool wide = cpu == "native-wide", native = cpu == "native" || wide;
  if (native && architecture != Platform::host().architecture)
    fail("--cpu native needs this machine's own architecture");
  if (native)
    target.cpu = llvm::sys::getHostCPUName().str();
  target.features =
      native ? runtime::detectCpuFeatures() : featuresOf(architecture, cpu);

  if (wide || (target.has("avx512bw") && target.has("avx512vl"))) {
    target.vectorBytes = 64;
    target.l2Bytes = 1 << 20;
    target.addsBesideMultiplying = wide || target.cpu == "znver5";
  } else if (target.has("avx")) {
    target.vectorBytes = 32;
  }
  if (target.vectorBytes == 64 || !target.isX86())
    target.vectorRegisters = 32;
  // Virtual machines report all sorts, and kernels size their buffers by these.
  auto learn = [&](int64_t &bytes, int name, long least, long most) {
    if (long found = sysconf(name); native && found > 0)
      bytes = std::clamp(found, least, most) & -4096;
  };
  learn(target.l1Bytes, _SC_LEVEL1_DCACHE_SIZE, 16 << 10, 128 << 10);
  learn(target.l2Bytes, _SC_LEVEL2_CACHE_SIZE, 256 << 10, 4 << 20);
  return target;
}

} // namespace

bool Target::has(std::string_view feature) const {
  return features & featureBit(feature);
}

Target Target::baseline() const {
  return platform->choosesCpu() ? Target{platform} : *this;
}

std::vector<std::string> Target::featureNames() const {
  if (is(Architecture::Wasm32))
    return cpu == kRelaxedSimd ? std::vector<std::string>{"simd128", cpu}
                               : std::vector{cpu};
  std::vector<std::string> names;
  for (const runtime::CpuFeature &feature : runtime::kCpuFeatures)
    if (has(feature.name))
      names.emplace_back(feature.name);
  return names;
}

std::vector<Target> Target::choose(const std::string &triple,
                                   const std::vector<std::string> &cpus) {
  const Platform &platform = Platform::named(triple);
  std::vector<std::string> names = cpus;
  if (cpus.empty())
    for (llvm::StringRef name : llvm::split(
             &platform == &Platform::host() ? "native" : platform.defaultCpus,
             ','))
      names.emplace_back(name);
  if (names.size() > 1 && !platform.choosesCpu())
    fail("a library for ", platform.name,
         " cannot choose among CPUs; give --cpu one name");
  std::vector<Target> targets;
  for (const std::string &cpu : names) {
    Target target = describe(platform, cpu);
    if (!llvm::any_of(targets, [&](const Target &earlier) {
          return earlier.features == target.features;
        }))
      targets.push_back(target);
  }
  llvm::sort(targets, [](const Target &a, const Target &b) {
    return std::pair(std::popcount(a.features), a.features) >
           std::pair(std::popcount(b.features), b.features);
  });
  return targets;
}

} // namespace tenon
