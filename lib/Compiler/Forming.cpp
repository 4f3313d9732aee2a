// The search for an order knows one contraction. It does not see a function's
// other values, or the gaps between buffers, so the workspace is measured and
// the search runs again with a smaller budget until it fits.

#include "Forming.h"

#include "einsum/Dialect/Einsum/IR/Einsum.h"
#include "einsum/Dialect/Einsum/Transforms/OrderObserver.h"
#include "einsum/Dialect/Einsum/Transforms/Passes.h"
#include "einsum/Target/Plan/TranslateToPlan.h"
#include "einsum/Transforms/Passes.h"

using namespace mlir;
using namespace einsum;

/// The share of its budget that each further search keeps, at most.
constexpr double kBudgetShares[] = {0.875, 0.75, 0.5, 0.25, 0.125};
/// Binds only on orders that could not be compiled at all.
constexpr int64_t kNoBudget = int64_t{1} << 50;

static void listSteps(func::FuncOp function, std::vector<std::string> &lines) {
  function.walk([&](ContractOp step) {
    llvm::raw_string_ostream(lines.emplace_back())
        << step.getSubscripts() << "  gives " << step.getType()
        << (step->getParentOp() == function ? "" : " in each slice");
  });
}

namespace {
class Former {
public:
  Former(Session &session, const std::string &effort, OrderReports &reports)
      : session(session), options(session.options), effort(effort),
        reports(reports) {}

  LogicalResult form(ModuleOp module, std::optional<int64_t> budget) {
    CompileOptions budgeted = options;
    budgeted.memoryLimit = budget;
    return session.runPasses(module, [&](PassManager &manager) {
      addFormingPasses(manager, budgeted, *session.targets.front(), effort,
                       getObserver());
      if (options.explain)
        afterPass(manager, "einsum-permute-indices", [this](Operation *op) {
          auto function = cast<func::FuncOp>(op);
          listSteps(function, reports[function.getName()].steps);
        });
    });
  }

  /// Appends the host function of `source` to `result`.
  LogicalResult formWithinLimit(func::FuncOp source, ModuleOp result) {
    int64_t limit = *options.memoryLimit;
    ArrayRef<double> shares = kBudgetShares;
    for (int64_t budget = limit; budget > 0;) {
      FailureOr<int64_t> bytes = attempt(source, budget, result);
      if (failed(bytes) || *bytes <= limit)
        return bytes;
      double share = shares.empty() ? 0 : shares.consume_front();
      budget =
          std::min(budget - (*bytes - limit),
                   static_cast<int64_t>(share * static_cast<double>(budget)));
    }
    // Every limit comes to these two attempts, so their figures can always be
    // met. Fusion can make the fastest order leaner than the leanest.
    int64_t smallest = INT64_MAX;
    for (int64_t budget : {int64_t{0}, kNoBudget}) {
      FailureOr<int64_t> bytes = attempt(source, budget, result);
      if (failed(bytes) || *bytes <= limit)
        return bytes;
      smallest = std::min(smallest, *bytes);
    }
    return emitError(source.getLoc())
           << "'" << source.getName() << "' cannot meet the memory limit of "
           << limit << " bytes; the smallest limit that it can meet is "
           << smallest;
  }

private:
  /// Returns the workspace that `source` needs when searched with `budget`. If
  /// that is within the limit, appends its host function to `result`.
  FailureOr<int64_t> attempt(func::FuncOp source, int64_t budget,
                             ModuleOp result) {
    reports.erase(source.getName());
    OwningOpRef<ModuleOp> module = copyToModule(source);
    Messages messages;
    FailureOr<int64_t> bytes = formAndMeasure(*module, budget, messages);
    if (succeeded(bytes) && *bytes > *options.memoryLimit)
      return bytes;
    session.messages.append(messages);
    if (succeeded(bytes))
      module->getBody()->front().moveBefore(result.getBody(),
                                            result.getBody()->end());
    return bytes;
  }

  FailureOr<int64_t> formAndMeasure(ModuleOp module, int64_t budget,
                                    Messages &messages) {
    MessageScope scope(messages);
    if (failed(form(module, budget)))
      return failure();
    OwningOpRef<ModuleOp> planned = module.clone();
    if (failed(session.runPasses(*planned, [](PassManager &manager) {
          manager.addNestedPass<func::FuncOp>(createPlanWorkspacePass());
        })))
      return failure();
    return getTypicalWorkspace(*planned->getOps<func::FuncOp>().begin());
  }

  OrderObserver getObserver() {
    OrderObserver observer;
    if (options.progress)
      observer.progress = [this](const order::Progress &progress) {
        return options.progress({progress.fraction, progress.log2Cost});
      };
    if (options.explain && options.explainAs != ExplainFormat::Text)
      observer.found = [this](StringRef function, const order::Network &network,
                              const order::Order &order,
                              const order::Names &names) {
        OrderReport &report = reports[function];
        if (!report.drawing.empty() && order.cost.log2() <= report.log2Cost)
          return;
        report.log2Cost = order.cost.log2();
        report.drawing = options.explainAs == ExplainFormat::SVG
                             ? order::drawSvg(network, order, names)
                             : order::drawGraphviz(network, order, names);
      };
    return observer;
  }

  Session &session;
  const CompileOptions &options;
  const std::string &effort;
  OrderReports &reports;
};
} // namespace

LogicalResult einsum::formHostFunctions(Session &session,
                                        OwningOpRef<ModuleOp> &module,
                                        const std::string &effort,
                                        OrderReports &reports) {
  Former former(session, effort, reports);
  if (!session.options.memoryLimit)
    return former.form(*module, std::nullopt);

  // Once calls are inlined, each function stands alone.
  if (failed(session.runPasses(*module, [&](PassManager &manager) {
        manager.addPass(
            createEinsumSimplify(getSimplifyOptions(session.options)));
      })))
    return failure();
  OwningOpRef<ModuleOp> result = ModuleOp::create(module->getLoc());
  (*result)->setAttrs((*module)->getAttrDictionary());
  for (Operation &op : *module->getBody()) {
    auto function = dyn_cast<func::FuncOp>(op);
    if (failed(function ? former.formWithinLimit(function, *result)
                        : former.form(*copyToModule(&op), std::nullopt)))
      return failure();
  }
  module = std::move(result);
  return success();
}
