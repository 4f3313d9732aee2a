// A search as a reduction. Its state is the best term: the key, the term's
// position in each reduction loop if ties need it, and the payloads.

#include "Search.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Linalg/IR/Linalg.h"
#include "mlir/IR/IRMapping.h"

using namespace mlir;
using namespace einsum;
using FloatIs = arith::CmpFPredicate;
using IntegerIs = arith::CmpIPredicate;
using Kind = arith::AtomicRMWKind;
using NaNs = Search::NaNs;
using Tie = Search::Tie;
using Values = Reduction::Values;

static bool isByPosition(Tie tie) {
  return tie == Tie::First || tie == Tie::Last;
}

/// The op that gives the greater, or the lesser, of two integers.
static Kind getIntegerExtremum(bool greatest, bool isUnsigned) {
  if (greatest)
    return isUnsigned ? Kind::maxu : Kind::maxs;
  return isUnsigned ? Kind::minu : Kind::mins;
}

/// Whether the integer `lhs` is strictly the greater, or the lesser.
static Value buildBeats(ImplicitLocOpBuilder &b, Value lhs, Value rhs,
                        bool greatest, bool isUnsigned) {
  if (!greatest)
    std::swap(lhs, rhs);
  return arith::CmpIOp::create(b, isUnsigned ? IntegerIs::ugt : IntegerIs::sgt,
                               lhs, rhs);
}

/// `better || (equal && tie)`.
static Value breakTie(ImplicitLocOpBuilder &b, Value better, Value equal,
                      Value tie) {
  return arith::OrIOp::create(b, better, arith::AndIOp::create(b, equal, tie));
}

namespace {
class SearchState {
public:
  SearchState(const RunningValues &body, const Search &search);

  SmallVector<Type> types;
  SmallVector<Attribute> identity;

  Values buildTerm(ImplicitLocOpBuilder b, Reduction::Import import) const;
  Values buildMerge(ImplicitLocOpBuilder b, ValueRange lhs,
                    ValueRange rhs) const;
  /// `initial` and the result are in the order of the members.
  Values buildFinish(ImplicitLocOpBuilder b, ValueRange totals,
                     Values initial) const;

private:
  void addPositions(linalg::LinalgOp op);
  std::optional<size_t> findAmongPositions(Value payload) const;
  Kind getKeyExtremum() const;
  /// The identity's key is a NaN if those lose, and else the worst number. It
  /// ties with such terms, and this rule must make it lose to them.
  Tie getIdentityTie() const {
    return search.nans == NaNs::Lose ? search.nanTie : search.tie;
  }
  Value winsTie(ImplicitLocOpBuilder &b, Tie tie, ValueRange lhs,
                ValueRange rhs) const;
  Value wins(ImplicitLocOpBuilder &b, ValueRange lhs, ValueRange rhs) const;

  Search search;
  /// The body's values for each member, before and after a step.
  Values running, next;
  /// The body's value for each value of the state.
  Values offered;
  /// They follow the key, the outermost loop's first.
  size_t positions = 0;
  /// Where each member is in the state.
  SmallVector<size_t> places;
};
} // namespace

SearchState::SearchState(const RunningValues &body, const Search &search)
    : search(search) {
  linalg::LinalgOp op = body.getOp();
  OpBuilder b(op.getContext());
  for (auto [number, member] : llvm::enumerate(search.members)) {
    running.push_back(body.getRunning(member.result));
    next.push_back(body.getNext(member.result));
    if (number == 1 &&
        (isByPosition(search.tie) || isByPosition(search.nanTie)))
      addPositions(op);
    std::optional<size_t> shared =
        number == 0 ? std::nullopt : findAmongPositions(member.offered);
    places.push_back(shared.value_or(types.size()));
    if (shared)
      continue;
    Type type = member.offered.getType();
    offered.push_back(member.offered);
    types.push_back(type);
    if (number != 0 && isByPosition(getIdentityTie())) {
      identity.push_back(getZeroConstant(type));
      continue;
    }
    Kind kind =
        number == 0
            ? getKeyExtremum()
            : getIntegerExtremum(getIdentityTie() == Tie::GreatestPayload,
                                 member.isUnsigned);
    identity.push_back(arith::getIdentityValueAttr(kind, type, b, op.getLoc()));
  }
}

