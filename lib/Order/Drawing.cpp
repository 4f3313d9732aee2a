#include "einsum/Order/Drawing.h"

#include "Numerics.h"

#include <array>
#include <cmath>
#include <string_view>

using namespace einsum::order;
using std::to_string;

/// Longer lists of labels are cut short.
static constexpr size_t maxLabelsShown = 12;

/// The bytes of the UTF-8 character that starts `text`, or 0 if that is invalid
/// or a character that XML forbids or that controls a terminal.
static size_t measureCharacter(std::string_view text) {
  auto lead = static_cast<unsigned char>(text[0]);
  size_t length = std::countl_one(lead);
  if (length == 0)
    return lead >= 0x20 && lead != 0x7f;
  if (length == 1 || length > 4 || length > text.size())
    return 0;
  uint32_t code = lead & (0x7f >> length);
  for (size_t i = 1; i < length; ++i) {
    auto next = static_cast<unsigned char>(text[i]);
    if (next >> 6 != 2)
      return 0;
    code = code << 6 | (next & 0x3f);
  }
  constexpr std::array<uint32_t, 5> least{0, 0, 0xa0, 0x800, 0x10000};
  bool valid = code >= least[length] && code <= 0x10ffff &&
               (code < 0xd800 || code > 0xdfff) && (code | 1) != 0xffff;
  return valid ? length : 0;
}

/// `text` for the inside of an SVG element or of a DOT string. Graphviz reads
/// XML's entities too.
static std::string escape(std::string_view text, bool forDot) {
  std::string result;
  while (!text.empty()) {
    size_t length = measureCharacter(text);
    if (length == 0)
      result += '?';
    else if (std::string_view("&<>\"").find(text[0]) != std::string_view::npos)
      result += "&#" + to_string(text[0]) + ";";
    else if (forDot && text[0] == '\\')
      result += "\\\\";
    else
      result += text.substr(0, length);
    text.remove_prefix(std::max<size_t>(length, 1));
  }
  return result;
}

static std::string describeLabels(const std::vector<Label> &labels,
                                  const Names &names) {
  std::string text;
  for (size_t i = 0; i < labels.size(); ++i) {
    if (i == maxLabelsShown)
      return "[" + text + " and " + to_string(labels.size() - i) + " more]";
    bool named =
        labels[i] < names.labels.size() && !names.labels[labels[i]].empty();
    text += i ? " " : "";
    text += named ? names.labels[labels[i]] : to_string(labels[i]);
  }
  return "[" + text + "]";
}

static std::string describeCount(const BigCount &count) {
  if (count < 10'000'000)
    return count.toString();
  long tenths = std::lround(10 * count.log2());
  return "2^" + to_string(tenths / 10) + "." + to_string(tenths % 10);
}

namespace {

/// What both formats show of a tensor.
struct Caption {
  std::string name, figures;
  /// White for inputs and cheap steps, and orange for the costliest.
  std::string colour = "#ffffff";
};

} // namespace

static std::vector<Caption>
makeCaptions(const Network &network, const Order &order, const Names &names) {
  std::vector<Caption> captions;
  for (size_t i = 0; i < network.inputs.size(); ++i) {
    bool named = i < names.inputs.size() && !names.inputs[i].empty();
    captions.push_back({(named ? names.inputs[i] : "input " + to_string(i)) +
                        " " + describeLabels(network.inputs[i], names)});
  }
  BigCount highest = 1;
  for (const Step &step : order.steps)
    highest = std::max(highest, step.cost);
  for (size_t i = 0; i < order.steps.size(); ++i) {
    const Step &step = order.steps[i];
    double heat = portableExp2((step.cost.log2() - highest.log2()) / 2);
    auto channel = [&](double full) {
      return BigCount(std::lround(255 - heat * (255 - full))).toHexString();
    };
    captions.push_back(
        {"step " + to_string(i) + " " + describeLabels(step.labels, names),
         "cost " + describeCount(step.cost) + ", size " +
             describeCount(step.size),
         "#ff" + channel(160) + channel(70)});
  }
  return captions;
}

static std::string describeOrder(const Order &order, const Names &names) {
  std::string text = "cost " + describeCount(order.cost) + ", width " +
                     describeCount(order.width);
  if (!order.sliced.empty())
    text += ", " + describeCount(order.slices) + " slices of " +
            describeLabels(order.sliced, names);
  return text;
}

