// The grammar of subscripts.

#include "einsum/Subscripts/Subscripts.h"

#include "llvm/ADT/STLExtras.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/ConvertUTF.h"
#include "llvm/Support/FormatVariadic.h"

using namespace einsum;
using llvm::ArrayRef;
using llvm::Error;
using llvm::Expected;
using llvm::formatv;
using llvm::StringRef;

namespace {
/// A character that is more likely pasted punctuation than a label.
struct LookAlike {
  Label first, last;
  const char *name;
  const char *replacement;
};
} // namespace

static constexpr LookAlike kLookAlikes[] = {
    {0x2010, 0x2015, "a dash", "->"},
    {0x2018, 0x201F, "a quotation mark", nullptr},
    {0x2026, 0x2026, "an ellipsis", "..."},
    {0x2190, 0x21FF, "an arrow", "->"},
    {0x2212, 0x2212, "a minus sign", "->"},
    {0x22EF, 0x22EF, "an ellipsis", "..."},
    {0x2794, 0x27BF, "an arrow", "->"},
    {0x27F0, 0x27FF, "an arrow", "->"},
    {0x3001, 0x3001, "a wide comma", ","},
    {0xFF0C, 0xFF0C, "a wide comma", ","},
    {0xFF0D, 0xFF0D, "a wide hyphen", "->"},
    {0xFF1E, 0xFF1E, "a wide '>'", "->"},
};

/// opt_einsum numbers labels through all of Unicode, and reaches the first
/// space or look-alike after more labels than this. Nobody types so many.
static constexpr unsigned kGeneratedLabels = 4096;
/// opt_einsum's first non-ASCII label.
static constexpr Label kFirstWideLabel = 0xC0;

static const LookAlike *findLookAlike(Label c) {
  for (const LookAlike &entry : kLookAlikes)
    if (entry.first <= c && c <= entry.last)
      return &entry;
  return nullptr;
}

static bool isSpace(Label c) {
  return c == ' ' || (c >= '\t' && c <= '\r') || c == 0x85 || c == 0xA0 ||
         (c >= 0x2000 && c <= 0x200B) || c == 0x2028 || c == 0x2029 ||
         c == 0x202F || c == 0x205F || c == 0x2060 || c == 0x3000 ||
         c == 0xFEFF;
}

static bool isControl(Label c) { return c < ' ' || (c >= 0x7F && c < 0xA0); }

/// Quotes a character for a message.
static std::string describe(Label c) {
  if (isControl(c))
    return formatv("U+{0:X-4}", c);
  if (c < 0x80)
    return "'" + formatTerm(c) + "'";
  return formatv("'{0}' (U+{1:X-4})", formatTerm(c), c);
}

static Expected<std::vector<Label>> decode(StringRef text) {
  std::vector<Label> characters;
  const llvm::UTF8 *cursor = text.bytes_begin();
  while (cursor != text.bytes_end()) {
    llvm::UTF32 c = 0;
    if (llvm::convertUTF8Sequence(&cursor, text.bytes_end(), &c,
                                  llvm::strictConversion) != llvm::conversionOK)
      return llvm::createStringError(
          formatv("character {0} of the subscripts is not valid UTF-8",
                  characters.size() + 1));
    characters.push_back(static_cast<Label>(c));
  }
  return characters;
}

static size_t countLabels(const Term &term) {
  return term.size() - llvm::count(term, kEllipsis);
}

/// NumPy's implicit output: the ellipsis, then the labels that appear once, in
/// order of character code.
static Term inferOutput(const llvm::DenseMap<Label, unsigned> &counts) {
  Term output;
  for (auto [label, count] : counts)
    if (count == 1 || label == kEllipsis)
      output.push_back(label);
  llvm::sort(output);
  return output;
}

static Error checkOutput(const Term &output,
                         const llvm::DenseMap<Label, unsigned> &counts) {
  llvm::SmallDenseSet<Label, 16> seen;
  for (Label label : output) {
    if (!seen.insert(label).second)
      return llvm::createStringError(
          formatv("index '{0}' appears more than once in the output '{1}'",
                  formatTerm(label), formatTerm(output)));
    if (label != kEllipsis && !counts.contains(label))
      return llvm::createStringError(formatv(
          "output index '{0}' appears in no operand", formatTerm(label)));
  }
  return Error::success();
}

/// Renames the labels that would read as something else in shorter subscripts.
static void renameAmbiguousLabels(Subscripts &subscripts) {
  FreshLabels fresh(subscripts);
  llvm::DenseMap<Label, Label> names;
  auto rename = [&](Term &term) {
    for (Label &label : term) {
      if (!isSpace(label) && !findLookAlike(label))
        continue;
      auto [entry, isNew] = names.try_emplace(label);
      if (isNew)
        entry->second = fresh.take();
      label = entry->second;
    }
  };
  llvm::for_each(subscripts.inputs, rename);
  rename(subscripts.output);
}

namespace {
class Parser {
public:
  explicit Parser(ArrayRef<Label> text) : text(text) {
    isGenerated = text.size() > kGeneratedLabels &&
                  llvm::DenseSet<Label>(text.begin(), text.end()).size() >
                      kGeneratedLabels;
    result.inputs.emplace_back();
  }

