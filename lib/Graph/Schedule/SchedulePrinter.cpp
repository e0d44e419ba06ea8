#include "Graph/Schedule/Schedule.h"

#include "Graph/IR/Printer.h"
#include "Support/Error.h"
#include "llvm/ADT/StringExtras.h"

using namespace mlir;

namespace tenon::tuned {
namespace {

/// "1 row" or "6 rows".
std::string counted(int64_t count, const char *noun) {
  return concatenate(count, " ", noun, count == 1 ? "" : "s");
}

class SchedulePrinter {
public:
  SchedulePrinter(raw_ostream &out, MLIRContext *context)
      : out(out), printer(out), any(context) {
    printer.name(any.stepsLeft(), "rest");
  }

  void print(const Group &group) {
    std::vector<Stage> stages;
    for (const Group::Member &member : group.members)
      printer.declareBuffers(
          stages.emplace_back(plannedStage(group, member, any)), 2);
    out << "  group " << group.name() << "\n";
    if (group.sharesLoops())
      printSharing(group);
    if (group.bands)
      printBands(*group.bands);
    for (auto [member, stage] : llvm::zip(group.members, stages)) {
      FlatStage flat = FlatStage::of(stage);
      loops = flat.loops;
      out << "    stage " << stage.name() << "\n";
      if (stage.onlyIfNaN)
        line("only if ", printer.nameOf(*stage.onlyIfNaN), " is NaN");
      if (group.bands)
        line("band: ",
             text(group.bands->members[&member - group.members.data()].rows));
      printer.printBody(flat, kIndent);
      // In a group, a task is one block and runs each member in full.
      showsTasks = group.members.size() == 1;
      std::visit([&](const auto &plan) { print(plan); }, member.plan);
    }
  }

private:
  static constexpr unsigned kIndent = 6;
  using Role = std::pair<const char *, ArrayRef<int>>;

  template <typename... Parts> void line(const Parts &...parts) {
    out.indent(kIndent) << concatenate(parts...) << "\n";
  }
  std::string text(ArrayRef<int> chosen) const {
    return Printer::text(loops, chosen);
  }

  static std::string text(const Rows &rows) {
    return concatenate("from ", rows.first, " to ", rows.end, ", then ",
                       rows.rate, " more for each unit");
  }

  void printBands(const Bands &bands) {
    out << "    bands: " << printer.text(product(bands.images)) << " x "
        << printer.text(bands.units) << " units, " << printer.text(bands.length)
        << " at a time\n";
    for (const auto &[buffer, window] : bands.windows)
      if (window.rowAxis >= 0)
        out << "    window: " << printer.nameOf(*window.band) << " holds "
            << printer.nameOf(*buffer) << " " << text(window.rows)
            << ", and keeps " << window.kept << "\n";
  }

  void printSharing(const Group &group) {
    const Group::Member &first = group.members[0];
    out << "    shared loops: ";
    llvm::interleaveComma(first.loops, out, [&](int loop) {
      out << printer.text(first.stage->extent(loop));
    });
    out << " in blocks of " << printer.text(group.blockSteps) << "\n";
    for (const auto &[buffer, scratch] : group.scratch)
      out << "    scratch: " << printer.nameOf(*scratch.block)
          << " holds one block of " << printer.nameOf(*buffer) << "\n";
    for (const Group::Stream &stream : group.prefetched)
      out << "    prefetch: the next block of "
          << printer.nameOf(
                 *accessOf(*group.members[stream.member].stage, stream).buffer)
          << "\n";
  }

  void printRoles(std::initializer_list<Role> roles) {
    SmallVector<std::string> parts;
    for (auto [role, chosen] : roles)
      if (!chosen.empty())
        parts.push_back(concatenate(role, " ", text(chosen)));
    if (!parts.empty())
      line("roles: ", llvm::join(parts, ", "));
  }

  void printTile(const MicroKernel &micro, int64_t height, int64_t vectors,
                 int64_t unrolling) {
    line("tile: ", counted(height, "row"), " x ", counted(vectors, "vector"),
         " of ", micro.lanes, ", by ", micro.name(), ", unrolled ", unrolling);
  }

  std::string tileOf(const LoopsPlan &plan) const {
    std::string tile =
        plan.lanes ? concatenate(counted(plan.vectors, "vector"), " of ",
                                 plan.lanes, " along ", text(plan.vectorLoop))
                   : "1 scalar";
    if (plan.pointLoop >= 0)
      tile += concatenate(" x ", counted(plan.points, "point"), " along ",
                          text(plan.pointLoop));
    if (plan.transposes)
      tile += ", transposed";
    if (plan.interleaves)
      tile += ", interleaved";
    if (plan.unrollsReduction)
      tile += ", " + text(plan.reduced.back()) + " unrolled";
    return tile;
  }

