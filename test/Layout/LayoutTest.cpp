// The layout algebra, against enumeration.

#include "einsum/Layout/Boxes.h"

#include "llvm/ADT/STLExtras.h"

#include <gtest/gtest.h>

#include <map>
#include <random>
#include <set>

using namespace einsum;

namespace {
Layout layoutOf(llvm::StringRef text) {
  return Layout::parse(text).value_or(Layout());
}

class Random {
public:
  template <typename T>
  T pick(std::initializer_list<T> choices) {
    return choices.begin()[engine() % choices.size()];
  }
  template <typename List>
  void shuffle(List &list) {
    for (size_t end = list.size(); end > 1; --end)
      std::swap(list[end - 1], list[engine() % end]);
  }
  Layout layout(const Shape &shape, int warpBits) {
    Bits bits = allBits(shape);
    shuffle(bits);
    bits.resize(std::max<size_t>(bits.size(), laneBits + warpBits));
    llvm::ArrayRef<Bit> all = bits;
    return {shape, Bits(all.drop_front(laneBits + warpBits)),
            Bits(all.take_front(laneBits)),
            Bits(all.slice(laneBits, warpBits))};
  }
  /// A dense tensor with its modes dealt to two axes.
  View view(int elementBytes) {
    View view{{{}, {}}, elementBytes, pick({elementBytes, 16})};
    int64_t stride = 1;
    for (int mode = 0; mode < 4; ++mode) {
      int64_t extent = pick({2, 3, 4, 8, 24, 64});
      view.axes[mode < 2 ? mode : pick({0, 1})].push_back({extent, stride});
      stride *= extent + pick({0, 0, 0, 1, 8});
    }
    for (Modes &modes : view.axes)
      if (pick({0, 0, 1}))
        shuffle(modes);
    return view;
  }

private:
  std::mt19937 engine{2}; // NOLINT(*-seed*, cert-msc*): tests repeat exactly
};

/// Nothing if the position is past the end of the axis.
std::optional<int64_t> offsetOn(const Modes &modes, int64_t position) {
  int64_t offset = 0;
  for (const Mode &mode : modes) {
    offset +=
        position % mode.extent.constantTerm() * mode.stride.constantTerm();
    position /= mode.extent.constantTerm();
  }
  return position == 0 ? std::optional(offset) : std::nullopt;
}

/// The passes that the first phase of the first access takes.
size_t countPasses(const SharedAccess &access, const SharedLayout &shared,
                   int elementBytes) {
  int bytes = access.kind == SharedAccess::Plain
                  ? elementBytes << access.moved.size()
                  : vectorBytes;
  std::map<int64_t, std::set<int64_t>> banks;
  size_t passes = 0;
  for (unsigned lane = 0; lane < 1U << access.phase.size(); ++lane)
    for (int byte = 0; byte < bytes; ++byte) {
      int64_t word =
          (shared.offsetOf(access.phase, lane) * elementBytes + byte) /
          bankBytes;
      std::set<int64_t> &words = banks[word % warpSize];
      words.insert(word);
      passes = std::max(passes, words.size());
    }
  return passes;
}
} // namespace

TEST(Size, HasOneFormForEachPolynomial) {
  Size m = Size::symbol(0), n = Size::symbol(1);
  EXPECT_EQ((m + 1) * (n + 2), n * m + 2 * m + n + 2);
  EXPECT_EQ((m * n - n * m).getStatic(), 0);
  SymbolFacts facts[] = {{.multipleOf = 4}, {.multipleOf = 2}};
  EXPECT_TRUE((3 * m * n + 8).isMultipleOf(8, facts));
  EXPECT_FALSE((m * n + m).isMultipleOf(8, facts));
}

TEST(Layout, CountsItsRegistersAndReadsItsText) {
  Random random;
  for (int trial = 0; trial < 200; ++trial) {
    Layout layout = random.layout(
        {random.pick({1, 3, 24, 37, 64}), random.pick({8, 20, 72})}, 1);
    ASSERT_EQ(layout.check(), "");
    EXPECT_EQ(layout.registerCount(), layout.registerNumbers().size());
    EXPECT_EQ(Layout::parse(layout.str()), layout);
  }
  EXPECT_EQ(layoutOf("8 registers=a0 lanes=a0,_,_,_,_ warps=").check(),
            "bit a0 is used twice");
}

