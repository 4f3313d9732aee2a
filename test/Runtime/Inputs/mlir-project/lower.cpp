// Another project's program, which lowers a file's contractions to linalg.

#include "einsum/Dialect/Einsum/IR/Einsum.h"
#include "einsum/Registration/Dialects.h"
#include "einsum/Registration/Passes.h"

#include "mlir/IR/BuiltinOps.h"
#include "mlir/Parser/Parser.h"
#include "mlir/Pass/PassManager.h"
#include "mlir/Pass/PassRegistry.h"

int main(int argc, char **argv) {
  mlir::DialectRegistry registry;
  einsum::registerDialects(registry);
  einsum::registerPasses();
  mlir::MLIRContext context(registry);
  auto module = mlir::parseSourceFile<mlir::ModuleOp>(argv[1], &context);
  if (!module)
    return 1;
  module->walk([](einsum::ContractOp op) {
    llvm::outs() << op->getNumOperands() << " operands\n";
  });

  mlir::PassManager passes(&context);
  if (failed(mlir::parsePassPipeline(
          "func.func(einsum-order-pairwise,convert-einsum-to-linalg)",
          passes)) ||
      failed(passes.run(*module)))
    return 1;
  module->print(llvm::outs());
}
