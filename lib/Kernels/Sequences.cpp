#include "Kernels/Sequences.h"

#include "Kernels/Vectors.h"
#include "mlir/Dialect/LLVMIR/LLVMDialect.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"

using namespace mlir;

namespace tenon::tuned {

namespace {

Scalar intrinsic(StringRef name, Type result, ArrayRef<Value> operands) {
  return create<LLVM::CallIntrinsicOp>(result, builder().getStringAttr(name),
                                       operands)
      .getResult(0);
}

/// Of the same width as the sums.
VectorType halfwords(const MicroKernel &micro) {
  return VectorType::get(2 * micro.lanes, builder().getI16Type());
}

Scalar addPairsX86(const MicroKernel &micro, Scalar a, Scalar b) {
  return intrinsic(micro.lanes == 4   ? "llvm.x86.sse2.pmadd.wd"
                   : micro.lanes == 8 ? "llvm.x86.avx2.pmadd.wd"
                                      : "llvm.x86.avx512.pmaddw.d.512",
                   withLanes(micro.sum, micro.lanes), {a, b});
}

Scalar addPairsWasm(const MicroKernel &micro, Scalar a, Scalar b) {
  return intrinsic("llvm.wasm.dot", withLanes(micro.sum, micro.lanes), {a, b});
}

Scalar addPairsWidened(const MicroKernel &micro, Scalar a, Scalar b) {
  Value products = cast(a, micro.sum) * cast(b, micro.sum);
  auto halves = create<vector::DeinterleaveOp>(products);
  return Scalar(halves.getRes1()) + halves.getRes2();
}

using AddPairs = Scalar (*)(const MicroKernel &, Scalar, Scalar);

struct MultiplyAdd : Sequence {
  using Sequence::Sequence;

  Scalar accumulate(Scalar sums, const Operand &left,
                    const Operand &right) const override {
    return multiplyAdd(left[0], right[0], sums);
  }
};

template <AddPairs addPairs> struct Pairs : Sequence {
  using Sequence::Sequence;

  Scalar accumulate(Scalar sums, const Operand &left,
                    const Operand &right) const override {
    for (auto [a, b] : llvm::zip(left, right))
      sums = sums + addPairs(micro, a, b);
    return sums;
  }
};

template <AddPairs addPairs> struct Halves : Pairs<addPairs> {
  using Pairs<addPairs>::Pairs;

  Sequence::Operand prepare(Scalar bytes, bool isSigned) const override {
    // A decoded panel holds both halves, one after the other.
    if (int64_t length = this->micro.rightElements();
        bytes.lanes() == 2 * length) {
      auto half = [&](int64_t first) -> Scalar {
        return create<vector::BitCastOp>(halfwords(this->micro),
                                         lanesOf(bytes, first, length).value())
            .getResult();
      };
      return {half(0), half(length)};
    }
    Scalar both(
        create<vector::BitCastOp>(halfwords(this->micro), bytes.value()),
        !isSigned);
    return {((both << 8) >> 8).asUnsigned(false),
            (both >> 8).asUnsigned(false)};
  }
};

/// x86 takes the unsigned operand first.
struct MixedBytes : Sequence {
  using Sequence::Sequence;

  SmallVector<Value> ordered(const Operand &left, const Operand &right) const {
    if (micro.signsLeft)
      return {right[0], left[0]};
    return {left[0], right[0]};
  }

  Scalar multiplyPairs(const Operand &left, const Operand &right) const {
    return intrinsic(micro.lanes == 4   ? "llvm.x86.ssse3.pmadd.ub.sw.128"
                     : micro.lanes == 8 ? "llvm.x86.avx2.pmadd.ub.sw"
                                        : "llvm.x86.avx512.pmaddubs.w.512",
                     halfwords(micro), ordered(left, right));
  }

  Scalar widen(Scalar pairs) const {
    return addPairsX86(micro, pairs, constant(1, halfwords(micro)));
  }
};

struct BytesVNNI : MixedBytes {
  using MixedBytes::MixedBytes;

  Scalar accumulate(Scalar sums, const Operand &left,
                    const Operand &right) const override {
    SmallVector<Value> bytes = ordered(left, right);
    return intrinsic("llvm.x86.avx512.vpdpbusd." +
                         std::to_string(micro.lanes * 32),
                     sums.type(), {sums, bytes[0], bytes[1]});
  }
};

struct BytesX86 : MixedBytes {
  using MixedBytes::MixedBytes;

  Scalar accumulate(Scalar sums, const Operand &left,
                    const Operand &right) const override {
    return sums + widen(multiplyPairs(left, right));
  }
};

struct ShortBytesX86 : MixedBytes {
  using MixedBytes::MixedBytes;

  Scalar zero() const override { return constant(0, halfwords(micro)); }
  Scalar accumulate(Scalar sums, const Operand &left,
                    const Operand &right) const override {
    return sums + multiplyPairs(left, right);
  }
  Scalar finish(Scalar sums) const override { return widen(sums); }
};

struct BytesArm : Sequence {
  using Sequence::Sequence;

