#include "Forming.h"

#include "einsum/Dialect/Einsum/IR/Einsum.h"
#include "einsum/Dialect/Tile/IR/Tile.h"
#include "einsum/Host/Passes.h"

#include "llvm/Support/SaveAndRestore.h"

using namespace mlir;
using namespace einsum;

/// The search for the order of more operands than this may take seconds.
constexpr unsigned kMaxQuickOperands = 12;

static std::vector<std::string> listSteps(ModuleOp module) {
  std::vector<std::string> lines;
  module.walk([&](ContractOp step) {
    llvm::raw_string_ostream(lines.emplace_back())
        << step.getSubscripts() << "  gives " << step.getType()
        << (isa<func::FuncOp>(step->getParentOp()) ? "" : " in each slice");
  });
  return lines;
}

static unsigned countMostOperands(ModuleOp module) {
  unsigned most = 0;
  module.walk(
      [&](ContractOp op) { most = std::max(most, op.getNumOperands()); });
  return most;
}

static OrderObserver getObserver(const CompileOptions &options,
                                 OrderReport &report) {
  OrderObserver observer;
  if (options.progress)
    observer.progress = [&](const order::Progress &progress) {
      return options.progress({progress.fraction, progress.log2Cost});
    };
  if (options.explain && options.explainAs != ExplainFormat::Text)
    observer.found = [&](StringRef, const order::Network &network,
                         const order::Order &order, const order::Names &names) {
      if (!report.drawing.empty() && order.cost.log2() <= report.log2Cost)
        return;
      report.log2Cost = order.cost.log2();
      report.drawing = options.explainAs == ExplainFormat::SVG
                           ? order::drawSvg(network, order, names)
                           : order::drawGraphviz(network, order, names);
    };
  return observer;
}

/// Whether all chips take the first target's order: where it may cut slices,
/// and where a second search would be slow.
bool FunctionFormer::sharesOrder() const {
  const CompileOptions &options = session.options;
  return options.memoryLimit || options.minSlices > 1 ||
         options.searchSeconds > 0 ||
         countMostOperands(*start) > kMaxQuickOperands;
}

LogicalResult FunctionFormer::form(FormedFunction &formed,
                                   const VariantOptions &variant) {
  formed = {ordered ? ordered->clone() : start->clone()};
  ModuleOp module = *formed.module;
  SearchSetup search{effort, getObserver(session.options, formed.order),
                     budget};
  if (!ordered) {
    if (failed(session.run(module, Stage::Order, variant, search)))
      return failure();
    if (sharesOrder())
      ordered = module.clone();
  }
  if (failed(session.run(module, Stage::Permute, variant, search)))
    return failure();
  if (session.options.explain)
    formed.order.steps = listSteps(module);
  return session.run(module, Stage::FormKernels, Stage::Fit, variant, search);
}

/// If the function could not meet the memory limit: the smallest that it could.
static std::optional<double> getSmallestLimit(const FormedFunction &formed) {
  Operation &function = formed.module.get().getBody()->front();
  auto smallest = function.getAttrOfType<FloatAttr>(kSmallestLimitAttrName);
  return smallest ? std::optional(smallest.getValueAsDouble()) : std::nullopt;
}

/// The order, the padding and the chains all aim at the limit, so a refusal
/// cannot promise that its figure would be met. So before refusing, retry with
/// a budget of 0, and then with none. Neither attempt depends on the limit, so
/// the figure that is reported will compile.
LogicalResult FunctionFormer::formWithinLimit(Messages &messages) {
  auto attempt = [&](int64_t bytes, Messages &own) {
    MessageScope scope(own);
    budget = bytes;
    ordered = {};
    return succeeded(form(first, {session.targets.front()}));
  };
  int64_t limit = *session.options.memoryLimit;
  if (attempt(limit, messages))
    return success();
  if (!getSmallestLimit(first))
    return failure();
  double smallest = limit == 0 ? *getSmallestLimit(first) : HUGE_VAL;
  for (int64_t bytes : {0, -1}) {
    if (bytes == limit || (bytes < 0 && countMostOperands(*start) <= 2))
      continue;
    Messages own;
    bool isFormed = attempt(bytes, own);
    double figure = getSmallestLimit(first).value_or(HUGE_VAL);
    if (isFormed || figure < smallest)
      messages = std::move(own);
    if (isFormed)
      return success();
    smallest = std::min(smallest, figure);
  }
  return failure();
}

LogicalResult FunctionFormer::formFirst() {
  if (session.options.memoryLimit) {
    Messages messages;
    bool stopsEarly = session.stopsBy(Stage::Fit);
    llvm::SaveAndRestore pause(session.stop, std::optional<Stop>());
    LogicalResult status = formWithinLimit(messages);
    if (!stopsEarly) {
      session.messages.append(messages);
      return status;
    }
    // To show the IR, the attempt that counted runs again, up to the stop.
    if (failed(status))
      budget.reset();
    ordered = {};
  }
  return form(first, {session.targets.front()});
}

static bool isSlicedForTarget(const FormedFunction &formed) {
  return formed.get()->hasAttr(tile::slicedForTargetAttrName);
}

const FormedFunction *FunctionFormer::formFor(const VariantOptions &variant) {
  const Target &firstTarget = *session.targets.front();
  if (variant.target == &firstTarget && !variant.portable)
    return &first;
  auto [entry, isNew] = others.try_emplace({variant.target, variant.portable});
  FormedFunction &own = entry->second;
  if (!isNew)
    return own.module ? &own : &first;

  Messages messages;
  if (!isSlicedForTarget(first)) {
    MessageScope scope(messages);
    if (failed(form(own, variant)) && !getSmallestLimit(own)) {
      session.messages.append(
          {messages.error + " (for " + variant.target->name.str() + ")"});
      return nullptr;
    }
  }
  bool takesFirst =
      !own.module || getSmallestLimit(own) || isSlicedForTarget(own);
  if (takesFirst)
    own = {};
  // Remarks on portable code would read as if about the targets.
  if (variant.portable)
    return takesFirst ? &first : &own;
  if (takesFirst) {
    emitRemark(first.get().getLoc())
        << "on " << variant.target->name << ", '" << first.get().getName()
        << "' has the kernels that were formed for " << firstTarget.name
        << ", so that both cut the same slices and meet the same memory limit";
    return &first;
  }
  for (const std::string &remark : messages.remarks)
    if (!llvm::is_contained(session.messages.remarks, remark))
      session.messages.remarks.push_back(remark + " (for " +
                                         variant.target->name.str() + ")");
  return &own;
}
