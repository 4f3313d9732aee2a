// Compiles only if the Python module's declarations agree with dlpack.h.

#include <dlpack.h>

#include "DLPack.h"

#include "einsum/Types/ElementType.h"

#include <cstddef>

using namespace einsum::python::dlpack;

static_assert(int(DeviceKind::Host) == kDLCPU);
static_assert(int(DeviceKind::CUDA) == kDLCUDA);
static_assert(int(DeviceKind::PinnedHost) == kDLCUDAHost);
static_assert(int(DeviceKind::Managed) == kDLCUDAManaged);
constexpr int codeOf(einsum::ElementType type) {
  return einsum::infoOf(type).dlpackCode;
}
using enum einsum::ElementType;
static_assert(codeOf(I32) == kDLInt);
static_assert(codeOf(U8) == kDLUInt);
static_assert(codeOf(F32) == kDLFloat);
static_assert(codeOf(BF16) == kDLBfloat);
static_assert(codeOf(C64) == kDLComplex);
static_assert(codeOf(Bool) == kDLBool);
static_assert(Versioned::readOnly == DLPACK_FLAG_BITMASK_READ_ONLY);
static_assert(Versioned::copied == DLPACK_FLAG_BITMASK_IS_COPIED);

#define SAME(Ours, ours, Theirs, theirs)                                       \
  static_assert(sizeof(Ours) == sizeof(Theirs) &&                              \
                offsetof(Ours, ours) == offsetof(Theirs, theirs) &&            \
                sizeof(Ours::ours) == sizeof(Theirs().theirs))

SAME(Tensor, data, DLTensor, data);
SAME(Tensor, deviceKind, DLTensor, device.device_type);
SAME(Tensor, ordinal, DLTensor, device.device_id);
SAME(Tensor, rank, DLTensor, ndim);
SAME(Tensor, code, DLTensor, dtype.code);
SAME(Tensor, bits, DLTensor, dtype.bits);
SAME(Tensor, lanes, DLTensor, dtype.lanes);
SAME(Tensor, shape, DLTensor, shape);
SAME(Tensor, strides, DLTensor, strides);
SAME(Tensor, byteOffset, DLTensor, byte_offset);
SAME(Managed, tensor, DLManagedTensor, dl_tensor);
SAME(Managed, context, DLManagedTensor, manager_ctx);
SAME(Managed, release, DLManagedTensor, deleter);
SAME(Versioned, version.major, DLManagedTensorVersioned, version.major);
SAME(Versioned, context, DLManagedTensorVersioned, manager_ctx);
SAME(Versioned, release, DLManagedTensorVersioned, deleter);
SAME(Versioned, flags, DLManagedTensorVersioned, flags);
SAME(Versioned, tensor, DLManagedTensorVersioned, dl_tensor);
SAME(Exchange, version, DLPackExchangeAPI, header.version);
SAME(Exchange, older, DLPackExchangeAPI, header.prev_api);
SAME(Exchange, manage, DLPackExchangeAPI,
     managed_tensor_from_py_object_no_sync);
SAME(Exchange, describe, DLPackExchangeAPI, dltensor_from_py_object_no_sync);
SAME(Exchange, currentStream, DLPackExchangeAPI, current_work_stream);
