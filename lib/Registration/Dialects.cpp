#include "einsum/Registration/Dialects.h"

#include "einsum/Dialect/Einsum/IR/Einsum.h"
#include "einsum/Dialect/Einsum/IR/SliceLoops.h"
#include "einsum/Dialect/Nest/IR/Nest.h"
#include "einsum/Dialect/Tile/IR/Tile.h"

#include "mlir/Dialect/Affine/IR/AffineOps.h"
#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Complex/IR/Complex.h"
#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/Dialect/GPU/IR/GPUDialect.h"
#include "mlir/Dialect/LLVMIR/LLVMDialect.h"
#include "mlir/Dialect/LLVMIR/NVVMDialect.h"
#include "mlir/Dialect/Linalg/IR/Linalg.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "mlir/IR/Verifier.h"

using namespace mlir;

void einsum::registerDialects(DialectRegistry &registry) {
  registry.insert<EinsumDialect, nest::NestDialect, tile::TileDialect>();
  registry.insert<affine::AffineDialect, arith::ArithDialect,
                  complex::ComplexDialect, func::FuncDialect, gpu::GPUDialect,
                  linalg::LinalgDialect, LLVM::LLVMDialect, math::MathDialect,
                  NVVM::NVVMDialect, scf::SCFDialect, tensor::TensorDialect>();
}

LogicalResult einsum::upgradeAndVerify(Operation *root) {
  return success(succeeded(tile::upgrade(root)) && succeeded(verify(root)) &&
                 succeeded(upgradeSlices(root)));
}
