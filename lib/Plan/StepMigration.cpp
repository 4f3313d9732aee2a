// Steps of versions 1 and 2 list a kernel's loops, operands and scalar ops in a
// binary form. This prints them as tile.kernel ops in the syntax of release
// 0.2, which the tile dialect reads. Version 2 has chains.

#include "StepMigration.h"

#include "einsum/Types/Precision.h"

#include <cmath>
#include <cstdio>
#include <cstring>

namespace einsum::plan {
namespace {

using std::string;
using std::to_string;

/// Joins `text` to `list` with a comma.
void append(string &list, const string &text) {
  list += (list.empty() ? "" : ", ") + text;
}

string printFloat(int64_t bits, ElementType type) {
  const ElementInfo &info = infoOf(infoOf(type).real);
  double value = 0;
  std::memcpy(&value, &bits, sizeof value);
  char text[40];
  // MLIR spells an infinity or a NaN by its bits.
  unsigned long long sign = 1ULL << (8 * info.bytes - 1);
  unsigned long long unit = 1ULL << (info.digits - 1);
  if (std::isfinite(value))
    std::snprintf(text, sizeof text, "%.17e", value);
  else
    std::snprintf(text, sizeof text, "0x%llX",
                  (sign - unit) | (std::isnan(value) ? unit / 2 : 0) |
                      (value < 0 ? sign : 0));
  return text + string(" : ") + info.mlirName;
}

/// Reads one step and prints it. The kernels' symbols are known only at the
/// end, so the text has marks in their place until then.
class Migration {
public:
  Migration(Reader &io, int version) : io(io), version(version) {}

  Step run(const Signature &signature) {
    string body = kernel(0), symbols, names;
    for (auto [slot, number] : leaves) {
      append(symbols, "%a" + to_string(number));
      append(names, "a" + to_string(number));
    }
    string text;
    for (char c : body)
      text += c == operandsMark ? symbols : c == namesMark ? names : string{c};
    string parameters;
    for (size_t number = 0; number < types.size(); ++number) {
      append(parameters, "%a" + to_string(number) + ": " + types[number]);
      std::optional<unsigned> symbol = step.arguments[number].value.asSymbol();
      if (symbol && *symbol < signature.symbols.size() &&
          signature.symbols[*symbol].typical.value_or(-1) >= 0)
        parameters += " {tile.typical = " +
                      to_string(*signature.symbols[*symbol].typical) + "}";
    }
    step.ir = "func.func @launch(" + parameters + ") {\n" + text + "return\n}";
    return std::move(step);
  }

private:
  static constexpr char operandsMark = '\1', namesMark = '\2';

  static constexpr unsigned longestChain = 8;

  enum class Kind : uint8_t { Constant, Load, Scalar, Loop, Size, Sum, Apply };
  struct Operand {
    Address address;
    string type, strides;
  };
  struct Value {
    string name, type;
  };
  struct Region {
    string text;
    size_t loads = 0;
    bool isEmpty = true;
  };

  template <typename T>
  T read() {
    T value = {};
    io.field(value);
    return value;
  }
  template <typename Enum>
  Enum choose(Enum last) {
    Enum value = {};
    io.choice(value, last);
    return value;
  }
  /// Calls `each` with the number of each item of a list.
  template <typename Each>
  void forEach(Each each) {
    std::vector<char> items;
    io.list(items, [&](char) { each(items.size() - 1); });
  }

  size_t addArgument(Argument argument, string type) {
    step.arguments.push_back(std::move(argument));
    types.push_back(std::move(type));
    return types.size() - 1;
  }

  /// The name of the `index` argument that stands for `expr`, without its '%'.
  string leaf(const Expr &expr) {
    auto [entry, isNew] = leaves.try_emplace(slots.add(expr));
    if (isNew)
      entry->second = addArgument(Argument::i64(expr), "index");
    return "a" + to_string(entry->second);
  }

  /// Sums and products stay as they are, since a link's loops pair up by them.
  string size(const Expr &expr, int &room) {
    if (expr.isConstant())
      return to_string(expr.asConstant().value_or(poison));
    if ((expr.op() != Op::Add && expr.op() != Op::Mul) || --room < 0)
      return leaf(expr);
    string left = size(expr.operands()[0], room);
    return "(" + left + (expr.op() == Op::Add ? " + " : " * ") +
           size(expr.operands()[1], room) + ")";
  }
  string size() {
    int room = 64;
    return size(read<Expr>(), room);
  }
  static string map(const string &sizes) {
    return string("affine_map<()[") + namesMark + "] -> (" + sizes + ")>";
  }

  std::vector<Operand> operands() {
    std::vector<Operand> all;
    io.list(all, [&](Operand &operand) {
      io.field(operand.address.tensor);
      io.field(operand.address.offset);
      operand.type = string("!tile.buffer<") +
                     infoOf(choose(ElementType::C128)).mlirName + ">";
      forEach([&](size_t) { append(operand.strides, size()); });
    });
    return all;
  }

  /// Reads a list of places in `earlier`, and joins those names and types.
  Value values(const std::vector<Value> &earlier) {
    Value joined;
    for (unsigned place : read<std::vector<unsigned>>()) {
      if (place >= earlier.size())
        return io.fail(), joined;
      append(joined.name, earlier[place].name);
      append(joined.type, earlier[place].type);
    }
    return joined;
  }

