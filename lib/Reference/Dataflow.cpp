#include "einsum/Reference/Dataflow.h"

#include "llvm/ADT/STLExtras.h"

#include <cmath>

namespace einsum::check {

/// Of one stored tensor. They take 1 GiB.
constexpr double mostElements = 1 << 25;

int64_t Tensor::placeOf(Index index) const {
  int64_t place = 0;
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    const Positions &positions = (*wanted)[axis];
    place = place * positions.size() + (positions.size() == shape[axis]
                                            ? index[axis]
                                            : positions.placeOf(index[axis]));
  }
  return place;
}

Index Access::indexAt(Index loops) {
  for (size_t axis = 0; axis < axes.size(); ++axis) {
    index[axis] = axes[axis].start;
    for (auto [loop, step] : axes[axis].steps)
      index[axis] += step * loops[loop];
  }
  return index;
}

Box Access::reach(const Box &loops) const {
  Box box;
  for (const Axis &axis : axes) {
    Positions &positions = box.emplace_back(1, axis.start);
    for (auto [loop, step] : axis.steps)
      positions = positions.plus(loops[loop], step);
  }
  return box;
}

/// Gives each wanted element of `tensor` the value of `element`.
static void tabulate(Tensor *tensor,
                     llvm::function_ref<Number(Index)> element) {
  tensor->values.reserve(
      static_cast<size_t>(elementCount(shapeOf(*tensor->wanted))));
  forEachIndex(*tensor->wanted,
               [&](Index index) { tensor->values.push_back(element(index)); });
}

Tensor *Dataflow::given(Field field) {
  Tensor &tensor = tensors.emplace_back(Tensor{std::move(field)});
  tensor.isGiven = true;
  return &tensor;
}

Tensor *Dataflow::splat(Shape shape, const Number &number) {
  Tensor *tensor =
      given({std::move(shape), [number](Index) { return number; }});
  tensor->constant = number;
  return tensor;
}

Tensor *Dataflow::stored(Shape shape) {
  Tensor *tensor = &tensors.emplace_back(Tensor{{std::move(shape)}});
  tensor->at = [=](Index index) {
    return tensor->values[tensor->placeOf(index)];
  };
  return tensor;
}

Tensor *Dataflow::view(Tensor *source,
                       std::function<Number(const Number &)> change) {
  Tensor *result = stored(source->shape);
  result->at = [=](Index index) { return change(source->at(index)); };
  result->isGiven = source->isGiven;
  add({{result}, [=, this] { return want(source, *result->wanted), 0.0; }});
  return result;
}

Tensor *Dataflow::slice(Access access, Shape shape) {
  Tensor *result = stored(std::move(shape));
  result->at = [access](Index index) mutable {
    return access.tensor->at(access.indexAt(index));
  };
  result->isGiven = access.tensor->isGiven;
  add({{result}, [=, this] {
         return want(access.tensor, access.reach(*result->wanted)), 0.0;
       }});
  return result;
}

Tensor *Dataflow::insert(Tensor *part, Access place) {
  Tensor *whole = place.tensor, *result = stored(whole->shape);
  // The elements of `part` that land in the wanted box, if any.
  auto findLanding = [=]() -> std::optional<Box> {
    Box box = wholeBox(part->shape);
    for (auto [axis, wanted] : llvm::zip_equal(place.axes, *result->wanted)) {
      auto [loop, step] =
          axis.steps.empty() ? std::pair(0U, int64_t{1}) : axis.steps.front();
      int64_t count = axis.steps.empty() ? 1 : part->shape[loop];
      Shape landing;
      for (int64_t i = wanted.placeOf(axis.start),
                   end = wanted.placeOf(axis.start + count * step);
           i < end; ++i)
        if ((wanted[i] - axis.start) % step == 0)
          landing.push_back((wanted[i] - axis.start) / step);
      if (landing.empty())
        return std::nullopt;
      if (!axis.steps.empty())
        box[loop] = Positions::of(std::move(landing));
    }
    return box;
  };
  size_t rule = rules.size();
  auto demand = [=, this] {
    want(whole, *result->wanted);
    if (std::optional<Box> landing = findLanding())
      want(part, *landing);
    return 0.0;
  };
  auto compute = [=]() mutable {
    // A loop over slices then takes no copy of its total in each trip.
    if (whole->lastUse == rule && whole->wanted == result->wanted &&
        !whole->values.empty() && !part->values.empty() && part != whole)
      result->values = std::move(whole->values);
    else
      tabulate(result, whole->at);
    if (std::optional<Box> landing = findLanding())
      forEachIndex(*landing, [&](Index index) {
        result->values[result->placeOf(place.indexAt(index))] = part->at(index);
      });
  };
  add({{result}, demand, compute});
  return result;
}

