//===- MatrixUnit.h - The multiplication behind mma and wgmma ---*- C++ -*-===//
//
// Every shape is made of 8 x 8 pieces laid out alike. Lane 4g + t holds, of a
// register of A or B, row (or column) g and the t-th 32 bits of a 16-byte run
// along K. Of the accumulator it holds row g and columns 2t and 2t + 1.
//
//===----------------------------------------------------------------------===//

#ifndef EINSUM_LIB_SIMULATOR_MATRIXUNIT_H
#define EINSUM_LIB_SIMULATOR_MATRIXUNIT_H

#include "Decoder.h"

namespace einsum::sim {

struct MatrixTypes {
  Type a, b, accumulator, result;
  uint8_t rows, depth;
  bool saturate = false;

  /// Whether the matrix instructions combine these types.
  bool isValid() const;
  einsum_sim_pipe pipe() const;
};

/// Lanes whose accumulator elements of parity `column` lie in the given rows
/// or columns of a piece.
Mask lanesOfRowsOrColumns(unsigned rows, unsigned columns, unsigned column);
/// The rows of a piece that any of `lanes` holds.
unsigned rowsOfLanes(Mask lanes);

/// Multiplies up to 16 rows by 8 columns, for every type but f64. Products are
/// added in order of K with f32 multiply-adds, which is exact for 8-bit
/// integers.
class MatrixUnit {
public:
  static constexpr unsigned columns = 8;
  static constexpr unsigned runBytes = 16;

  MatrixUnit(Warp &warp, const MatrixTypes &types) : warp(warp), types(types) {}

  void loadA(const Slot *registers);
  void loadB(const Slot *registers);
  /// Sets 8 runs of 16 bytes. They lie along K in rows `first` to `first` + 7,
  /// or if `transposed` across those rows. `along` is the first index in K.
  /// `undefined` has a bit for each byte of each run.
  void setA(unsigned first, unsigned along, const uint32_t *runs,
            const uint32_t *undefined, bool transposed);
  void setB(unsigned along, const uint32_t *runs, const uint32_t *undefined,
            bool transposed);
  void negateA();
  /// Forgets which columns were undefined, before the next 8 are set.
  void startColumns() { undefinedColumns = 0; }

  /// Writes the product to `results`, plus `addends` unless that is null.
  void accumulate(const Slot *addends, const Slot *results);

  /// The line that loaded the undefined operands, if there are any.
  uint32_t origin = 0;

private:
  static constexpr unsigned maxRows = 16, maxDepth = 32;

  void multiply(float *sums) const;
  void storeResults(const float *sums, const Slot *addends,
                    const Slot *results);

  Warp &warp;
  const MatrixTypes &types;
  alignas(32) float a[maxRows][maxDepth];
  alignas(32) float b[maxDepth][columns];
  unsigned undefinedRows = 0, undefinedColumns = 0;
};

} // namespace einsum::sim

#endif // EINSUM_LIB_SIMULATOR_MATRIXUNIT_H