  void print(const LoopsPlan &plan) {
    line("kernel: vector loops");
    printRoles({{"parallel", plan.parallel}, {"reduced", plan.reduced}});
    line("tile: ", tileOf(plan));
    if (plan.overlapsTail)
      line("tail: a partial vector moves back to be whole");
    if (plan.looksAhead)
      line("prefetch: the group's next block");
    if (showsTasks && !plan.parallel.empty())
      line("task: ", counted(plan.chunk, "step"), " of ",
           text(plan.parallel[plan.cut]));
    if (showsTasks && plan.parts > 1)
      line("task: one of up to ", plan.parts, " parts of ",
           text(plan.reduced.front()));
  }

  void print(const TiledPlan &plan) {
    line("kernel: tiled product");
    printRoles({{"outer", plan.outer},
                {"rows", plan.rows},
                {"across", plan.across},
                {"columns", plan.column},
                {"scaled blocks", plan.scaledBlocks},
                {"depth", plan.depth}});
    printTile(plan.micro, plan.height, plan.vectors, plan.unrolling);
    if (plan.saturation)
      line("twice: the steps that could saturate");
    if (plan.isDecoded && !plan.heights.empty())
      line("decoding: in registers, for up to ",
           counted(plan.heights[0].rows, "row"));
    if (plan.pairSums)
      line("scaling: a block's rows, into ", plan.copyBytes, " bytes");
    if (!plan.copyHeights.empty())
      line("decoding: a panel at a time, into ", plan.copyBytes, " bytes");
    line("block: ", counted(plan.tilesInBlock, "tile"), " x ",
         plan.splitsPanels ? "1 panel" : "all panels");
    const TiledPlan::Height &tallest =
        (plan.copyHeights.empty() ? plan.heights : plan.copyHeights).front();
    if (tallest.prefetchLines)
      line("prefetch: the next panel, ", counted(tallest.prefetchLines, "line"),
           " at a time");
    line("epilogue: ", plan.epilogueRows
                           ? counted(plan.epilogueRows, "row") + " at a time"
                           : "from registers");
  }

  void print(const BlockedPlan &plan) {
    line("kernel: blocked product");
    printRoles(
        {{"outer", plan.outer},
         {"rows", plan.rows},
         {"columns", plan.columns},
         {"depth", plan.depth},
         {"by cache lines",
          plan.splitLoop < 0 ? ArrayRef<int>() : ArrayRef(plan.splitLoop)}});
    printTile(plan.micro, plan.height, plan.vectors, plan.unrolling);
    line("block: at most ", plan.mostTiles, " tiles x ", plan.mostColumns,
         " columns x ", plan.mostDepth, " of the depth, ", plan.mostRight,
         " right elements");
  }

  void print(const SparsePlan &plan) {
    line("kernel: sparse product");
    printRoles({{"outer", plan.outer},
                {"rows", plan.row},
                {"columns", plan.column},
                {"depth", plan.depth}});
    line("tile: bands of ", plan.full.rows, " or ", plan.few.rows,
         " rows, in vectors of ", plan.lanes);
    line("block: ", plan.taskColumns, " columns x ", plan.blockSteps, " of ",
         text(plan.depth[0]));
  }

  void print(const AttentionPlan &plan) {
    line("kernel: attention");
    printRoles({{"outer", plan.outer},
                {"rows", plan.rows},
                {"keys", plan.keys},
                {"depth", plan.depth},
                {"columns", plan.column}});
    line("tile: ", plan.height, " keys or columns x ",
         counted(plan.vectors, "vector"), " of ", plan.micro.lanes, " rows");
    line("few rows: up to ", plan.fewRows, ", one by one");
    if (plan.parts[AttentionPlan::Mask])
      line("skips: blocks of keys that are masked");
  }

  raw_ostream &out;
  Printer printer;
  AnyBlock any;
  /// Of the stage at hand.
  SmallVector<Loop, 4> loops;
  bool showsTasks = false;
};

} // namespace

void Schedule::print(raw_ostream &out) const {
  if (groups.empty())
    return;
  SchedulePrinter printer(
      out, groups[0].members[0].stage->output()->element.getContext());
  for (const Group &group : groups)
    printer.print(group);
}

} // namespace tenon::tuned