Tensor *Dataflow::reshape(Tensor *source, Shape shape,
                          std::vector<Shape> groups) {
  Tensor *result = stored(std::move(shape));
  auto demand = [=, this] {
    const Box &wanted = *result->wanted;
    Box box = wholeBox(source->shape);
    for (auto [axis, group] : llvm::enumerate(groups)) {
      int64_t stride = 1;
      if (source->shape.size() < wanted.size()) {
        box[axis] = 1;
        for (int64_t part : llvm::reverse(group)) {
          box[axis] = box[axis].plus(wanted[part], stride);
          stride *= result->shape[part];
        }
      } else if (wanted[axis].size() < result->shape[axis]) {
        for (int64_t part : llvm::reverse(group)) {
          Shape digits;
          for (int64_t place = 0; place < wanted[axis].size(); ++place)
            digits.push_back(wanted[axis][place] / stride %
                             source->shape[part]);
          box[part] = Positions::of(std::move(digits));
          stride *= source->shape[part];
        }
      }
    }
    return want(source, box), 0.0;
  };
  auto compute = [=] {
    View flat = View::rowMajor(result->shape);
    Shape from(source->shape.size());
    tabulate(result, [&](Index index) {
      int64_t rest = flat.offsetOf(index);
      for (size_t axis = from.size(); axis-- > 0; rest /= source->shape[axis])
        from[axis] = rest % source->shape[axis];
      return source->at(from);
    });
  };
  add({{result}, demand, compute});
  return result;
}

Tensor *Dataflow::map(std::vector<Tensor *> operands,
                      std::function<Number(std::span<const Number>)> function) {
  Shape shape;
  for (const Tensor *operand : operands)
    if (!operand->shape.empty())
      shape = operand->shape;
  std::vector<Number> numbers(operands.size());
  auto element = [=](Index index) mutable {
    for (size_t i = 0; i < operands.size(); ++i)
      numbers[i] = operands[i]->at(index.first(operands[i]->shape.size()));
    return function(numbers);
  };
  if (llvm::all_of(operands, [](Tensor *each) { return each->constant; }))
    return splat(shape, element(Shape(shape.size())));
  Tensor *result = stored(shape);
  auto demand = [=, this] {
    for (Tensor *operand : operands)
      want(operand, operand->shape.empty() ? Box() : *result->wanted);
    return 0.0;
  };
  add({{result}, demand, [=]() mutable { tabulate(result, element); }});
  return result;
}

Tensor *Dataflow::contract(Contraction contraction,
                           std::vector<Tensor *> operands) {
  for (const Tensor *operand : operands)
    contraction.operands.push_back(*operand);
  Tensor *result = stored(contraction.indexing.outputShape());
  auto demand = [=, this] {
    const Indexing &indexing = contraction.indexing;
    Box labels = indexing.positionsFor(*result->wanted);
    for (auto [operand, axes] : llvm::zip_equal(operands, indexing.inputs)) {
      Box box;
      for (auto [label, extent] : llvm::zip_equal(axes, operand->shape))
        box.push_back(extent == 1 ? Positions(1) : labels[label]);
      want(operand, box);
    }
    return contractionCost(indexing, *result->wanted);
  };
  add({{result}, demand, [=] {
         result->values = check::contract(contraction, *result->wanted);
       }});
  return result;
}

void Dataflow::want(Tensor *tensor, const Box &box) {
  if (tensor->isGiven || elementCount(shapeOf(box)) == 0)
    return;
  tensor->lastUse = std::max(tensor->lastUse, reader);
  if (!tensor->wanted)
    tensor->wanted.emplace(box.size());
  for (auto [positions, more] : llvm::zip_equal(*tensor->wanted, box))
    positions.add(more);
}

static bool isWanted(const Dataflow::Rule &rule) {
  return llvm::any_of(rule.results, [](Tensor *each) { return each->wanted; });
}

double Dataflow::demand(std::span<Tensor *const> results,
                        std::span<const Box> boxes) {
  for (Tensor &tensor : tensors) {
    tensor.wanted.reset();
    tensor.values = std::vector<Number>();
    tensor.lastUse = 0;
  }
  reader = rules.size();
  for (auto [result, box] : llvm::zip_equal(results, boxes))
    want(result, box);
  double cost = 0;
  for (size_t number = rules.size(); number-- > 0;) {
    const Rule &rule = rules[number];
    if (!isWanted(rule))
      continue;
    for (const Tensor *result : rule.results) {
      if (!rule.compute || !result->wanted)
        continue;
      double elements = elementCount(shapeOf(*result->wanted));
      if (elements > mostElements)
        return INFINITY;
      cost += 4 * fetchCost * elements;
    }
    // Whoever reads a view reads its source.
    reader = rule.compute ? number : rule.results.front()->lastUse;
    cost += rule.demand();
  }
  return cost;
}

void Dataflow::compute() {
  std::vector<std::vector<Tensor *>> dying(rules.size() + 1);
  for (auto [number, rule] : llvm::enumerate(rules)) {
    if (!rule.compute || !isWanted(rule))
      continue;
    rule.compute();
    for (Tensor *result : rule.results)
      dying[std::max(result->lastUse, number)].push_back(result);
    for (Tensor *tensor : dying[number])
      tensor->values = std::vector<Number>();
  }
}

} // namespace einsum::check
