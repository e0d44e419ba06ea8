#include "Graph/Lookahead.h"

#include "Builder/Control.h"

using namespace mlir;

namespace tenon::tuned {

static int64_t lineOf(const Buffer *buffer) {
  return 64 / elementBytes(buffer->element);
}

void Lookahead::follow(const Stage &stage, const Access &access,
                       const Dim &stride) {
  Buffer *buffer = access.buffer;
  Linear address = access.address();
  Dim span;
  for (const auto &[loop, step] : address.terms)
    span += (stage.loops[loop].extent - 1) * step;
  int64_t bytes = elementBytes(buffer->element);
  // A window reads some blocks' worth.
  constexpr int64_t kWidestWindow = 8;
  if (buffer->constant || buffer->stripAxis >= 0 ||
      product(buffer->shape).estimate(1) * bytes <= target.l2Bytes ||
      typical(span) > kWidestWindow * typical(stride) ||
      typical(stride) * bytes > target.l2Bytes / 4 ||
      llvm::is_contained(llvm::map_range(streams, std::mem_fn(&Stream::buffer)),
                         buffer))
    return;
  streams.push_back({buffer, address.offset + span, stride});
}

void Lookahead::begin(const Dim &beats) {
  if (streams.empty())
    return;
  for (Stream &stream : streams) {
    int64_t line = lineOf(stream.buffer);
    stream.step = (ceilDiv(stream.length, beats * line) * line).scalar();
  }
  beat.emplace(indexConstant(0));
}

void Lookahead::advance() const {
  if (!beat)
    return;
  Scalar count = beat->get();
  beat->set(count + 1);
  for (const Stream &stream : streams)
    shortLoop(count * stream.step,
              min((count + 1) * stream.step, stream.length.scalar()),
              lineOf(stream.buffer), [&](Scalar offset) {
                prefetch(stream.buffer->memory, stream.start.scalar() + offset);
              });
}

} // namespace tenon::tuned