  Expected<Subscripts> parse() {
    for (; position < text.size(); ++position)
      if (Error error = parseToken())
        return error;
    llvm::DenseMap<Label, unsigned> counts;
    for (const Term &term : result.inputs)
      for (Label label : term)
        ++counts[label];
    if (!inOutput)
      result.output = inferOutput(counts);
    else if (Error error = checkOutput(result.output, counts))
      return error;
    if (size_t rank = countLabels(result.output); rank > kMaxRank)
      return llvm::createStringError(
          formatv("the result has {0} axes; the limit is {1}", rank, kMaxRank));
    if (isGenerated)
      renameAmbiguousLabels(result);
    return std::move(result);
  }

private:
  Term &getTerm() { return inOutput ? result.output : result.inputs.back(); }

  Error fail(const llvm::Twine &cause) const {
    return llvm::createStringError(describe(text[position]) + " at character " +
                                   llvm::Twine(position + 1) +
                                   " of the subscripts " + cause);
  }

  bool startsWith(ArrayRef<Label> token) const {
    return text.drop_front(position).take_front(token.size()) == token;
  }

  /// Reads one token, and leaves `position` on its last character.
  Error parseToken() {
    Label c = text[position];
    bool isSurelyLabel = isGenerated && c >= kFirstWideLabel;
    if (isSpace(c) && !isSurelyLabel)
      return Error::success();
    if (c == ',')
      return parseComma();
    if (c == '-' || c == '>')
      return parseArrow();
    if (c == '.')
      return parseEllipsis();
    if (const LookAlike *pasted = isSurelyLabel ? nullptr : findLookAlike(c))
      return fail(
          llvm::Twine("is ") + pasted->name + " character; " +
          (pasted->replacement
               ? formatv("type '{0}' instead", pasted->replacement).str()
               : "remove it"));
    if (isControl(c) || (c < 0x80 && !llvm::isAlnum(static_cast<char>(c))))
      return fail("is not a label; labels are letters, digits and non-ASCII "
                  "characters");
    if (countLabels(getTerm()) == kMaxRank)
      return fail(formatv("makes a term longer than the limit of {0} labels",
                          kMaxRank));
    getTerm().push_back(c);
    return Error::success();
  }

  Error parseComma() {
    if (inOutput)
      return fail("follows '->'; there is only one output");
    if (result.inputs.size() == kMaxOperands)
      return fail(formatv("exceeds the limit of {0} operands", kMaxOperands));
    result.inputs.emplace_back();
    return Error::success();
  }

  Error parseArrow() {
    if (!startsWith({'-', '>'}))
      return fail("is not part of '->'");
    if (inOutput)
      return fail("starts a second '->'");
    inOutput = true;
    ++position;
    return Error::success();
  }

  Error parseEllipsis() {
    if (!startsWith({'.', '.', '.'}))
      return fail("is not part of an ellipsis '...'");
    if (llvm::is_contained(getTerm(), kEllipsis))
      return fail("starts a second ellipsis in one term");
    getTerm().push_back(kEllipsis);
    position += 2;
    return Error::success();
  }

  ArrayRef<Label> text;
  size_t position = 0;
  bool isGenerated = false;
  bool inOutput = false;
  Subscripts result;
};
} // namespace

Expected<Subscripts> einsum::parseSubscripts(StringRef text) {
  Expected<std::vector<Label>> characters = decode(text);
  if (!characters)
    return characters.takeError();
  return Parser(*characters).parse();
}

std::string einsum::formatTerm(ArrayRef<Label> term) {
  std::string text;
  for (Label label : term) {
    if (label == kEllipsis) {
      text += "...";
      continue;
    }
    char bytes[UNI_MAX_UTF8_BYTES_PER_CODE_POINT];
    char *end = bytes;
    llvm::ConvertCodePointToUTF8(label, end);
    text.append(bytes, end);
  }
  return text;
}

std::string Subscripts::str() const {
  std::string text;
  llvm::ListSeparator comma(",");
  for (const Term &term : inputs)
    text += StringRef(comma).str() + formatTerm(term);
  return text + "->" + formatTerm(output);
}

Label einsum::getNthLabel(unsigned n) {
  assert(n < kNumLabels && "out of labels");
  // Runs of characters that hold no space, look-alike or surrogate.
  static constexpr std::pair<Label, Label> kRuns[] = {
      {'A', 'Z'}, {'a', 'z'}, {kFirstWideLabel, 0x2AF}, {0x4E00, 0x9FFF}};
  auto rest = static_cast<Label>(n);
  for (auto [first, last] : kRuns) {
    if (rest <= last - first)
      return first + rest;
    rest -= last - first + 1;
  }
  return 0x10000 + rest;
}

FreshLabels::FreshLabels(const Subscripts &subscripts) {
  for (const Term &term : subscripts.inputs)
    used.insert_range(term);
}

Label FreshLabels::take() {
  while (used.contains(getNthLabel(next)))
    ++next;
  return getNthLabel(next++);
}
