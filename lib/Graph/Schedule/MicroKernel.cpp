#include "Graph/Schedule/MicroKernel.h"

#include "IR/Elements.h"
#include "Support/Bug.h"

using namespace mlir;

namespace tenon::tuned {

/// Whether x86's integer instructions are as wide as the target's vectors.
static bool hasX86Integers(const Target &target) {
  return target.isX86() &&
         (target.vectorBytes == 16 ||
          target.has(target.vectorBytes == 32 ? "avx2" : "avx512bw"));
}

static bool fusesMultiplyAdd(const Target &target) {
  if (target.is(Architecture::Wasm32))
    return llvm::is_contained(target.featureNames(), "relaxed-simd");
  return !target.isX86() || target.has("fma");
}

const char *MicroKernel::name() const {
  switch (sequence) {
  case Sequence::MultiplyAdd:
    return "multiply-add";
  case Sequence::PairedSteps:
    return "pairs of steps";
  case Sequence::PairsX86:
    return "pmaddwd";
  case Sequence::PairsWasm:
    return "i32x4.dot";
  case Sequence::PairsCortexM:
    return "smlad";
  case Sequence::PairsWidened:
    return "widened pairs";
  case Sequence::BytesVNNI:
    return "vpdpbusd";
  case Sequence::BytesArm:
    return signsLeft ? "sdot" : "udot";
  case Sequence::BytesX86:
    return "pmaddubsw";
  case Sequence::ShortBytesX86:
    return "pmaddubsw with 16-bit sums";
  case Sequence::HalvesX86:
    return "pmaddwd on halves";
  case Sequence::HalvesWasm:
    return "i32x4.dot on halves";
  case Sequence::HalvesCortexM:
    return "smlad on halves";
  case Sequence::BytesHelium:
    return "vmla by each byte";
  case Sequence::HalvesWidened:
    return "widened halves";
  }
  return "";
}

MicroKernel MicroKernel::choose(Type sum, Type left, Type right,
                                int64_t laneDepth, const Target &target) {
  // One register holds the broadcast element, and another the product if that
  // is an instruction of its own.
  auto with = [&](Sequence sequence, bool isFused) {
    int64_t lanes = target.vectorBytes / elementBytes(sum);
    return MicroKernel{sequence, sum,       left,           right,
                       lanes,    laneDepth, isFused ? 1 : 2};
  };
  if (laneDepth == 1 && left == sum && right == sum)
    return with(Sequence::MultiplyAdd,
                sum.isFloat() && fusesMultiplyAdd(target));

  invariant(laneDepth == 2 && sum.isInteger(32) && left.isInteger(16) &&
                right.isInteger(16),
            "no instruction sequence takes the operands as they are packed");
  return with(hasX86Integers(target)             ? Sequence::PairsX86
              : target.is(Architecture::Wasm32)  ? Sequence::PairsWasm
              : target.is(Architecture::ArmV7EM) ? Sequence::PairsCortexM
                                                 : Sequence::PairsWidened,
              false);
}

MicroKernel MicroKernel::choose(Type sum, const Bytes &bytes,
                                const Target &target) {
  Type byte = IntegerType::get(sum.getContext(), 8);
  auto with = [&](Sequence sequence, int64_t spare, int64_t right = 1) {
    return MicroKernel{sequence,
                       sum,
                       byte,
                       byte,
                       target.vectorBytes / 4,
                       4,
                       spare,
                       right,
                       bytes.signsLeft,
                       bytes.signsRight};
  };
  bool isMixed = bytes.signsLeft != bytes.signsRight;
  if (!isMixed && target.has("dotprod"))
    return with(Sequence::BytesArm, 1);
  if (isMixed && hasX86Integers(target)) {
    if (target.has("avx512vnni") || target.has("avxvnni"))
      return with(Sequence::BytesVNNI, 1);
    if (target.has("ssse3") && bytes.mostPairSum <= INT16_MAX)
      return bytes.steps && bytes.steps * bytes.mostPairSum <= INT16_MAX
                 ? with(Sequence::ShortBytesX86, 2)
                 : with(Sequence::BytesX86, 3);
  }
  // The left operand is in the integer registers.
  if (target.is(Architecture::ArmV81M))
    return with(Sequence::BytesHelium, 0, 4);
  // All is in the thirteen integer registers, which hold one vector of sums.
  if (target.is(Architecture::ArmV7EM))
    return with(Sequence::HalvesCortexM, target.vectorRegisters - 2);
  // The spare ones hold both halves of the left operand, a product and a mask.
  return with(hasX86Integers(target)            ? Sequence::HalvesX86
              : target.is(Architecture::Wasm32) ? Sequence::HalvesWasm
                                                : Sequence::HalvesWidened,
              4, 2);
}

} // namespace tenon::tuned