void SearchState::addPositions(linalg::LinalgOp op) {
  OpBuilder b = OpBuilder::atBlockBegin(op.getBlock());
  SmallVector<int64_t> extents = op.getStaticLoopRanges();
  SmallVector<unsigned> loops;
  op.getReductionDims(loops);
  for (unsigned loop : loops) {
    bool isShort =
        ShapedType::isStatic(extents[loop]) && extents[loop] <= INT32_MAX;
    IntegerType type = b.getIntegerType(isShort ? 32 : 64);
    offered.push_back(linalg::IndexOp::create(b, op.getLoc(), loop));
    types.push_back(type);
    identity.push_back(b.getIntegerAttr(
        type,
        getIdentityTie() == Tie::Last ? -1 : llvm::maxIntN(type.getWidth())));
  }
  positions = loops.size();
}

/// A payload that is just a position needs no room of its own, unless the body
/// compares it, which may be after it has been narrowed.
std::optional<size_t> SearchState::findAmongPositions(Value payload) const {
  Operation *cast = payload.getDefiningOp();
  if (!isa_and_nonnull<arith::IndexCastOp, arith::IndexCastUIOp>(cast) ||
      !isByPosition(search.tie) || !isByPosition(search.nanTie))
    return std::nullopt;
  if (auto index = cast->getOperand(0).getDefiningOp<linalg::IndexOp>())
    for (size_t place = 1; place <= positions; ++place)
      if (offered[place].getDefiningOp<linalg::IndexOp>().getDim() ==
          index.getDim())
        return place;
  return std::nullopt;
}

Kind SearchState::getKeyExtremum() const {
  const Search::Member &key = search.members.front();
  if (!isa<FloatType>(key.offered.getType()))
    return getIntegerExtremum(search.seeksGreatest, key.isUnsigned);
  if (search.nans == NaNs::Lose)
    return search.seeksGreatest ? Kind::maxnumf : Kind::minnumf;
  return search.seeksGreatest ? Kind::maximumf : Kind::minimumf;
}

Values SearchState::buildTerm(ImplicitLocOpBuilder b,
                              Reduction::Import import) const {
  Values state = llvm::map_to_vector(offered, import);
  for (size_t place = 1; place <= positions; ++place)
    state[place] = arith::IndexCastOp::create(b, types[place], state[place]);
  return state;
}

/// Whether `rhs` is kept if the keys are alike.
Value SearchState::winsTie(ImplicitLocOpBuilder &b, Tie tie, ValueRange lhs,
                           ValueRange rhs) const {
  if (!isByPosition(tie))
    return buildBeats(b, rhs.back(), lhs.back(), tie == Tie::GreatestPayload,
                      search.members.back().isUnsigned);
  Value inner;
  for (size_t place = positions; place > 0; --place) {
    Value outer = buildBeats(b, rhs[place], lhs[place], tie == Tie::Last,
                             /*isUnsigned=*/false);
    inner = inner ? breakTie(b, outer,
                             arith::CmpIOp::create(b, IntegerIs::eq, lhs[place],
                                                   rhs[place]),
                             inner)
                  : outer;
  }
  return inner;
}

