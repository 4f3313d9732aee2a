// Einsum subscripts: their grammar, and the shapes that they imply.
//
//   Subscripts s = parseSubscripts("...ij,jk");   // "...ij,jk->...ik"
//   Contraction c = bindShapes(s, {{7, 3, 5}, {5, 2}});
//   c.str();             // "Aij,jk->Aik"
//   c.getResultShape();  // {7, 3, 2}

#ifndef EINSUM_SUBSCRIPTS_SUBSCRIPTS_H
#define EINSUM_SUBSCRIPTS_SUBSCRIPTS_H

#include "llvm/ADT/ArrayRef.h"
#include "llvm/ADT/DenseMap.h"
#include "llvm/ADT/DenseSet.h"
#include "llvm/ADT/SmallVector.h"
#include "llvm/ADT/StringRef.h"
#include "llvm/Support/Error.h"

#include <cstdint>
#include <limits>
#include <optional>
#include <string>
#include <vector>

namespace einsum {

/// The name of an index: a Unicode code point.
using Label = int32_t;
/// The labels of one tensor's axes.
using Term = llvm::SmallVector<Label, 8>;
using TensorShape = llvm::SmallVector<int64_t, 6>;

/// Stands for `...` in a term of `Subscripts`.
constexpr Label kEllipsis = -1;
/// An extent that is given at run time. It equals MLIR's `kDynamic`.
constexpr int64_t kDynamicExtent = std::numeric_limits<int64_t>::min();

/// The most axes of a tensor.
constexpr unsigned kMaxRank = 64;
/// The most operands of a contraction.
constexpr unsigned kMaxOperands = 10000;
/// The most elements of a tensor: its size in bytes fits 63 bits in any type.
constexpr int64_t kMaxElements = int64_t{1} << 58;

/// Subscripts as written, with an implicit output made explicit.
struct Subscripts {
  std::vector<Term> inputs;
  Term output;

  /// Returns text that parses back to the same meaning.
  std::string str() const;
};

/// Parses NumPy's grammar from UTF-8. Digits and non-ASCII characters are
/// labels too, and any white space is ignored. A look-alike of `->`, `...` or
/// `,` is refused by name, except among the thousands of labels of a generated
/// equation.
llvm::Expected<Subscripts> parseSubscripts(llvm::StringRef text);

/// Subscripts bound to shapes. No term holds `kEllipsis`: the axes that it
/// covered have labels of their own.
struct Contraction : Subscripts {
  /// The operands' shapes. A run-time extent on a diagonal with a static one
  /// has taken its value.
  std::vector<TensorShape> shapes;
  /// The extent of every label, after broadcasting.
  llvm::DenseMap<Label, int64_t> extents;

  int64_t getExtent(Label label) const { return extents.at(label); }
  TensorShape getShape(llvm::ArrayRef<Label> term) const;
  TensorShape getResultShape() const { return getShape(output); }

  /// Whether this axis has extent 1 and is stretched to its label's extent.
  bool isBroadcast(unsigned operand, unsigned axis) const {
    return shapes[operand][axis] == 1 && getExtent(inputs[operand][axis]) != 1;
  }
};

/// Expands ellipses and infers every extent. A static extent of 1 broadcasts
/// between operands; `kDynamicExtent` never does, and is taken to equal the
/// label's other extents. An ellipsis that the output leaves out is summed.
llvm::Expected<Contraction> bindShapes(const Subscripts &subscripts,
                                       llvm::ArrayRef<TensorShape> shapes);

/// `parseSubscripts`, then `bindShapes`.
llvm::Expected<Contraction>
parseContraction(llvm::StringRef text, llvm::ArrayRef<TensorShape> shapes);

/// Checks a tensor against `kMaxRank` and `kMaxElements`. The message starts
/// with `what`.
llvm::Error checkShape(llvm::ArrayRef<int64_t> shape, const llvm::Twine &what);

/// The number of labels that `getNthLabel` offers.
constexpr unsigned kNumLabels = 1000000;

/// Returns the label for the integer `n` of NumPy's sublist form: `A` to `Z`,
/// `a` to `z`, then non-ASCII characters, always in increasing order.
/// Requires `n < kNumLabels`.
Label getNthLabel(unsigned n);

/// Returns a term as UTF-8.
std::string formatTerm(llvm::ArrayRef<Label> term);

/// Hands out labels that some subscripts do not use.
class FreshLabels {
public:
  explicit FreshLabels(const Subscripts &subscripts);
  Label take();

private:
  llvm::DenseSet<Label> used;
  unsigned next = 0;
};

} // namespace einsum

#endif // EINSUM_SUBSCRIPTS_SUBSCRIPTS_H