std::string einsum::order::drawGraphviz(const Network &network,
                                        const Order &order,
                                        const Names &names) {
  std::string dot = "digraph order {\n  label=\"" +
                    escape(describeOrder(order, names), true) +
                    "\";\n  node [shape=box, style=filled];\n";
  std::vector<Caption> captions = makeCaptions(network, order, names);
  size_t inputs = network.inputs.size();
  for (size_t node = 0; node < captions.size(); ++node) {
    const Caption &caption = captions[node];
    dot += "  t" + to_string(node) + " [label=\"" + escape(caption.name, true) +
           (node < inputs ? "" : "\\n" + caption.figures) + "\", fillcolor=\"" +
           caption.colour + "\"];\n";
    if (node >= inputs)
      for (uint32_t operand : order.steps[node - inputs].operands)
        dot += "  t" + to_string(operand) + " -> t" + to_string(node) + ";\n";
  }
  return dot + "}\n";
}

/// Gives each tensor a row, with a step between the rows of its two operands.
static std::vector<size_t> assignRows(const Order &order, size_t inputs) {
  size_t count = inputs + order.steps.size();
  std::vector<size_t> heights(count, 1), rows(count);
  for (size_t node = inputs; node < count; ++node)
    for (uint32_t operand : order.steps[node - inputs].operands)
      heights[node] += heights[operand];
  // Until a step is reached, `rows` holds the first row of its subtree.
  for (size_t node = count; node-- > inputs;) {
    const std::vector<uint32_t> &operands = order.steps[node - inputs].operands;
    rows[operands.front()] = rows[node];
    rows[node] += heights[operands.front()];
    if (operands.size() > 1)
      rows[operands.back()] = rows[node] + 1;
  }
  return rows;
}

std::string einsum::order::drawSvg(const Network &network, const Order &order,
                                   const Names &names) {
  // The tree grows to the right, and each row ends in its caption.
  constexpr size_t rowHeight = 20, margin = 16, glyphWidth = 8, treeWidth = 600;
  std::vector<Caption> captions = makeCaptions(network, order, names);
  size_t inputs = network.inputs.size();
  std::vector<size_t> rows = assignRows(order, inputs), levels(captions.size());
  for (size_t node = inputs; node < levels.size(); ++node)
    for (uint32_t operand : order.steps[node - inputs].operands)
      levels[node] = std::max(levels[node], levels[operand] + 1);
  size_t span = std::min(treeWidth, 28 * levels.back()),
         textX = 2 * margin + span;
  auto x = [&](size_t node) {
    return to_string(margin + span * levels[node] / levels.back());
  };
  auto y = [&](size_t node) {
    return to_string(margin + rowHeight * (rows[node] + 1));
  };

  std::string heading = describeOrder(order, names), edges, dots, texts;
  size_t width = margin + glyphWidth * heading.size();
  for (size_t node = 0; node < captions.size(); ++node) {
    std::string text = captions[node].name;
    if (node >= inputs) {
      text += ": " + captions[node].figures;
      for (uint32_t operand : order.steps[node - inputs].operands)
        edges += "<path d=\"M" + x(operand) + " " + y(operand) + "H" + x(node) +
                 "V" + y(node) + "\"/>\n";
    }
    dots += "<circle cx=\"" + x(node) + "\" cy=\"" + y(node) + "\" r=\"" +
            (node < inputs ? "3" : "6") + "\" fill=\"" + captions[node].colour +
            "\"/>\n";
    texts += "<text x=\"" + to_string(textX) + "\" y=\"" + y(node) +
             "\" dy=\"4\">" + escape(text, false) + "</text>\n";
    width = std::max(width, textX + glyphWidth * text.size());
  }
  return "<svg xmlns=\"http://www.w3.org/2000/svg\" width=\"" +
         to_string(width + margin) + "\" height=\"" +
         to_string(2 * margin + rowHeight * captions.size()) +
         "\" font-family=\"monospace\" font-size=\"13\">\n"
         "<rect width=\"100%\" height=\"100%\" fill=\"white\"/>\n<text x=\"" +
         to_string(margin) + "\" y=\"" + to_string(margin) +
         "\" font-weight=\"bold\">" + escape(heading, false) +
         "</text>\n<g fill=\"none\" stroke=\"#555555\">\n" + edges + dots +
         "</g>\n" + texts + "</svg>\n";
}
