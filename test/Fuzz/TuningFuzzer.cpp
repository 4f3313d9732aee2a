// A tuning file, and its schedules as the compiler checks them.

#include "Harness.h"

#include "einsum/Compiler/Tuning.h"
#include "einsum/Schedule/Mapping.h"

#include <sys/mman.h>
#include <unistd.h>

using namespace einsum;

static Result<Tuning> readTuning(std::string_view text) {
  static int file = memfd_create("tuning", 0);
  require(ftruncate(file, 0) == 0 &&
          pwrite(file, text.data(), text.size(), 0) == std::ssize(text));
  return Tuning::read("/proc/self/fd/" + std::to_string(file));
}

/// ij,jk->ik with row-major operands. The loops are i, k and j.
static Problem makeProduct(int i, int j, int k, Multiplicand type) {
  Problem problem;
  problem.loops = {{i, false}, {k, false}, {j, true}};
  auto add = [&](Use use, llvm::SmallVector<Size, 8> strides) {
    problem.operands.push_back({.use = use,
                                .strides = std::move(strides),
                                .elementBytes = byteWidth(type),
                                .alignBytes = 16,
                                .isFactor = use != Use::Output});
  };
  add(Use::Lhs, {j, 0, 1});
  add(Use::Rhs, {0, 1, k});
  add(Use::Output, {k, 1, 0});
  problem.accumulatorBytes = std::max(4, byteWidth(type));
  problem.multiplicand = type;
  return problem;
}

static void checkWinner(const std::string &text) {
  static const Problem problems[] = {
      makeProduct(256, 128, 512, Multiplicand::F16),
      makeProduct(33, 17, 9, Multiplicand::F64)};
  std::optional<Schedule> schedule = Schedule::parse(text);
  if (!schedule)
    return;
  const Target *target = findTarget("sm_90a");
  for (const Problem &problem : problems)
    (void)checkSchedule(problem, *schedule,
                        {target, target->sharedBytesPerBlock});
}

static void fuzz(std::string_view input) {
  Result<Tuning> tuning = readTuning(input);
  if (!tuning.ok())
    return;
  // Tuning again adds to the file, so what was read must survive a rewrite.
  std::string written = tuning->str();
  Result<Tuning> again = readTuning(written);
  require(again.ok() && again->str() == written);
  for (const auto &[key, winner] : tuning->winners)
    checkWinner(winner.schedule);
}
