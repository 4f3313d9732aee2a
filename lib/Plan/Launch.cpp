// What a variant's launches compute and need.

#include "einsum/Plan/Plan.h"

#include <algorithm>

using namespace einsum::plan;

template <typename Self, typename Visit>
static void visitExprs(Self &launch, const Visit &visit) {
  for (auto &size : launch.grid)
    visit(size);
  for (auto &argument : launch.arguments)
    visit(argument.kind == Argument::Kind::Pointer ? argument.address.offset
                                                   : argument.value);
  for (auto &map : launch.tensorMaps) {
    visit(map.address.offset);
    for (auto *list :
         {&map.extents, &map.strides, &map.box, &map.elementStrides})
      for (auto &expr : *list)
        visit(expr);
  }
}

void Launch::forEachExpr(const std::function<void(Expr &)> &visit) {
  visitExprs(*this, visit);
}

void Launch::forEachExpr(const std::function<void(const Expr &)> &visit) const {
  visitExprs(*this, visit);
}

int64_t Variant::mostSharedBytes() const {
  uint32_t bytes = sharedBytes;
  for (const Launch &launch : launches)
    bytes = std::max(bytes, launch.sharedBytes);
  return bytes;
}
