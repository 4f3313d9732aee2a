// One line as people type it, given to every parser of an option's value.

#include "Harness.h"

#include "einsum/Compiler/Spelling.h"
#include "einsum/Schedule/Schedule.h"

#include "llvm/ADT/StringExtras.h"

using namespace einsum;

/// Letter case and the spaces around a value never matter.
template <typename T>
static Result<T> parseBothWays(Result<T> (*parse)(std::string_view),
                               llvm::StringRef text) {
  Result<T> typed = parse(text), pasted = parse(" " + text.upper() + "\r\n");
  require(typed.ok() == pasted.ok());
  require(typed.ok() ? *typed == *pasted : !typed.status().message().empty());
  return typed;
}

static void fuzz(std::string_view input) {
  if (auto shapes = parseBothWays(parseShapes, input); shapes.ok())
    for (const ShapeSpec &shape : *shapes)
      for (const ExtentSpec &extent : shape)
        require(extent.size.value_or(0) >= 0);

  if (auto type = parseBothWays(parseElementType, input); type.ok()) {
    auto again = parseElementType(plan::elementName(*type));
    require(again.ok() && *again == *type);
  }
  if (auto targets = parseBothWays(parseTargets, input); targets.ok()) {
    auto again = parseTargets(llvm::join(*targets, ","));
    require(again.ok() && *again == *targets);
  }
  (void)parseBothWays(parsePrecision, input);
  if (auto bytes = parseBothWays(parseByteCount, input); bytes.ok())
    require(*bytes >= 0);

  std::string error;
  std::optional<Schedule> schedule = Schedule::parse(input, &error);
  require(schedule ? Schedule::parse(schedule->str()) == schedule
                   : !error.empty());
}
