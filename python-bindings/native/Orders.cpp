// The search for contraction orders.

#include "Bindings.h"
#include "einsum/Order/Drawing.h"

namespace einsum::python {

using Labels = std::vector<order::Label>;

namespace {
struct FoundOrder {
  order::Network network;
  order::Order order;
};
} // namespace

static nb::object toInteger(const order::BigCount &count) {
  return own(PyLong_FromString(count.toHexString().c_str(), nullptr, 16));
}

static FoundOrder findOrder(std::vector<Labels> inputs, Labels output,
                            std::vector<uint64_t> sizes,
                            std::optional<double> seconds,
                            std::optional<uint64_t> memoryLimit,
                            bool limitWidth, uint32_t itemSize, uint64_t seed,
                            unsigned threads, const nb::callable &progress) {
  order::Network network{std::move(inputs), std::move(output),
                         std::move(sizes)};
  order::Options options{.itemSize = itemSize,
                         .memoryLimit = memoryLimit,
                         .limitsWidth = limitWidth,
                         .allowSlicing = !limitWidth,
                         .seconds = seconds,
                         .seed = seed,
                         .threads = threads};
  ProgressReporter reporter(progress);
  options.progress = [&](const order::Progress &state) {
    return reporter.report(state.fraction, state.log2Cost);
  };
  order::Error error;
  std::optional<order::Order> found =
      withoutGIL([&] { return order::findOrder(network, options, error); });
  reporter.finish();
  if (!found)
    raise(PyExc_ValueError, error.message);
  return {std::move(network), std::move(*found)};
}

static nb::tuple describe(const FoundOrder &found) {
  const order::Order &order = found.order;
  return nb::make_tuple(
      order.path, toInteger(order.cost), toInteger(order.width), order.sliced,
      toInteger(order.slices), toInteger(order.workspaceBytes), order.optimal);
}

template <auto Draw>
static std::string draw(const FoundOrder &found,
                        std::vector<std::string> labels) {
  return Draw(found.network, found.order, {.labels = std::move(labels)});
}

void bindOrders(nb::module_ &module) {
  nb::class_<FoundOrder>(module, "FoundOrder")
      .def("describe", describe)
      .def("graphviz", draw<order::drawGraphviz>)
      .def("svg", draw<order::drawSvg>);
  module.def("find_order", findOrder, nb::arg("inputs"), nb::arg("output"),
             nb::arg("sizes"), nb::arg("seconds").none(),
             nb::arg("memory_limit").none(), nb::arg("limit_width"),
             nb::arg("itemsize"), nb::arg("seed"), nb::arg("threads"),
             nb::arg("progress"));
}

} // namespace einsum::python
