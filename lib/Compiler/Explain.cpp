#include "Explain.h"

#include "einsum/Schedule/Target.h"

#include "llvm/ADT/STLExtras.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/ADT/StringMap.h"
#include "llvm/Support/Format.h"

using namespace einsum;
using llvm::ArrayRef;
using llvm::raw_ostream;
using llvm::StringRef;
using plan::Expr;
using plan::Step;

/// Three digits and a decimal prefix, such as "1.25 GB".
static std::string formatAmount(double amount, StringRef unit) {
  StringRef prefixes = " kMGTPEZY";
  for (; amount >= 999.5 && prefixes.size() > 1; amount /= 1000)
    prefixes = prefixes.drop_front();
  std::string text;
  llvm::raw_string_ostream(text)
      << llvm::format("%.3g ", amount) << prefixes.take_front().trim() << unit;
  return text;
}

namespace {
/// Prints and evaluates expressions over one function's symbols.
class Symbols {
public:
  explicit Symbols(const plan::Signature &signature, int multiprocessors = 1)
      : multiprocessors(multiprocessors) {
    for (const plan::Symbol &symbol : signature.symbols) {
      names.push_back(symbol.name);
      typical.push_back(symbol.typical.value_or(1));
    }
  }

  std::string str(const Expr &expr) const { return expr.str(names); }
  std::string str(ArrayRef<Expr> exprs, StringRef separator) const {
    return llvm::join(
        llvm::map_range(exprs, [&](const Expr &expr) { return str(expr); }),
        separator);
  }
  double evaluate(const Expr &expr) const {
    std::optional<int64_t> value = expr.evaluate({typical, multiprocessors});
    return value ? static_cast<double>(*value) : INFINITY;
  }

private:
  std::vector<std::string> names;
  std::vector<int64_t> typical;
  int multiprocessors;
};

struct Work {
  double flops = 0, read = 0, written = 0;

  void print(raw_ostream &os) const {
    os << formatAmount(flops, "flop") << ", " << formatAmount(read, "B")
       << " read, " << formatAmount(written, "B") << " written\n";
  }
};
} // namespace

static Work countWork(const Step &step, const Symbols &symbols) {
  std::vector<double> extents;
  double outputs = 1;
  double terms = 1;
  for (const Step::Loop &loop : step.loops) {
    extents.push_back(symbols.evaluate(loop.extent));
    (loop.isReduction ? terms : outputs) *= extents.back();
  }
  // The parts of a split sum share out its terms.
  if (step.window)
    terms /= extents[step.window->selector];

  auto countBytes = [&](ArrayRef<Step::Operand> operands) {
    double total = 0;
    for (const Step::Operand &operand : operands) {
      if (step.isFed(operand))
        continue;
      double elements = 1;
      double span = 1;
      for (auto [extent, stride] : llvm::zip_equal(extents, operand.strides)) {
        double distance = std::abs(symbols.evaluate(stride));
        elements *= distance == 0 ? 1 : extent;
        span += distance * std::max(extent - 1, 0.0);
      }
      total += std::min(elements, span) * plan::elementSize(operand.type);
    }
    return total;
  };
  double perTerm = countFlops(step.term) + !step.combiner.empty() +
                   step.combiner.starts_with("complex.");
  Work before =
      step.feeder.empty() ? Work() : countWork(step.feeder.front(), symbols);
  return {before.flops +
              outputs * (terms * perTerm + countFlops(step.epilogue)),
          before.read + countBytes(step.inputs), countBytes(step.outputs)};
}

void einsum::explainFunction(raw_ostream &os, const plan::Function &function,
                             ArrayRef<std::string> order) {
  const plan::Signature &signature = function.signature;
  Symbols symbols(signature);
  os << "function " << function.name << "\n";
  for (const plan::Tensor &tensor : signature.tensors) {
    StringRef role = tensor.role == plan::Role::Output ? "output" : "updated";
    os << "  " << (tensor.role == plan::Role::Input ? "input" : role) << " "
       << tensor.name << ": " << plan::elementName(tensor.type) << "["
       << symbols.str(tensor.shape, ", ") << "]\n";
  }
  for (const plan::Scalar &scalar : signature.scalars)
    os << "  scalar " << scalar.name << ": " << plan::elementName(scalar.type)
       << "\n";
  for (const plan::Symbol &symbol : signature.symbols)
    os << "  run-time " << symbol.name << ": figures below are for "
       << symbol.typical.value_or(1) << "\n";
  if (!order.empty())
    os << "order\n";
  for (auto [number, step] : llvm::enumerate(order))
    os << "  " << number + 1 << ". " << step << "\n";
}

