// Every front end spells argmax differently, so the body is run, not matched.
// If it only compares and selects, its behaviour depends only on how a term is
// ordered against the running values, and a few small numbers try every order.

#include "Search.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/IR/Matchers.h"

#include <cmath>

using namespace mlir;
using namespace einsum;
using NaNs = Search::NaNs;
using Tie = Search::Tie;

static bool isExtremum(Operation *op) {
  return isa<arith::MaximumFOp, arith::MinimumFOp, arith::MaxNumFOp,
             arith::MinNumFOp, arith::MaxSIOp, arith::MinSIOp, arith::MaxUIOp,
             arith::MinUIOp>(op);
}

/// The one value of a term that `result` may change to. Else null.
static Value findOffered(const RunningValues &body, unsigned result) {
  Value offered;
  llvm::SetVector<Value> choices;
  choices.insert(body.getNext(result));
  for (size_t next = 0; next < choices.size(); ++next) {
    Value choice = choices[next];
    Operation *op = choice.getDefiningOp();
    if (choice == body.getRunning(result))
      continue;
    if (body.isTerm(choice) && !offered)
      offered = choice;
    else if (!body.isTerm(choice) && op &&
             (isa<arith::SelectOp>(op) || isExtremum(op)))
      choices.insert_range(op->getOperands().take_back(2));
    else
      return nullptr;
  }
  return offered;
}

namespace {
/// Runs one step of the body on small numbers.
class Trial {
public:
  /// What a step did.
  struct Outcome {
    double key = 0;
    /// Whether the payloads became the term's.
    bool takes = false;
  };

  Trial(const RunningValues &body, ArrayRef<Search::Member> members)
      : body(body), members(members), isUnsigned(members.size()) {}

  /// The running payloads are 1, and the term offers `payload` for each.
  Outcome run(double runningKey, double key, double payload) {
    known.clear();
    for (auto [place, member] : llvm::enumerate(members)) {
      known[body.getRunning(member.result)] = {place == 0 ? runningKey : 1,
                                               place};
      known[member.offered] = {place == 0 ? key : payload, place};
    }
    isValid &= known.size() == 2 * members.size();
    auto next = llvm::map_to_vector(members, [&](const Search::Member &member) {
      return evaluate(body.getNext(member.result)).number;
    });
    isValid &= llvm::all_equal(llvm::drop_begin(next));
    return {next.front(), next.size() > 1 && next.back() != 1};
  }

  /// Whether every step so far only compared and selected, and moved all the
  /// payloads together.
  bool isValid = true;
  /// Whether an op said that its operands are never NaN.
  bool promisesNumbers = false;
  bool comparesUnsigned(size_t member) const {
    return isUnsigned[member].value_or(false);
  }

private:
  /// A value of one of the members, or else a truth value.
  struct Number {
    double number = 0;
    std::optional<size_t> member;
  };

  Number evaluate(Value value) {
    if (auto found = known.find(value); found != known.end())
      return found->second;
    if (APInt truth; value.getType().isInteger(1) &&
                     matchPattern(value, m_ConstantInt(&truth)))
      return {static_cast<double>(truth.isOne())};
    Operation *op = value.getDefiningOp();
    if (!isValid || !op || op->getNumOperands() == 0)
      return reject();
    auto operands = llvm::map_to_vector(
        op->getOperands(), [&](Value operand) { return evaluate(operand); });
    Number result = apply(op, operands);
    known[value] = result;
    return result;
  }

  Number reject() {
    isValid = false;
    return {};
  }

  Number apply(Operation *op, ArrayRef<Number> operands) {
    const Number &lhs = operands.front(), &rhs = operands.back();
    if (isa<arith::SelectOp>(op))
      return lhs.member ? reject() : operands[lhs.number != 0 ? 1 : 2];
    if (lhs.member != rhs.member)
      return reject();
    if (!lhs.member)
      return applyLogic(op, lhs.number != 0, rhs.number != 0);
    // With several payloads, the order of one would not settle the others.
    if (*lhs.member != 0 && members.size() > 2)
      return reject();
    return *lhs.member == 0 || !isa<FloatType>(op->getOperand(0).getType())
               ? applyOrder(op, *lhs.member, lhs.number, rhs.number)
               : reject();
  }

  Number applyLogic(Operation *op, bool lhs, bool rhs) {
    if (!isa<arith::AndIOp, arith::OrIOp, arith::XOrIOp>(op))
      return reject();
    bool truth = isa<arith::AndIOp>(op)  ? lhs && rhs
                 : isa<arith::OrIOp>(op) ? lhs || rhs
                                         : lhs != rhs;
    return {static_cast<double>(truth)};
  }

