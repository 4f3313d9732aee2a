// The launches of one call, through all the loops of its variant. The runtime,
// --explain, the totals and the checks all see a call this way.

#ifndef EINSUM_PLAN_WALK_H
#define EINSUM_PLAN_WALK_H

#include "einsum/Plan/Plan.h"
#include "einsum/Plan/Program.h"

namespace einsum::plan {

/// Which trips of each loop to visit.
enum class Trips : uint8_t {
  /// All that the call runs, in order.
  All,
  /// For totals: one full trip, which stands for all the full ones, and then
  /// the ragged last trip. Each ragged loop doubles the visits, so one inside
  /// ten others counts its last trip as a full one.
  Distinct,
  /// One trip, which stands for all.
  First,
  Last,
};

/// `launch` indexes the variant's launches, and `times` is how many of the
/// call's launches this visit stands for. The bindings last until the visitor
/// returns. A failure ends the walk.
using LaunchVisitor = std::function<Status(
    size_t launch, const Bindings &bindings, double times)>;

/// All that a call's launches depend on, but for its addresses and scalars.
struct CallShape {
  std::span<const int64_t> symbols;
  int64_t multiprocessors = 1;
  /// A valid range of the slices. Nothing means all.
  std::optional<einsum_slice_range> slices = {};
};

/// Visits launches with the chunks that a real call would have. That includes
/// those whose grid is empty. Fails if the variant breaks the memory limit.
Status forEachLaunch(const Function &function, size_t variant,
                     const CallShape &shape, Trips trips,
                     const LaunchVisitor &visit);

/// How many kernels the call queues.
Result<double> countLaunches(const Function &function, size_t variant,
                             const CallShape &shape);

/// The variants that run on a chip of this compute capability, with this much
/// shared memory for a block, in the order in which a call tries them.
std::vector<size_t> rankVariants(const Function &function, int architecture,
                                 int64_t sharedBytes = INT64_MAX);

/// The variant that a call with aligned pointers takes on such a chip. An
/// architecture of zero means that of the first variant.
Result<size_t> chooseVariant(const Function &function, const CallShape &shape,
                             int architecture = 0,
                             int64_t sharedBytes = INT64_MAX);

/// `forEachLaunch` for those who walk one variant many times. It allocates
/// nothing, and a trip computes only what its counter changes. The function
/// must be verified. It and the program must outlive the walker.
class Walker {
public:
  /// Adds the bounds of the loops to `program`.
  Walker(const Function &function, const Variant &variant, Program &program);

  /// Adds `expr` to the program. Its slot is up to date whenever `launch` is
  /// visited.
  Program::Slot watch(size_t launch, const Expr &expr);

  /// `values` must hold the whole program, as computed for `bindings`.
  Status walk(const Bindings &bindings,
              const std::optional<einsum_slice_range> &slices, Trips trips,
              int64_t *values, const LaunchVisitor &visit) const;

private:
  static constexpr unsigned none = UINT32_MAX;
  struct Node {
    Program::Slot start = 0, stop = 0, step = 0;
    unsigned depth = 0, parent = none;
    /// The first loop after those inside this one.
    unsigned next = 0;
    /// The shared loop directly inside it.
    unsigned innerShared = none;
    /// The slots to compute again for each trip, in order.
    std::vector<Program::Slot> changing;
  };
  class Pass;

  Program::Slot watchIn(unsigned loop, const Expr &expr);

  const Function &function;
  const Variant &variant;
  Program &program;
  /// One for each loop.
  std::vector<Node> nodes;
  /// For each launch, the innermost loop around it.
  std::vector<unsigned> innermost;
};

} // namespace einsum::plan

#endif // EINSUM_PLAN_WALK_H
