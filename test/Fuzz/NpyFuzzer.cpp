// A .npy file.

#include "Harness.h"

#include "einsum/Reference/Array.h"

using namespace einsum::check;

static void fuzz(std::string_view input) {
  Result<Array> array = parseNpy(input);
  if (!array.ok())
    return;
  Result<std::string> written = formatNpy(*array);
  require(written.ok());
  Result<Array> again = parseNpy(*written);
  require(again.ok() && again->type() == array->type() &&
          again->view().shape == array->view().shape);

  size_t size = einsum::plan::elementSize(array->type());
  int64_t position = 0;
  array->view().forEach([&](int64_t offset) {
    require(std::ranges::equal(std::span(array->address(offset), size),
                               std::span(again->address(position++), size)));
  });
  require(position * size == array->bytes().size());
}