  Number applyOrder(Operation *op, size_t member, double lhs, double rhs) {
    // Small numbers would hide a mix of signed and unsigned comparisons.
    auto noteSign = [&](bool unsignedly) {
      isValid &= isUnsigned[member].value_or(unsignedly) == unsignedly;
      isUnsigned[member] = unsignedly;
    };
    if (auto flags = dyn_cast<arith::ArithFastMathInterface>(op))
      promisesNumbers |= arith::bitEnumContainsAny(
          flags.getFastMathFlagsAttr().getValue(), arith::FastMathFlags::nnan);
    if (isa<math::IsNaNOp>(op))
      return {static_cast<double>(std::isnan(lhs))};
    if (auto compare = dyn_cast<arith::CmpFOp>(op))
      return {static_cast<double>(arith::applyCmpPredicate(
          compare.getPredicate(), APFloat(lhs), APFloat(rhs)))};
    if (auto compare = dyn_cast<arith::CmpIOp>(op)) {
      StringRef name = arith::stringifyCmpIPredicate(compare.getPredicate());
      if (name != "eq" && name != "ne")
        noteSign(name.starts_with("u"));
      return {static_cast<double>(arith::applyCmpPredicate(
          compare.getPredicate(), APInt(8, static_cast<uint64_t>(lhs)),
          APInt(8, static_cast<uint64_t>(rhs))))};
    }
    if (!isExtremum(op))
      return reject();
    if (isa<IntegerType>(op->getResult(0).getType()))
      noteSign(isa<arith::MaxUIOp, arith::MinUIOp>(op));
    if (isa<arith::MaximumFOp, arith::MinimumFOp>(op) && std::isnan(lhs + rhs))
      return {NAN, member};
    bool isMax = isa<arith::MaximumFOp, arith::MaxNumFOp, arith::MaxSIOp,
                     arith::MaxUIOp>(op);
    return {isMax ? std::fmax(lhs, rhs) : std::fmin(lhs, rhs), member};
  }

  const RunningValues &body;
  ArrayRef<Search::Member> members;
  SmallVector<std::optional<bool>> isUnsigned;
  DenseMap<Value, Number> known;
};

/// What the body does for one pair of keys, whatever the payloads are.
struct Behaviour {
  /// Whether the key becomes the term's. False if the two are alike.
  bool takesKey = false;
  /// `First` if it never takes the term's payloads, and `Last` if it always
  /// does.
  Tie payloads = Tie::First;
};
} // namespace

static Behaviour observe(Trial &trial, double runningKey, double key) {
  auto takesKey = [&](Trial::Outcome outcome) {
    return outcome.key != runningKey &&
           !(std::isnan(outcome.key) && std::isnan(runningKey));
  };
  Trial::Outcome less = trial.run(runningKey, key, 0),
                 same = trial.run(runningKey, key, 1),
                 more = trial.run(runningKey, key, 2);
  trial.isValid &=
      llvm::all_equal({takesKey(less), takesKey(same), takesKey(more)});
  if (less.takes == more.takes)
    return {takesKey(same), less.takes ? Tie::Last : Tie::First};
  return {takesKey(same),
          less.takes ? Tie::LeastPayload : Tie::GreatestPayload};
}

/// Fills in `search`, whose first member is to be its key.
static bool classify(const RunningValues &body, Search &search) {
  Trial trial(body, search.members);
  auto movesTogether = [&](Behaviour step) {
    return search.members.size() == 1 ||
           step.payloads == (step.takesKey ? Tie::Last : Tie::First);
  };
  Behaviour greater = observe(trial, 1, 2), less = observe(trial, 1, 0);
  search.seeksGreatest = greater.takesKey;
  search.tie = search.nanTie = observe(trial, 1, 1).payloads;
  if (greater.takesKey == less.takesKey || !movesTogether(greater) ||
      !movesTogether(less))
    return false;

  if (isa<FloatType>(search.members.front().offered.getType()) &&
      !trial.promisesNumbers) {
    Behaviour toNaN = observe(trial, 1, NAN), fromNaN = observe(trial, NAN, 1);
    search.nanTie = observe(trial, NAN, NAN).payloads;
    bool sticks = !fromNaN.takesKey && search.nanTie == Tie::First;
    if (!movesTogether(fromNaN))
      return false;
    if (movesTogether(toNaN) && toNaN.takesKey)
      search.nans = fromNaN.takesKey ? NaNs::Restart : NaNs::Win;
    else if (movesTogether(toNaN) && (fromNaN.takesKey || sticks))
      search.nans = NaNs::Lose;
    else if (toNaN.takesKey && toNaN.payloads == Tie::First && sticks)
      search.nans = NaNs::Freeze;
    else
      return false;
  }
  for (auto [place, member] : llvm::enumerate(search.members))
    member.isUnsigned = trial.comparesUnsigned(place);
  return trial.isValid;
}

std::optional<Search> einsum::matchSearch(const RunningValues &body,
                                          ArrayRef<unsigned> group) {
  SmallVector<Search::Member> members;
  for (unsigned result : group) {
    members.push_back({result, findOffered(body, result)});
    if (!members.back().offered)
      return std::nullopt;
  }
  for (size_t key = 0; key < members.size(); ++key) {
    Search search{members};
    std::swap(search.members.front(), search.members[key]);
    if (classify(body, search))
      return search;
  }
  return std::nullopt;
}
