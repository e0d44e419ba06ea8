#ifndef TENON_GRAPH_IR_PREFERENCES_H
#define TENON_GRAPH_IR_PREFERENCES_H

namespace tenon::tuned {

/// How the large weights of a float model are stored.
enum class WeightFormat { AsGiven, F16, Int8, Int4 };

/// What the graph's steps know of the library. It is the same for all the CPUs
/// of one, so that they share its weights.
struct Preferences {
  /// Arm multiplies signed by signed bytes, and x86 unsigned by signed.
  bool signsBothBytes = false;
  /// Set by -Os: no step enlarges weights.
  bool keepsWeightsSmall = false;
  /// The library is for one CPU, and that `addsBesideMultiplying`.
  bool pairsProducts = false;
  WeightFormat weights = WeightFormat::AsGiven;
};

} // namespace tenon::tuned

#endif // TENON_GRAPH_IR_PREFERENCES_H
