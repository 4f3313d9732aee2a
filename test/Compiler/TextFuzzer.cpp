// Feeds libFuzzer's bytes to each parser of what people type. test_fuzz.py
// builds and runs it.

#include "einsum/Compiler/Spelling.h"
#include "einsum/Registration/Source.h"
#include "einsum/Subscripts/Subscripts.h"

using namespace einsum;

static void require(bool condition) {
  if (!condition)
    std::abort();
}

static void checkEinsum(llvm::StringRef text, llvm::StringRef shapesText) {
  Outcome<std::vector<ShapeSpec>> specs = parseShapes(shapesText);
  auto subscripts = llvm::expectedToOptional(parseSubscripts(text));
  if (!subscripts)
    return;
  auto again = llvm::expectedToOptional(parseSubscripts(subscripts->str()));
  require(again && again->inputs == subscripts->inputs &&
          again->output == subscripts->output);
  if (!specs.ok())
    return;

  std::vector<TensorShape> shapes;
  for (const ShapeSpec &spec : *specs) {
    TensorShape &shape = shapes.emplace_back();
    for (const ExtentSpec &extent : spec)
      shape.push_back(extent.size.value_or(kDynamicExtent));
  }
  auto bound = llvm::expectedToOptional(bindShapes(*subscripts, shapes));
  if (!bound)
    return;
  // With its ellipses spelt out, it means the same.
  auto spelt = llvm::expectedToOptional(parseContraction(bound->str(), shapes));
  require(spelt && spelt->getResultShape() == bound->getResultShape());
}

// NOLINTNEXTLINE(readability-identifier-naming)
extern "C" int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
  llvm::StringRef text(reinterpret_cast<const char *>(data), size);
  auto [first, second] = text.split('|');
  checkEinsum(first, second);
  (void)parseElementType(text);
  (void)parseTargets(text);
  (void)parsePrecision(text);
  Outcome<int64_t> bytes = parseByteCount(text);
  require(!bytes.ok() || *bytes >= 0);
  llvm::consumeError(prepareSource(text, "fuzz").takeError());
  return 0;
}