TEST(View, VectorsAreContiguousAlignedAndWhole) {
  Random random;
  size_t widest = 0;
  for (int trial = 0; trial < 300; ++trial) {
    View view = random.view(random.pick({1, 2, 4, 8}));
    Shape shape{random.pick({2, 6, 8, 32}), random.pick({1, 4, 12})};
    Bits vector = contiguousBits(view, shape, {});
    widest = std::max(widest, vector.size());
    int64_t length = int64_t{1} << vector.size();
    ASSERT_LE(length * view.elementBytes, view.alignBytes);
    for (int x = 0; x < 70; ++x)
      for (int y = 0; y < 30; ++y) {
        if ((x & positionOf(vector, ~0U, 0)) ||
            (y & positionOf(vector, ~0U, 1)))
          continue;
        auto at = [&](unsigned index) -> std::optional<int64_t> {
          auto row = offsetOn(view.axes[0], x + positionOf(vector, index, 0));
          auto column =
              offsetOn(view.axes[1], y + positionOf(vector, index, 1));
          return row && column ? std::optional(*row + *column) : std::nullopt;
        };
        std::optional<int64_t> first = at(0);
        ASSERT_EQ(first.value_or(0) % length, 0);
        for (unsigned index = 1; index < length; ++index)
          ASSERT_EQ(at(index), first ? std::optional(*first + index) : first);
      }
  }
  EXPECT_EQ(widest, 4U);
}

TEST(View, OnlyCopiesMayStopShortOfAVector) {
  View padded{{{{37, 1}}, {{5, 40}}}, 2, 16};
  EXPECT_EQ(contiguousBits(padded, {64, 4}, {}).size(), 0U);
  padded.partialVectors = true;
  EXPECT_EQ(printBits(contiguousBits(padded, {64, 4}, {})), "a0,a1,a2");
}

TEST(View, AFlatTileHasTheSameElementsInTheSamePlaces) {
  Random random;
  int flattened = 0;
  for (int trial = 0; trial < 300; ++trial) {
    View view{{{}, {}, {}}, random.pick({2, 4, 8}), 16};
    Shape shape(3), axes{0, 1, 2};
    random.shuffle(axes);
    int64_t stride = 1;
    for (int axis : axes) {
      int extent = random.pick({3, 4, 5, 6, 7});
      shape[axis] = random.pick({extent, extent, extent, 2, 8});
      view.axes[axis].push_back({extent, stride});
      stride *= extent + random.pick({0, 0, 0, 0, 1});
    }
    view.axes[random.pick({0, 1, 2})].push_back({3, stride});
    std::optional<FlatTile> flat = flatten(view, shape);
    if (!flat)
      continue;
    ++flattened;
    SharedLayout own =
        SharedLayout::strided(shape, flat->strides, view.elementBytes);
    ASSERT_EQ(own.check(), "");
    EXPECT_EQ(SharedLayout::parse(own.str()), own);
    // For each place in shared memory, the offset of what lies there.
    auto contentsOf = [](const View &source, const SharedLayout &shared) {
      std::map<int64_t, std::optional<int64_t>> contents;
      Layout whole{shared.shape, allBits(shared.shape)};
      for (unsigned number : whole.registerNumbers()) {
        std::optional<int64_t> offset = 0;
        for (int axis = 0; axis < 3 && offset; ++axis) {
          auto part = offsetOn(source.axes[axis],
                               positionOf(whole.registers, number, axis));
          offset = part ? std::optional(*offset + *part) : part;
        }
        contents[shared.offsetOf(whole.registers, number)] = offset;
      }
      return contents;
    };
    auto contents = contentsOf(view, own);
    EXPECT_EQ(contents.size(), shape[0] * shape[1] * shape[2]);
    EXPECT_EQ(contents, contentsOf(flat->view,
                                   own.seenAs(flat->shape, view.elementBytes)));
  }
  EXPECT_GT(flattened, 50);
}

TEST(SharedLayout, GivesEachElementAPlaceOfItsOwn) {
  Random random;
  for (int trial = 0; trial < 100; ++trial) {
    Shape shape{random.pick({8, 24, 32, 40}), random.pick({3, 16, 48})};
    SharedUser users[] = {{random.layout(shape, 1)}, {random.layout(shape, 1)}};
    SharedLayout shared =
        bestSharedLayout(shape, users, random.pick({1, 2, 4, 8, 16}));
    ASSERT_EQ(shared.check(), "");
    EXPECT_EQ(SharedLayout::parse(shared.str()), shared);
    Layout whole{shape, allBits(shape)};
    std::set<int64_t> places;
    for (unsigned number : whole.registerNumbers())
      places.insert(shared.offsetOf(whole.registers, number));
    EXPECT_EQ(places.size(), shared.elements());
    EXPECT_EQ(*places.rbegin(), shared.elements() - 1);
  }
}