  /// The text after "%value = ", for an op whose result has `type`.
  string apply(string name, const std::vector<Value> &earlier, string &type) {
    auto [values, from] = this->values(earlier);
    // A third word is a comparison's predicate, or a result type of tf32.
    size_t dot = name.find('.', name.find('.') + 1);
    if (name.starts_with("arith.cmp") && dot != string::npos)
      return name.replace(dot, 1, " ") + ", " + values + " : " +
             from.substr(0, from.find(','));
    if (dot != string::npos)
      type = name.substr(dot + 1);
    // These steps gave an `index` the type i64.
    if (name.starts_with("arith.index_cast"))
      name = from == type               ? "arith.bitcast"
             : from == "i64"            ? "arith.trunci"
             : name.ends_with("castui") ? "arith.extui"
                                        : "arith.extsi";
    return '"' + name.substr(0, dot) + "\"(" + values + ") : (" + from +
           ") -> " + type;
  }

  string constant(ElementType type) {
    auto integer = read<int64_t>(), real = read<int64_t>();
    auto imaginary = read<int64_t>();
    string name = infoOf(type).mlirName;
    if (infoOf(type).isIntegral())
      return "arith.constant " + to_string(integer) + " : " + name;
    if (!isComplex(type))
      return "arith.constant " + printFloat(real, type);
    return "complex.constant [" + printFloat(real, type) + ", " +
           printFloat(imaginary, type) + "] : " + name;
  }

  /// The total and the loads come first, in the order of the block's arguments.
  Region region() {
    Region region;
    string arguments, ops;
    std::vector<Value> earlier;
    forEach([&](size_t place) {
      Kind kind = choose(Kind::Apply);
      ElementType element = choose(ElementType::C128);
      string value = "%v" + to_string(place), type = infoOf(element).mlirName;
      if (kind == Kind::Constant) {
        ops += value + " = " + constant(element) + "\n";
      } else if (kind == Kind::Apply) {
        ops += value + " = " + apply(read<string>(), earlier, type) + "\n";
      } else if (kind == Kind::Size) {
        ops += value + " = arith.index_cast %" + leaf(read<Expr>()) +
               " : index to " + type + "\n";
      } else if (auto index = read<unsigned>(); kind == Kind::Scalar) {
        value = "%a" + to_string(addArgument(Argument::scalar(index), type));
      } else {
        append(arguments, value + ": " + type);
        region.loads += kind == Kind::Load;
      }
      earlier.push_back({value, type});
    });
    auto [names, yielded] = values(earlier);
    region.isEmpty = names.empty();
    region.text = "{\n^bb0(" + arguments + "):\n" + ops + "tile.yield " +
                  names + " : " + yielded + "\n}";
    return region;
  }

  /// From the name of an op, such as "arith.maxui", to "maxu".
  static string combiner(const string &op) {
    string word = op.substr(op.find('.') + 1);
    if (word.ends_with("numf"))
      return word.substr(0, 6);
    return word.substr(0, word == "ori" ? 2 : word.ends_with("ui") ? 4 : 3);
  }

  /// Prints the kernel `depth` places from the end of its chain, after those
  /// that feed it.
  string kernel(unsigned depth) {
    string extents, reductions;
    forEach([&](size_t loop) {
      append(extents, size());
      if (read<bool>())
        append(reductions, to_string(loop));
    });
    std::vector<Operand> all = operands();
    size_t inputs = all.size();
    for (Operand &output : operands())
      all.push_back(std::move(output));
    Region term = region();
    string words = combiner(read<string>());
    Region epilogue = region();
    words = (term.isEmpty ? "" : " combiner " + words) + " precision " +
            stringifyPrecision(choose(Precision::TF32x3));
    string attributes;
    if (auto schedule = read<string>(); !schedule.empty())
      attributes = "schedule = #tile.schedule<\"" + schedule + "\">";
    if (read<bool>()) {
      append(attributes, "split_loop = " + to_string(read<unsigned>()));
      string loops;
      for (unsigned loop : read<std::vector<unsigned>>())
        append(loops, to_string(loop));
      append(attributes, "split_over = array<i64: " + loops + ">");
      append(attributes, "split_chunk = " + map(size()));
    }

    string text;
    size_t fed = all.size();
    if (version >= 2 && read<bool>()) {
      fed = read<unsigned>();
      read<std::vector<std::optional<unsigned>>>();
      if (fed >= inputs || depth + 1 == longestChain)
        return io.fail(), "";
      text = "%link" + to_string(depth + 1) +
             " = tile.link : " + all[fed].type + "\n" + kernel(depth + 1);
    }
    string strides, names[3], listed[3];
    for (size_t i = 0; i < all.size(); ++i) {
      size_t group = i >= inputs ? 2 : i >= term.loads;
      bool isLink = i == fed || (depth > 0 && group == 2);
      append(strides, map(all[i].strides));
      append(listed[group], all[i].type);
      append(names[group],
             isLink
                 ? "%link" + to_string(depth + (i == fed))
                 : "%a" + to_string(addArgument(
                              Argument::pointer(all[i].address), all[i].type)));
    }
    text += string("tile.kernel \"launch\"[") + operandsMark + "] extents " +
            map(extents) + " reductions [" + reductions + "] strides [" +
            strides + "]";
    const char *groups[] = {" term_inputs(", " epilogue_inputs(", " outputs("};
    for (size_t group = 0; group < 3; ++group)
      if (!names[group].empty())
        text += groups[group] + names[group] + " : " + listed[group] + ")";
    return text + words + " attributes {" + attributes + "}" +
           (term.isEmpty ? "" : " term " + term.text) + " epilogue " +
           epilogue.text + "\n";
  }

  Reader &io;
  int version;
  Step step;
  /// Of the function's arguments.
  std::vector<string> types;
  /// The argument that stands for each expression which is no sum or product.
  std::map<Program::Slot, size_t> leaves;
  Program slots;
};

} // namespace

Step migrateStep(Reader &io, int version, const Signature &signature) {
  return Migration(io, version).run(signature);
}

} // namespace einsum::plan
