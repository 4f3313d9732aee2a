#include "einsum/Schedule/Target.h"

using namespace einsum;

namespace {
constexpr int64_t kib = 1024, mib = kib * kib;

// clang-format off
constexpr Target targets[] = {
//                                shared memory     threads      clock    DRAM            scalar    matrix
//  name      card           cc   block    SM       /SM   SMs   Hz       bytes/s L2       f32  f64  f16   tf32  f64  i8
  {"sm_75",  "T4",           75,  64*kib,  64*kib,  1024, 40,  1.59e9,  320e9,   4*mib,   64,  2,   512,  0,    0,   1024},
  {"sm_80",  "A100 80GB",    80,  163*kib, 164*kib, 2048, 108, 1.41e9,  2039e9,  40*mib,  64,  32,  1024, 512,  64,  2048},
  {"sm_86",  "A40",          86,  99*kib,  100*kib, 1536, 84,  1.74e9,  696e9,   6*mib,   128, 2,   512,  256,  2,   1024},
  {"sm_89",  "L40S",         89,  99*kib,  100*kib, 1536, 142, 2.52e9,  864e9,   96*mib,  128, 2,   512,  256,  2,   1024},
  {"sm_90a", "H100 SXM",     90,  227*kib, 228*kib, 2048, 132, 1.83e9,  3350e9,  50*mib,  128, 64,  2048, 1024, 128, 4096},
  {"sm_100", "B200",         100, 227*kib, 228*kib, 2048, 148, 1.9e9,   7700e9,  126*mib, 128, 64,  1024, 512,  64,  2048},
  {"sm_120", "RTX PRO 6000", 120, 99*kib,  100*kib, 1536, 188, 2.6e9,   1792e9,  128*mib, 128, 2,   512,  256,  2,   1024},
};
// clang-format on
} // namespace

llvm::ArrayRef<Target> einsum::allTargets() { return targets; }

const Target *einsum::findTarget(llvm::StringRef name) {
  for (const Target &target : targets)
    if (target.name == name)
      return &target;
  return nullptr;
}