static void explainConditions(raw_ostream &os, const plan::Signature &signature,
                              const plan::Variant &variant,
                              const Symbols &symbols) {
  if (!variant.alignmentGuards.empty()) {
    os << "  if aligned to " << variant.alignmentGuards.front().bytes
       << " bytes: ";
    llvm::interleaveComma(variant.alignmentGuards, os,
                          [&](const plan::AlignmentGuard &guard) {
                            os << signature.tensors[guard.tensor].name;
                          });
    os << "\n";
  }
  for (const Expr &guard : variant.guards)
    os << "  if "
       << (guard.op() == plan::Op::Less ? "offsets fit 32 bits"
                                        : symbols.str(guard))
       << "\n";
}

/// The steps of a chain come one after another, with "chip" between them.
static void explainStep(raw_ostream &os, const plan::Signature &signature,
                        const Step &step, bool feeds, const Symbols &symbols) {
  auto listOperands = [&](ArrayRef<Step::Operand> operands) {
    llvm::interleaveComma(operands, os, [&](const Step::Operand &operand) {
      if (step.isFed(operand) || (feeds && &operand == step.outputs.data()))
        os << "chip";
      else if (operand.address.tensor)
        os << signature.tensors[*operand.address.tensor].name;
      else
        os << "workspace+"
           << llvm::format("%.0f", symbols.evaluate(operand.address.offset));
    });
  };
  for (const Step &feeder : step.feeder) {
    explainStep(os, signature, feeder, /*feeds=*/true, symbols);
    os << "\n    then   ";
  }
  listOperands(step.inputs);
  if (step.inputs.empty())
    os << "a constant";
  os << " -> ";
  listOperands(step.outputs);

  std::array<std::vector<Expr>, 2> extents;
  for (const Step::Loop &loop : step.loops)
    extents[loop.isReduction].push_back(loop.extent);
  os << "\n    loops  "
     << (extents[0].empty() ? "1" : symbols.str(extents[0], " x "));
  if (!extents[1].empty())
    os << ", reducing " << symbols.str(extents[1], " x ");
}

static std::string getChainSchedule(const Step &step) {
  if (step.feeder.empty())
    return step.schedule;
  return getChainSchedule(step.feeder.front()) + " | " + step.schedule;
}

static void explainLaunch(raw_ostream &os, const plan::Signature &signature,
                          const plan::Launch &launch, const Step &step,
                          StringRef schedule, const Symbols &symbols) {
  os << "  kernel " << launch.kernel << ": ";
  explainStep(os, signature, step, /*feeds=*/false, symbols);
  os << "\n    tiles  " << schedule;
  double blocks = 1;
  for (const Expr &size : launch.grid)
    blocks *= symbols.evaluate(size);
  os << "\n    grid   " << llvm::format("%.0f", blocks)
     << (blocks == 1 ? " block" : " blocks") << " of "
     << launch.block[0] * launch.block[1] * launch.block[2] << " threads, "
     << formatAmount(launch.sharedBytes, "B") << " of shared memory\n";
}

void einsum::explainVariant(raw_ostream &os, const plan::Function &function,
                            const plan::Variant &variant,
                            ArrayRef<Step> steps) {
  const plan::Signature &signature = function.signature;
  Symbols symbols(signature, findTarget(variant.target)->multiprocessors);
  os << variant.target << ", " << variant.name << " variant\n";
  explainConditions(os, signature, variant, symbols);
  Work total;
  double launches = 0;
  // Steps that share a kernel may number their loops differently. Its name, and
  // so an override, stands for the first of them.
  llvm::StringMap<std::string> schedules;
  for (auto [number, launch, step] : llvm::enumerate(variant.launches, steps)) {
    bool isInLoop = variant.loopBegin <= number && number < variant.loopEnd;
    if (isInLoop && number == variant.loopBegin)
      os << "  for each of " << function.sliceCount << " slices\n";
    auto schedule =
        schedules.try_emplace(launch.kernel, getChainSchedule(step)).first;
    explainLaunch(os, signature, launch, step, schedule->second, symbols);
    Work work = countWork(step, symbols);
    work.print(os << "    work   ");
    if (number + 1 == variant.loopEnd)
      os << "  end of the loop\n";
    double times = isInLoop ? static_cast<double>(function.sliceCount) : 1;
    launches += times;
    total = {total.flops + (times * work.flops),
             total.read + (times * work.read),
             total.written + (times * work.written)};
  }
  total.print(os << "  total " << llvm::format("%.0f", launches)
                 << (launches == 1 ? " launch, " : " launches, "));
  os << "  workspace "
     << llvm::format("%.0f", symbols.evaluate(variant.workspaceBytes))
     << " bytes\n";
}