TEST(SharedLayout, EndsTheConflictsOfAnyWriterAndReader) {
  Random random;
  int conflicted = 0;
  for (int trial = 0; trial < 300; ++trial) {
    Shape shape{random.pick({16, 32, 64}), random.pick({32, 64})};
    int bytes = random.pick({2, 4, 8, 16});
    SharedUser users[] = {{random.layout(shape, 2)},
                          {random.layout(shape, 2), /*allowMatrix=*/true}};
    SharedLayout best = bestSharedLayout(shape, users, bytes),
                 plain = plainSharedLayout(shape, users, bytes);
    for (const SharedUser &user : users) {
      EXPECT_EQ(countPasses(planAccess(user, best, bytes), best, bytes), 1U)
          << user.layout.str() << " in " << best.str();
      SharedCost cost = estimateCost(user, plain, bytes);
      size_t passes = countPasses(planAccess(user, plain, bytes), plain, bytes);
      EXPECT_EQ(cost.passes / cost.idealPasses, passes);
      conflicted += passes > 1;
    }
  }
  EXPECT_GT(conflicted, 100);
}

// The expected strides are those of the PTX manual's canonical layouts.
TEST(Descriptor, EncodesBothMajorsAndEverySwizzle) {
  auto bits = [](llvm::StringRef text) {
    return parseBits(text).value_or(Bits());
  };
  FactorBits factor{bits("a0,a1,a2"), bits("b0,b1,b2,b3"), bits("a3,a4,a5,a6"),
                    bits("b4,b5")};
  auto plan = [&](llvm::StringRef source, llvm::StringRef line, bool swizzled) {
    SharedUser writer{layoutOf("128x64 registers= lanes=a3,b3,_,_,_ warps=")};
    writer.source = bits(source);
    writer.line = bits(line);
    return planDescriptor(atomLayout({128, 64}, factor, writer, 2, swizzled),
                          factor, 2)
        .value_or(Descriptor());
  };
  auto encoded = [](uint64_t leading, uint64_t stride, uint64_t mode) {
    return leading / 16 << 16 | stride / 16 << 32 | mode << 62;
  };
  EXPECT_EQ(plan("b0,b1,b2", "", true).bits, encoded(16, 1024, 1));
  EXPECT_EQ(plan("b0,b1,b2", "b0,b1,b2,b3,b4", true).bits, encoded(16, 512, 2));
  EXPECT_EQ(plan("b0,b1,b2", "", false).bits, encoded(2048, 128, 0));
  Descriptor transposed = plan("a0,a1,a2", "", true);
  EXPECT_TRUE(transposed.transposed);
  EXPECT_EQ(transposed.bits, encoded(8192, 1024, 1));
  EXPECT_EQ(transposed.columns, factor.moreRows);
}

TEST(Boxes, CoverTheTileOrAreRefused) {
  auto plan = [](Modes rows, int tile, bool paired = false) -> std::string {
    View view{{std::move(rows), {{512, 1}}}, 2, 16};
    SharedUser writer{copyLayout(view, {tile, 64}, 2, {})};
    writer.line = parseBits("b0,b1,b2,b3,b4,b5").value_or(Bits());
    std::optional<Boxes> boxes = planBoxes(
        view, boxLayout({tile, 64}, writer, 2).value_or(SharedLayout()), {},
        paired);
    if (!boxes)
      return "none";
    Shape lengths;
    for (Boxes::Dimension dimension : boxes->dimensions)
      lengths.push_back(dimension.length);
    return std::to_string(boxes->repeats.registerCount()) + " of " +
           printShape(lengths);
  };
  EXPECT_EQ(plan({{1000, 512}}, 192), "1 of 64x192");
  EXPECT_EQ(plan({{1000, 512}}, 512), "2 of 64x256");
  EXPECT_EQ(plan({{1000, 512}}, 128, /*paired=*/true), "1 of 64x64");
  EXPECT_EQ(plan({{32, 512}, {9, 32768}}, 128), "1 of 64x32x4");
  EXPECT_EQ(plan({{48, 512}, {9, 32768}}, 128), "8 of 64x16x1");
  EXPECT_EQ(plan({{23, 512}, {9, 32768}}, 128), "none");
  EXPECT_EQ(plan({{1000, 516}}, 128), "none");
  EXPECT_EQ(plan({{1000, -512}}, 128), "none");
}
