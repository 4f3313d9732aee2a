// Pictures of a contraction tree.

#ifndef EINSUM_ORDER_DRAWING_H
#define EINSUM_ORDER_DRAWING_H

#include "einsum/Order/Order.h"

#include <string>
#include <vector>

namespace einsum::order {

/// The text of a picture. Any bytes are safe here: they are escaped. Labels
/// and inputs that have no name are shown by number.
struct Names {
  std::vector<std::string> labels;
  std::vector<std::string> inputs;
};

/// The tree of `order`, which was made for `network`, in the DOT language.
std::string drawGraphviz(const Network &network, const Order &order,
                         const Names &names = {});

/// The same tree as a self-contained SVG document.
std::string drawSvg(const Network &network, const Order &order,
                    const Names &names = {});

} // namespace einsum::order

#endif // EINSUM_ORDER_DRAWING_H