/// Whether `rhs` is the state to keep.
Value SearchState::wins(ImplicitLocOpBuilder &b, ValueRange lhs,
                        ValueRange rhs) const {
  Value tie = winsTie(b, search.tie, lhs, rhs);
  if (!isa<FloatType>(types.front())) {
    Value better = buildBeats(b, rhs[0], lhs[0], search.seeksGreatest,
                              search.members.front().isUnsigned);
    return breakTie(b, better,
                    arith::CmpIOp::create(b, IntegerIs::eq, lhs[0], rhs[0]),
                    tie);
  }
  Value better = arith::CmpFOp::create(
      b, search.seeksGreatest ? FloatIs::OGT : FloatIs::OLT, rhs[0], lhs[0]);
  better = breakTie(
      b, better, arith::CmpFOp::create(b, FloatIs::OEQ, lhs[0], rhs[0]), tie);
  if (search.nans == NaNs::Absent)
    return better;

  // A NaN in `decisive` makes `rhs` win, unless the other key is one too.
  Value decisive = rhs[0], other = lhs[0];
  if (search.nans == NaNs::Lose)
    std::swap(decisive, other);
  if (search.nanTie != search.tie)
    tie = winsTie(b, search.nanTie, lhs, rhs);
  Value stands = arith::OrIOp::create(
      b, arith::CmpFOp::create(b, FloatIs::ORD, other, other), tie);
  return breakTie(b, better,
                  arith::CmpFOp::create(b, FloatIs::UNO, decisive, decisive),
                  stands);
}

Values SearchState::buildMerge(ImplicitLocOpBuilder b, ValueRange lhs,
                               ValueRange rhs) const {
  if (types.size() == 1)
    return {
        arith::getReductionOp(getKeyExtremum(), b, b.getLoc(), lhs[0], rhs[0])};
  Value takes = wins(b, lhs, rhs);
  Values merged;
  for (auto [kept, taken] : llvm::zip_equal(lhs, rhs))
    merged.push_back(arith::SelectOp::create(b, takes, taken, kept));
  return merged;
}

/// Copies the ops that give `value`, back to those that `copies` has.
static Value replay(OpBuilder &b, Value value, IRMapping &copies) {
  if (!copies.contains(value)) {
    for (Value operand : value.getDefiningOp()->getOperands())
      replay(b, operand, copies);
    b.clone(*value.getDefiningOp(), copies);
  }
  return copies.lookup(value);
}

/// The body itself decides between the initial values and the best term.
Values SearchState::buildFinish(ImplicitLocOpBuilder b, ValueRange totals,
                                Values initial) const {
  IRMapping copies;
  for (auto [number, member] : llvm::enumerate(search.members)) {
    Value best = totals[places[number]];
    if (Type type = member.offered.getType(); best.getType() != type)
      best = arith::IndexCastOp::create(
          b, type, arith::IndexCastOp::create(b, b.getIndexType(), best));
    if (!initial[number])
      initial[number] = best;
    copies.map(member.offered, best);
    copies.map(running[number], initial[number]);
  }
  Values results = llvm::map_to_vector(
      next, [&](Value value) { return replay(b, value, copies); });
  if (positions == 0 || getIdentityTie() != Tie::Last)
    return results;
  // With no terms the totals are the identity, which the body would take.
  Value found =
      arith::CmpIOp::create(b, IntegerIs::sge, totals[1],
                            arith::ConstantIntOp::create(b, types[1], 0));
  for (auto [result, first] : llvm::zip_equal(results, initial))
    result = arith::SelectOp::create(b, found, result, first);
  return results;
}

Reduction einsum::buildReduction(const RunningValues &body,
                                 const Search &search) {
  auto state = std::make_shared<SearchState>(body, search);
  return {.results = llvm::map_to_vector(
              search.members,
              [](const Search::Member &each) { return each.result; }),
          .state = state->types,
          .identity =
              ArrayAttr::get(body.getOp().getContext(), state->identity),
          .buildTerm =
              [=](OpBuilder &b, Location loc, Reduction::Import import) {
                return state->buildTerm({loc, b}, import);
              },
          .buildMerge =
              [=](OpBuilder &b, Location loc, ValueRange lhs, ValueRange rhs) {
                return state->buildMerge({loc, b}, lhs, rhs);
              },
          .buildFinish =
              [=](OpBuilder &b, Location loc, ValueRange totals,
                  ArrayRef<Value> initial) {
                return state->buildFinish({loc, b}, totals, Values(initial));
              },
          // A term may tie with any initial key, and then the payloads matter.
          .isNeutral = [](unsigned, Attribute) { return false; }};
}
