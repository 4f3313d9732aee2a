#include "einsum/Registration/Dialects.h"

#include "einsum/Dialect/Einsum/IR/Einsum.h"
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
#include "llvm/Support/FormatVariadic.h"

using namespace mlir;

void einsum::registerDialects(DialectRegistry &registry) {
  registry.insert<EinsumDialect, tile::TileDialect>();
  registry.insert<affine::AffineDialect, arith::ArithDialect,
                  complex::ComplexDialect, func::FuncDialect, gpu::GPUDialect,
                  linalg::LinalgDialect, LLVM::LLVMDialect, math::MathDialect,
                  NVVM::NVVMDialect, scf::SCFDialect, tensor::TensorDialect>();
}

/// Returns the position of the first bracket that nests too deeply, or `npos`.
static size_t findExcessNesting(StringRef text) {
  // A '>' closes only a '<': it is also part of "->" and ">=".
  std::string open;
  for (size_t i = 0; i < text.size(); ++i) {
    char c = text[i];
    if (c == '"') {
      for (++i; i < text.size() && text[i] != '"' && text[i] != '\n'; ++i)
        if (text[i] == '\\')
          ++i;
    } else if (text.substr(i).starts_with("//")) {
      i = std::min(text.find('\n', i), text.size());
    } else if (text.substr(i).starts_with("->") ||
               text.substr(i).starts_with("<=")) {
      ++i;
    } else if (StringRef("([{<").contains(c)) {
      open.push_back(c);
      if (open.size() > einsum::kMaxSourceNesting)
        return i;
    } else if (!open.empty() &&
               (c == '>' ? open.back() == '<' : StringRef(")]}").contains(c))) {
      open.pop_back();
    }
  }
  return StringRef::npos;
}

llvm::Expected<std::unique_ptr<llvm::MemoryBuffer>>
einsum::prepareSource(StringRef text, StringRef name) {
  if (text.size() > kMaxSourceBytes)
    return llvm::createStringError(
        llvm::formatv("{0}: the file has {1} bytes; the limit is {2} MiB", name,
                      text.size(), kMaxSourceBytes >> 20));
  if (text.starts_with("ML\xEFR")) // MLIR's bytecode.
    return llvm::MemoryBuffer::getMemBufferCopy(text, name);
  if (text.starts_with("\xFF\xFE") || text.starts_with("\xFE\xFF"))
    return llvm::createStringError(name +
                                   ": the file is UTF-16; save it as UTF-8");
  text.consume_front("\xEF\xBB\xBF");

  std::string clean;
  clean.reserve(text.size());
  for (size_t i = 0; i < text.size(); ++i)
    if (!text.substr(i).starts_with("\r\n"))
      clean.push_back(text[i] == '\r' ? '\n' : text[i]);
  if (size_t position = findExcessNesting(clean); position != StringRef::npos)
    return llvm::createStringError(llvm::formatv(
        "{0}:{1}: brackets nest deeper than the limit of {2}", name,
        StringRef(clean).take_front(position).count('\n') + 1,
        kMaxSourceNesting));
  return llvm::MemoryBuffer::getMemBufferCopy(clean, name);
}