  Scalar accumulate(Scalar sums, const Operand &left,
                    const Operand &right) const override {
    return intrinsic(micro.signsLeft ? "llvm.aarch64.neon.sdot"
                                     : "llvm.aarch64.neon.udot",
                     sums.type(), {sums, right[0], left[0]});
  }
};

/// The elements that a lane takes at once, as one 32-bit word.
Scalar asWords(const MicroKernel &micro, Scalar elements) {
  return create<vector::BitCastOp>(withLanes(micro.sum, micro.lanes),
                                   elements.value())
      .getResult();
}

Scalar laneOf(Scalar vector, int64_t lane) {
  return create<vector::ExtractOp>(vector.value(), lane).getResult();
}

/// The vector of what `compute` gives for each lane.
Scalar byLanes(const MicroKernel &micro,
               function_ref<Scalar(int64_t)> compute) {
  SmallVector<Value> lanes;
  for (int64_t lane : llvm::seq(micro.lanes))
    lanes.push_back(compute(lane));
  return create<vector::FromElementsOp>(withLanes(micro.sum, micro.lanes),
                                        lanes)
      .getResult();
}

/// All lanes of the left operand are the same, so the first serves.
struct PairsCortexM : Sequence {
  using Sequence::Sequence;

  Operand prepare(Scalar elements, bool) const override {
    return {asWords(micro, elements)};
  }
  Scalar accumulate(Scalar sums, const Operand &left,
                    const Operand &right) const override {
    return byLanes(micro, [&](int64_t lane) {
      return addWords(laneOf(sums, lane), laneOf(left[0], 0),
                      laneOf(right[0], lane));
    });
  }
  virtual Scalar addWords(Scalar sum, Scalar left, Scalar right) const {
    return intrinsic("llvm.arm.smlad", micro.sum, {left, right, sum});
  }
};

/// Each word is widened only as it is used, since registers are few.
struct HalvesCortexM : PairsCortexM {
  using PairsCortexM::PairsCortexM;

  Scalar addWords(Scalar sum, Scalar left, Scalar right) const override {
    for (bool areOdd : {false, true}) {
      auto widen = [&](Scalar word, bool isSigned) {
        return intrinsic(isSigned ? "llvm.arm.sxtb16" : "llvm.arm.uxtb16",
                         micro.sum, {areOdd ? word >> 8 | word << 24 : word});
      };
      Scalar pair = widen(left.asUnsigned(), micro.signsLeft);
      sum = PairsCortexM::addWords(sum, pair,
                                   widen(right.asUnsigned(), micro.signsRight));
    }
    return sum;
  }
};

struct BytesHelium : Sequence {
  using Sequence::Sequence;

  Operand prepare(Scalar bytes, bool isSigned) const override {
    Scalar words = asWords(micro, bytes).asUnsigned(!isSigned);
    Operand each;
    for (int shift : {24, 16, 8, 0})
      each.push_back(((words << shift) >> 24).asUnsigned(false));
    return each;
  }
  Scalar accumulate(Scalar sums, const Operand &left,
                    const Operand &right) const override {
    for (auto [a, b] : llvm::zip(left, right))
      sums = sums + splat(laneOf(a, 0), micro.lanes) * b;
    return sums;
  }
};

} // namespace

std::unique_ptr<Sequence> Sequence::of(const MicroKernel &micro) {
  switch (micro.sequence) {
  case MicroKernel::Sequence::PairsX86:
    return std::make_unique<Pairs<addPairsX86>>(micro);
  case MicroKernel::Sequence::PairsWidened:
    return std::make_unique<Pairs<addPairsWidened>>(micro);
  case MicroKernel::Sequence::BytesVNNI:
    return std::make_unique<BytesVNNI>(micro);
  case MicroKernel::Sequence::BytesArm:
    return std::make_unique<BytesArm>(micro);
  case MicroKernel::Sequence::BytesX86:
    return std::make_unique<BytesX86>(micro);
  case MicroKernel::Sequence::ShortBytesX86:
    return std::make_unique<ShortBytesX86>(micro);
  case MicroKernel::Sequence::HalvesX86:
    return std::make_unique<Halves<addPairsX86>>(micro);
  case MicroKernel::Sequence::HalvesWidened:
    return std::make_unique<Halves<addPairsWidened>>(micro);
  case MicroKernel::Sequence::PairsWasm:
    return std::make_unique<Pairs<addPairsWasm>>(micro);
  case MicroKernel::Sequence::HalvesWasm:
    return std::make_unique<Halves<addPairsWasm>>(micro);
  case MicroKernel::Sequence::PairsCortexM:
    return std::make_unique<PairsCortexM>(micro);
  case MicroKernel::Sequence::HalvesCortexM:
    return std::make_unique<HalvesCortexM>(micro);
  case MicroKernel::Sequence::BytesHelium:
    return std::make_unique<BytesHelium>(micro);
  case MicroKernel::Sequence::MultiplyAdd:
  case MicroKernel::Sequence::PairedSteps:
    break;
  }
  return std::make_unique<MultiplyAdd>(micro);
}

Scalar Sequence::zero() const {
  return constant(0, withLanes(micro.sum, micro.lanes));
}

} // namespace tenon::tuned
