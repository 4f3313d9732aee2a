#include "Forming.h"

#include "einsum/Dialect/Einsum/IR/Einsum.h"
#include "einsum/Dialect/Einsum/Transforms/OrderObserver.h"
#include "einsum/Dialect/Einsum/Transforms/Passes.h"
#include "einsum/Host/Passes.h"

using namespace mlir;
using namespace einsum;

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

  LogicalResult form(ModuleOp module, std::optional<int64_t> orderBudget = {}) {
    return session.runPasses(module, [&](PassManager &manager) {
      addFormingPasses(manager, options, *session.targets.front(), effort,
                       getObserver(), orderBudget);
      if (options.explain)
        afterPass(manager, "einsum-permute-indices", [this](Operation *op) {
          auto function = cast<func::FuncOp>(op);
          listSteps(function, reports[function.getName()].steps);
        });
    });
  }

  /// Appends the host function of `source` to `result`.
  ///
  /// The order depends on the limit, so a refusal cannot promise that its
  /// figure would be met. Before one is final, the leanest and the fastest
  /// order are tried too: they are the same under any limit, and so are their
  /// figures.
  LogicalResult formWithinLimit(func::FuncOp source, ModuleOp result) {
    SmallVector<int64_t> budgets = {*options.memoryLimit};
    if (llvm::any_of(source.getOps<ContractOp>(),
                     [](ContractOp op) { return op.getNumOperands() > 2; }))
      budgets.append({0, -1});
    std::pair<double, Messages> refusal(HUGE_VAL, {});
    for (auto [attempt, budget] : llvm::enumerate(budgets)) {
      if (attempt == 0 && budget == 0 && budgets.size() > 1)
        continue;
      reports.erase(source.getName());
      OwningOpRef<ModuleOp> module = copyToModule(source);
      Messages messages;
      bool isFormed = [&] {
        MessageScope scope(messages);
        return succeeded(form(*module, budget));
      }();
      Operation &function = module->getBody()->front();
      auto smallest = function.getAttrOfType<FloatAttr>(kSmallestLimitAttrName);
      if (isFormed || (!smallest && refusal.second.error.empty())) {
        session.messages.append(messages);
        function.moveBefore(result.getBody(), result.getBody()->end());
        return success(isFormed);
      }
      if (smallest &&
          (attempt <= 1 || smallest.getValueAsDouble() < refusal.first))
        refusal = {smallest.getValueAsDouble(), std::move(messages)};
    }
    session.messages.append(refusal.second);
    return failure();
  }

private:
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
    return former.form(*module);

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
                        : former.form(*copyToModule(&op))))
      return failure();
  }
  module = std::move(result);
  return success();
}
