#include "GPU/Schedule/Schedule.h"

#include "GPU/Schedule/Costs.h"
#include "Graph/IR/Printer.h"
#include "Support/Error.h"
#include "llvm/ADT/StringExtras.h"

using namespace mlir;

namespace tenon::gpu {
namespace {

class PlanPrinter {
public:
  explicit PlanPrinter(raw_ostream &out) : out(out), printer(out) {}

  void print(const Schedule::Placed &placed) {
    printer.declareBuffers(*placed.stage, 2);
    out << "  stage " << placed.stage->name() << "\n";
    if (!placed.plan)
      return line("on the CPU: ",
                  placed.refusal.empty()
                      ? "the host needs it for a size or a check"
                      : placed.refusal);
    print(placed.plan->kernel);
    if (!placed.plan->few)
      return;
    out << "  or, if " << printer.text(placed.plan->rows) << " is at most "
        << cost::kFewRows << "\n";
    print(*placed.plan->few);
  }

private:
  static constexpr unsigned kIndent = 4;

  template <typename... Parts> void line(const Parts &...parts) {
    out.indent(kIndent) << concatenate(parts...) << "\n";
  }

  void printRoles(const FlatStage &stage,
                  ArrayRef<std::pair<const char *, Loops>> roles) {
    SmallVector<std::string> parts;
    for (const auto &[role, loops] : roles)
      if (!loops.empty())
        parts.push_back(
            concatenate(role, " ", tuned::Printer::text(stage.loops, loops)));
    line("roles: ", parts.empty() ? "none" : llvm::join(parts, ", "));
  }

  void print(const Kernel &kernel) {
    printer.printBody(kernel.stage, kIndent);
    std::visit([&](const auto &plan) { print(kernel.stage, plan); },
               kernel.plan);
    if (kernel.parts != 1)
      line("parts: ", printer.text(kernel.parts));
  }

  void print(const FlatStage &stage, const PointsPlan &plan) {
    line("kernel: a ", plan.bySubgroup ? "subgroup" : "thread",
         " for each point");
    printRoles(stage, {{"points", plan.points},
                       {"together", plan.together},
                       {"depth", plan.depth},
                       {"run", plan.run}});
  }

  void print(const FlatStage &stage, const ProductPlan &plan) {
    line("kernel: tiled product",
         plan.triesMatrices ? ", with cooperative matrices if there are any"
                            : "");
    printRoles(stage, {{"batch", plan.batch},
                       {"rows", plan.rows.own},
                       {"columns", plan.columns.own},
                       {"depth", stage.reductionLoops()}});
    line("tile: ", plan.rows.tile, " x ", plan.columns.tile);
  }

  void print(const FlatStage &stage, const AttentionPlan &plan) {
    line("kernel: attention, ", plan.queries, " at a time");
    printRoles(stage, {{"heads", plan.heads},
                       {"rows", plan.rows},
                       {"width", {plan.width}},
                       {"inner", plan.inner},
                       {"run", plan.run}});
  }

  raw_ostream &out;
  tuned::Printer printer;
};

} // namespace

void Schedule::print(raw_ostream &out) const {
  PlanPrinter printer(out);
  for (const Placed &placed : stages)
    printer.print(placed);
}

} // namespace tenon::gpu
