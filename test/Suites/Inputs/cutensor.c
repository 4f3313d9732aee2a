// Stands in for cuTENSOR 2 on host memory, in f64: the calls that einsum-bench
// makes, with the library's signatures and its column-major default strides.

#include <stdint.h>
#include <stdlib.h>

typedef struct {
  uint32_t rank;
  int64_t extents[8];
  int32_t modes[8];
} Tensor;
typedef struct {
  Tensor a, b, d;
} Operation;

static int tag, live;
const void *CUTENSOR_COMPUTE_DESC_64F = &tag;
enum { invalid = 7, identity = 1 };

int liveObjects(void) { return live; }
size_t cutensorGetVersion(void) { return 20000; }
const char *cutensorGetErrorString(int status) { return "refused"; }
int cutensorCreate(void **handle) { return *handle = &tag, 0; }

static void *make(void) { return ++live, calloc(1, sizeof(Operation)); }
static int destroy(void *object) { return --live, free(object), 0; }
int cutensorDestroyTensorDescriptor(void *object) { return destroy(object); }
int cutensorDestroyOperationDescriptor(void *object) { return destroy(object); }
int cutensorDestroyPlanPreference(void *object) { return destroy(object); }
int cutensorDestroyPlan(void *object) { return destroy(object); }

int cutensorCreateTensorDescriptor(void *handle, Tensor **made, uint32_t rank,
                                   const int64_t *extents,
                                   const int64_t *strides, int type,
                                   uint32_t alignment) {
  if (handle != &tag || strides || type != 1 || alignment != 256)
    return invalid;
  *made = make();
  (*made)->rank = rank;
  for (uint32_t axis = 0; axis < rank; ++axis)
    (*made)->extents[axis] = extents[axis];
  return 0;
}

static Tensor label(const Tensor *tensor, const int32_t *modes) {
  Tensor labelled = *tensor;
  for (uint32_t axis = 0; axis < tensor->rank; ++axis)
    labelled.modes[axis] = modes[axis];
  return labelled;
}

int cutensorCreatePermutation(void *handle, Operation **made, const Tensor *a,
                              const int32_t *modesA, int opA, const Tensor *b,
                              const int32_t *modesB, const void *compute) {
  *made = make();
  **made = (Operation){label(a, modesA), {0}, label(b, modesB)};
  return opA == identity && compute == &tag ? 0 : invalid;
}

int cutensorCreateContraction(void *handle, Operation **made, const Tensor *a,
                              const int32_t *modesA, int opA, const Tensor *b,
                              const int32_t *modesB, int opB, const Tensor *c,
                              const int32_t *modesC, int opC, const Tensor *d,
                              const int32_t *modesD, const void *compute) {
  *made = make();
  **made = (Operation){label(a, modesA), label(b, modesB), label(d, modesD)};
  return opA * opB * opC == identity && c == d && compute == &tag ? 0 : invalid;
}

int cutensorCreatePlanPreference(void *handle, void **made, int algo, int jit) {
  *made = make();
  return algo == -1 && (jit == 0 || jit == 1) ? 0 : invalid;
}

int cutensorEstimateWorkspaceSize(void *handle, const Operation *operation,
                                  void *preference, int kind, uint64_t *size) {
  return *size = 1000, 0;
}

int cutensorCreatePlan(void *handle, Operation **made,
                       const Operation *operation, void *preference,
                       uint64_t limit) {
  *made = make();
  return **made = *operation, 0;
}

/// Visits the elements of `tensor` that agree with the modes set in `at`.
static int next(const Tensor *tensor, int64_t *at, const int64_t *fixed,
                int64_t *offset) {
  for (;; ++*offset) {
    int64_t rest = *offset, agrees = 1;
    for (uint32_t axis = 0; axis < tensor->rank; ++axis) {
      int32_t mode = tensor->modes[axis];
      at[mode] = rest % tensor->extents[axis] + 1;
      agrees &= !fixed[mode] || fixed[mode] == at[mode];
      rest /= tensor->extents[axis];
    }
    if (rest > 0 || agrees)
      return rest == 0;
  }
}

int cutensorContract(void *handle, const Operation *plan, const double *alpha,
                     const double *a, const double *b, const double *beta,
                     const double *c, double *d, void *workspace, uint64_t size,
                     void *stream) {
  int64_t none[128] = {0}, inD[128] = {0}, inA[128], inB[128];
  for (int64_t k = 0; next(&plan->d, inD, none, &k); ++k) {
    d[k] = 0;
    for (int mode = 0; mode < 128; ++mode)
      inA[mode] = inD[mode];
    for (int64_t i = 0; next(&plan->a, inA, inD, &i); ++i)
      for (int64_t j = 0; next(&plan->b, inB, inA, &j); ++j)
        d[k] += *alpha * a[i] * b[j];
  }
  return *beta == 0 && c == d && workspace && size == 1000 && !stream ? 0
                                                                      : invalid;
}

int cutensorPermute(void *handle, const Operation *plan, const double *alpha,
                    const double *a, double *b, void *stream) {
  double one = 1, zero = 0;
  return cutensorContract(handle, plan, alpha, a, &one, &zero, b, b, b, 1000,
                          stream);
}
