//===- ControlFlow.cpp - The order in which divergent paths run -----------===//
//
// Ranks are a topological order of the control-flow graph in which each loop is
// contiguous. Lanes that leave a loop or skip a block therefore wait for the
// others, wherever the compiler happened to print the blocks.
//
//===----------------------------------------------------------------------===//

#include "Program.h"

#include <algorithm>

namespace einsum::sim {
namespace {

class Ranker {
public:
  explicit Ranker(Kernel &kernel)
      : code(kernel.code), region(code.size()), order(code.size()),
        lowLink(code.size()) {}

  void run() {
    // Components come out last first, which is the order that a stack wants.
    findComponents({0}, 0);
    uint32_t next = 0;
    while (!pending.empty()) {
      std::vector<uint32_t> component = std::move(pending.back());
      pending.pop_back();
      uint32_t head = component.back();
      code[head].rank = next++;
      component.pop_back();
      if (component.empty())
        continue;
      ++regions;
      for (uint32_t node : component) {
        region[node] = regions;
        order[node] = 0;
      }
      findComponents({successor(head, 0), successor(head, 1)}, regions);
    }
  }

private:
  static constexpr uint32_t none = ~uint32_t{0};

  uint32_t successor(uint32_t node, unsigned which) const {
    const Inst &inst = code[node];
    if (which == 0)
      return inst.flow == Flow::Branch ? inst.target : none;
    bool leaves = inst.flow == Flow::Branch || inst.flow == Flow::Exit;
    return leaves && inst.guard == noSlot ? none : node + 1;
  }

  /// Tarjan's algorithm over one region. A component's head is its last node.
  void findComponents(std::initializer_list<uint32_t> roots, uint32_t within) {
    std::vector<std::pair<uint32_t, unsigned>> path;
    std::vector<uint32_t> open;
    auto inside = [&](uint32_t node) {
      return node != none && region[node] == within;
    };
    auto enter = [&](uint32_t node) {
      order[node] = lowLink[node] = ++visits;
      path.emplace_back(node, 0);
      open.push_back(node);
    };
    for (uint32_t root : roots) {
      if (inside(root) && !order[root])
        enter(root);
      while (!path.empty()) {
        uint32_t node = path.back().first;
        if (path.back().second < 2) {
          uint32_t next = successor(node, path.back().second++);
          if (inside(next) && !order[next])
            enter(next);
          else if (inside(next))
            lowLink[node] = std::min(lowLink[node], order[next]);
          continue;
        }
        path.pop_back();
        if (lowLink[node] == order[node])
          closeComponent(node, open);
        else
          lowLink[path.back().first] =
              std::min(lowLink[path.back().first], lowLink[node]);
      }
    }
  }

  void closeComponent(uint32_t head, std::vector<uint32_t> &open) {
    std::vector<uint32_t> &component = pending.emplace_back();
    do {
      component.push_back(open.back());
      region[open.back()] = none;
      open.pop_back();
    } while (component.back() != head);
  }

  std::vector<Inst> &code;
  std::vector<uint32_t> region, order, lowLink;
  std::vector<std::vector<uint32_t>> pending;
  uint32_t regions = 0, visits = 0;
};

} // namespace

void rankInstructions(Kernel &kernel) { Ranker(kernel).run(); }

} // namespace einsum::sim
