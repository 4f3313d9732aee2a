//===- Parser.h - What the module and kernel parsers share ------*- C++ -*-===//

#ifndef EINSUM_LIB_SIMULATOR_PARSER_H
#define EINSUM_LIB_SIMULATOR_PARSER_H

#include "Decoder.h"
#include "Lexer.h"
#include "Module.h"

namespace einsum::sim {

/// A variable or a parameter, from after its state space to before any `=`.
struct Declaration {
  std::string_view name;
  Type type;
  uint32_t alignment = 1;
  /// Zero for an array of unstated size.
  uint64_t bytes = 0;
};

/// A `.func`, which is parsed anew at each of its calls.
struct DeviceFunction {
  std::vector<Declaration> results, parameters;
  /// The position of the body's first token, and how many it has.
  size_t body = 0, tokens = 0;
};

/// What a kernel sees of the module around it.
struct ModuleScope {
  Module &module;
  Target target;
  std::map<std::string_view, Declaration> sharedVariables;
  std::map<std::string_view, DeviceFunction> functions;
  /// What calls and indexed branches have added to the module so far.
  size_t expandedTokens = 0;
};

Declaration parseDeclaration(Lexer &lexer);
/// Parses a list of `.param` declarations in parentheses, if there is one.
std::vector<Declaration> parseParameters(Lexer &lexer);
Operand parseNumber(Lexer &lexer);

/// Parses an entry from its name to the end of its body.
std::unique_ptr<Kernel> parseKernel(Lexer &lexer, ModuleScope &scope);

} // namespace einsum::sim

#endif // EINSUM_LIB_SIMULATOR_PARSER_H
