//===- KernelParser.cpp - The body of a PTX kernel ------------------------===//
//
// Calls are inlined: the callee's tokens are parsed again with its parameters
// bound to the caller's `.param` variables, which live in local memory.
//
//===----------------------------------------------------------------------===//

#include "Fault.h"
#include "Parser.h"

#include <algorithm>
#include <charconv>
#include <deque>
#include <unordered_map>

namespace einsum::sim {
namespace {

/// These bound the time and memory that malformed input can take.
constexpr size_t maxDepth = 200;
constexpr size_t maxInstructions = size_t{1} << 20;
constexpr size_t maxExpandedTokens = size_t{1} << 21;

struct Scope {
  /// `%r<count>`. Only the registers that are used get slots.
  struct Family {
    Type type;
    uint32_t count;
  };
  struct Reference {
    std::string_view label;
    uint32_t inst;
  };

  /// The outermost scope of a function hides those of its caller.
  bool isFunction = false;
  std::unordered_map<std::string_view, Operand> names;
  std::map<std::string_view, Family> families;
  std::map<std::string_view, uint32_t> labels;
  std::map<std::string_view, std::vector<std::string_view>> branchTables;
  std::vector<Reference> references;
};

/// The label that a `ret` in a called function jumps to.
constexpr std::string_view returnLabel = "the end of the function";

class KernelParser {
public:
  KernelParser(Lexer &lexer, ModuleScope &outer, Kernel &kernel)
      : lexer(lexer), outer(outer), kernel(kernel), pool(kernel) {}

  void parse();

private:
  void parseDirectives();
  Dim3 parseDim3();
  void parseBlock();
  void closeScope();
  void parseStatement();
  void parseRegisters();
  void parseVariable(Space space);
  void parseInstruction();
  void countExpansion(size_t tokens, const Inst &inst);
  void parseCall(Inst &inst);
  void parseIndexedBranch(const Inst &inst);
  std::vector<Operand> parseArguments();
  Operand parseOperand();
  Operand parseScalar();
  Operand lookUp(std::string_view name);
  std::optional<Operand> lookUpSpecial(std::string_view name);
  Operand place(const Declaration &variable, Space space);
  void define(std::string_view name, Operand operand);
  Operand newRegister(Type type) {
    return {Operand::Register, type, pool.allocate(type.words())};
  }

  Lexer &lexer;
  ModuleScope &outer;
  Kernel &kernel;
  SlotPool pool;
  std::deque<Scope> scopes;
  std::map<std::string_view, Operand> moduleShared;
  unsigned callDepth = 0;
};

void KernelParser::parse() {
  uint32_t line = lexer.peek().line;
  kernel.name = lexer.expectName();
  kernel.targetVersion = outer.target.version;
  scopes.emplace_back().isFunction = true;
  uint32_t limit = outer.target.isaVersion >= 81 ? 32764 : 4352;
  for (const Declaration &parameter : parseParameters(lexer)) {
    uint64_t offset = alignUp(kernel.parameterBytes, parameter.alignment);
    if (offset + parameter.bytes > limit)
      failAtLine(line, format("the parameters take more than %u bytes", limit));
    kernel.parameters.push_back({uint32_t(offset), uint32_t(parameter.bytes)});
    kernel.parameterBytes = offset + parameter.bytes;
    define(parameter.name,
           {Operand::Symbol, b64, noSlot, offset, Space::Param});
  }
  parseDirectives();
  parseBlock();
  Inst &end = kernel.code.emplace_back();
  end.flow = Flow::Exit;
  end.category = EINSUM_SIM_CONTROL;
  end.line = lexer.peek().line;
  closeScope();
  rankInstructions(kernel);
  if (kernel.usesWgmma)
    watchWgmmaRegisters(kernel);
}

Dim3 KernelParser::parseDim3() {
  Dim3 size{1, 1, 1};
  unsigned axis = 0;
  do {
    size[axis] = lexer.expectCount(1U << 16);
    if (!size[axis])
      lexer.error("a size must not be zero");
  } while (++axis < 3 && lexer.accept(","));
  return size;
}

void KernelParser::parseDirectives() {
  while (lexer.peek().text != "{") {
    if (lexer.accept(".reqntid"))
      kernel.requiredBlock = parseDim3();
    else if (lexer.accept(".maxntid"))
      kernel.maxBlock = parseDim3();
    else if (lexer.accept(".reqnctapercluster"))
      kernel.requiredCluster = parseDim3();
    else if (lexer.accept(".maxnreg"))
      kernel.maxRegisters = lexer.expectCount(1U << 16);
    else if (lexer.accept(".minnctapersm"))
      kernel.minBlocks = lexer.expectCount(1U << 16);
    else if (lexer.accept(".maxclusterrank"))
      kernel.maxClusterRank = lexer.expectCount(1U << 16);
    else if (lexer.accept(".explicitcluster"))
      kernel.explicitCluster = true;
    else if (lexer.peek().text == ".pragma")
      lexer.skipLine();
    else
      lexer.expected("a directive that the simulator knows, or '{'");
  }
  if ((kernel.requiredCluster[0] || kernel.explicitCluster) &&
      outer.target.version < 90)
    lexer.error("clusters need .target sm_90 or later");
}

void KernelParser::parseBlock() {
  if (scopes.size() > maxDepth)
    lexer.error(
        "blocks or calls are nested too deeply; recursion is not simulated");
  lexer.expect("{");
  scopes.emplace_back();
  while (!lexer.accept("}"))
    parseStatement();
  closeScope();
}

void KernelParser::closeScope() {
  Scope scope = std::move(scopes.back());
  scopes.pop_back();
  for (const Scope::Reference &reference : scope.references) {
    Inst &branch = kernel.code[reference.inst];
    if (auto label = scope.labels.find(reference.label);
        label != scope.labels.end())
      branch.target = label->second;
    else if (scope.isFunction)
      failAtLine(branch.line,
                 "there is no label " + std::string(reference.label));
    else
      scopes.back().references.push_back(reference);
  }
}

void KernelParser::parseStatement() {
  std::string_view first = lexer.peek().text;
  if (first == "{")
    return parseBlock();
  if (first == ".loc")
    return lexer.skipLine();
  if (lexer.accept(".pragma")) {
    while (lexer.next().text != ";")
      ;
    return;
  }
  if (lexer.accept(".reg") || first.starts_with(".reg."))
    return parseRegisters();
  if (lexer.accept(".shared"))
    return parseVariable(Space::Shared);
  if (lexer.accept(".local") || lexer.accept(".param"))
    return parseVariable(Space::Local);
  if (lexer.peek(1).text != ":")
    return parseInstruction();
  if (!scopes.back()
           .labels.emplace(lexer.expectName(), kernel.code.size())
           .second)
    lexer.error("the label " + std::string(first) + " is already defined");
  lexer.next();
  if (!lexer.accept(".branchtargets"))
    return;
  do
    scopes.back().branchTables[first].push_back(lexer.expectName());
  while (lexer.accept(","));
  lexer.expect(";");
}

void KernelParser::define(std::string_view name, Operand operand) {
  if (!scopes.back().names.emplace(name, std::move(operand)).second)
    lexer.error(std::string(name) + " is already defined");
}

void KernelParser::parseRegisters() {
  std::string_view word = lexer.peek().text;
  if (word.starts_with(".reg."))
    word.remove_prefix(4);
  std::optional<Type> type =
      word.starts_with('.') ? Type::parse(word.substr(1)) : std::nullopt;
  if (!type)
    lexer.expected("a scalar type");
  lexer.next();
  do {
    std::string_view name = lexer.expectName();
    if (lexer.accept("<")) {
      scopes.back().families[name] = {*type, lexer.expectCount(~uint32_t{0})};
      lexer.expect(">");
    } else {
      define(name, newRegister(*type));
    }
  } while (lexer.accept(","));
  lexer.expect(";");
}

Operand KernelParser::place(const Declaration &variable, Space space) {
  Operand symbol{Operand::Symbol, b64, noSlot, 0, space};
  bool shared = space == Space::Shared;
  if (shared && variable.alignment > sharedStart)
    lexer.error(format("the simulator aligns shared memory to at most %u bytes",
                       sharedStart));
  if (shared && !variable.bytes) {
    kernel.dynamicSharedAlignment =
        std::max(kernel.dynamicSharedAlignment, variable.alignment);
    symbol.slot = pool.special(Special::DynamicSharedStart, 0);
    return symbol;
  }
  uint32_t &used = shared ? kernel.staticSharedBytes : kernel.localBytes;
  uint32_t limit = shared ? sharedWithoutOptIn : maxLocalBytes;
  uint64_t offset = alignUp(used, variable.alignment);
  if (offset + variable.bytes > limit)
    lexer.error(format("the kernel declares more than %u bytes of %s memory",
                       limit, shared ? "static shared" : "local"));
  used = offset + variable.bytes;
  symbol.value = offset + (shared ? sharedStart : 0);
  return symbol;
}

void KernelParser::parseVariable(Space space) {
  Declaration variable = parseDeclaration(lexer);
  define(variable.name, place(variable, space));
  lexer.expect(";");
}

std::optional<Operand> KernelParser::lookUpSpecial(std::string_view name) {
  using enum Special;
  static constexpr std::pair<std::string_view, Special> specials[] = {
      {"%tid.", ThreadIndex},
      {"%ntid.", BlockSize},
      {"%ctaid.", BlockIndex},
      {"%nctaid.", GridSize},
      {"%clusterid.", ClusterIndex},
      {"%nclusterid.", ClusterCount},
      {"%cluster_ctaid.", IndexInCluster},
      {"%cluster_nctaid.", ClusterSize},
      {"%cluster_ctarank", ClusterRank},
      {"%cluster_nctarank", ClusterBlocks},
      {"%laneid", Lane},
      {"%warpid", WarpIndex},
      {"%lanemask_eq", LanesEqual},
      {"%lanemask_lt", LanesBelow},
      {"%lanemask_le", LanesUpTo},
      {"%lanemask_gt", LanesAbove},
      {"%lanemask_ge", LanesFrom},
      {"%dynamic_smem_size", DynamicSharedSize}};
  if (name == "WARP_SZ")
    return Operand{Operand::Integer, b32, noSlot, warpSize};
  if (name == "%clock" || name == "%clock64" || name == "%globaltimer")
    return Operand{Operand::Timer, name == "%clock" ? b32 : b64};
  unsigned axis = 0;
  if (name.ends_with(".x") || name.ends_with(".y") || name.ends_with(".z")) {
    axis = name.back() - 'x';
    name.remove_suffix(1);
  } else if (name.ends_with('.')) {
    return std::nullopt;
  }
  for (auto [spelling, which] : specials)
    if (spelling == name)
      return Operand{.kind = Operand::Register,
                     .type = b32,
                     .slot = pool.special(which, axis),
                     .readOnly = true};
  return std::nullopt;
}

Operand KernelParser::lookUp(std::string_view name) {
  size_t digits = name.find_last_not_of("0123456789") + 1;
  uint32_t index = ~uint32_t{0};
  std::from_chars(name.begin() + digits, name.end(), index);
  for (size_t level = scopes.size(); level--;) {
    Scope &scope = scopes[level];
    if (auto known = scope.names.find(name); known != scope.names.end())
      return known->second;
    auto family = scope.families.find(name.substr(0, digits));
    if (family != scope.families.end() && index < family->second.count)
      return scope.names[name] = newRegister(family->second.type);
    if (scope.isFunction)
      break;
  }
  if (auto known = moduleShared.find(name); known != moduleShared.end())
    return known->second;
  if (auto shared = outer.sharedVariables.find(name);
      shared != outer.sharedVariables.end())
    return moduleShared[name] = place(shared->second, Space::Shared);
  if (auto global = outer.module.variables.find(name);
      global != outer.module.variables.end())
    return {Operand::Symbol, b64, noSlot, global->second.address,
            Space::Global};
  if (std::optional<Operand> special = lookUpSpecial(name))
    return *special;
  lexer.error(std::string(name) +
              " is not declared, or is not known to the simulator");
}

Operand KernelParser::parseScalar() {
  if (lexer.accept("_"))
    return {Operand::Sink};
  bool negated = lexer.accept("!");
  if (!negated && lexer.peek().kind != Token::Word)
    return parseNumber(lexer);
  Operand result = lookUp(lexer.expectName());
  result.negated = negated;
  if (result.kind == Operand::Symbol && lexer.accept("+"))
    result.value += parseNumber(lexer).value;
  return result;
}

Operand KernelParser::parseOperand() {
  auto parseList = [&](Operand &into) {
    do
      into.elements.push_back(parseScalar());
    while (lexer.accept(","));
    lexer.expect("}");
  };
  Operand result;
  if (lexer.accept("{")) {
    result.kind = Operand::Vector;
    parseList(result);
  } else if (lexer.accept("[")) {
    result.kind = Operand::Memory;
    result.elements.push_back(parseScalar());
    while (lexer.accept("+") || lexer.peek().text == "-") {
      Operand offset = parseNumber(lexer);
      if (offset.kind != Operand::Integer)
        lexer.error("an offset must be an integer");
      result.value += offset.value;
    }
    if (lexer.accept(",")) {
      lexer.expect("{");
      parseList(result);
    }
    lexer.expect("]");
  } else {
    result = parseScalar();
    if (lexer.accept("|"))
      return {.kind = Operand::Pair, .elements = {result, parseScalar()}};
  }
  return result;
}

std::vector<Operand> KernelParser::parseArguments() {
  std::vector<Operand> list;
  if (!lexer.accept("(") || lexer.accept(")"))
    return list;
  do {
    list.push_back(lookUp(lexer.expectName()));
    if (list.back().kind != Operand::Symbol ||
        list.back().space != Space::Local)
      lexer.error("the simulator passes arguments in .param variables only");
  } while (lexer.accept(","));
  lexer.expect(")");
  return list;
}

/// A short module can nest calls so that inlining would never end.
void KernelParser::countExpansion(size_t tokens, const Inst &inst) {
  outer.expandedTokens += tokens;
  if (outer.expandedTokens > maxExpandedTokens)
    failAtLine(inst.line, format("the module's calls and indexed branches "
                                 "expand past the limit of %zu tokens",
                                 maxExpandedTokens));
}

void KernelParser::parseCall(Inst &inst) {
  std::vector<Operand> results = parseArguments();
  lexer.accept(",");
  std::string_view name = lexer.expectName();
  lexer.accept(",");
  std::vector<Operand> arguments = parseArguments();
  lexer.expect(";");
  auto found = outer.functions.find(name);
  if (found == outer.functions.end())
    failAtLine(inst.line,
               "the module does not define the function " + std::string(name));
  const DeviceFunction &callee = found->second;
  if (results.size() != callee.results.size() ||
      arguments.size() != callee.parameters.size())
    failAtLine(inst.line, "the call does not match the parameters of " +
                              std::string(name));
  countExpansion(callee.tokens, inst);

  // The call becomes a branch over the body, taken by the lanes that skip it.
  inst.flow = Flow::Branch;
  inst.guardNegated = !inst.guardNegated;
  if (inst.guard == noSlot)
    inst.guard = pool.constant(1);
  scopes.emplace_back().isFunction = true;
  scopes.back().references.push_back(
      {returnLabel, uint32_t(kernel.code.size())});
  kernel.code.push_back(std::move(inst));
  for (size_t i = 0; i < results.size(); ++i)
    define(callee.results[i].name, results[i]);
  for (size_t i = 0; i < arguments.size(); ++i)
    define(callee.parameters[i].name, arguments[i]);
  size_t resume = std::exchange(lexer.position, callee.body);
  ++callDepth;
  parseBlock();
  --callDepth;
  lexer.position = resume;
  scopes.back().labels[returnLabel] = kernel.code.size();
  closeScope();
}

/// The branch becomes a comparison and a branch for each target, and a trap.
void KernelParser::parseIndexedBranch(const Inst &inst) {
  Operand index = parseScalar();
  lexer.expect(",");
  auto table = scopes.back().branchTables.find(lexer.expectName());
  if (table == scopes.back().branchTables.end() || inst.guard != noSlot)
    lexer.error("the simulator needs the list of targets in the same block, "
                "and no guard");
  lexer.expect(";");
  constexpr size_t tokensPerTarget = 12;
  countExpansion(table->second.size() * tokensPerTarget, inst);
  Operand chosen = newRegister(pred), position;
  for (std::string_view label : table->second) {
    Decoder(pool, outer.target, kernel.code.emplace_back(inst), "setp.eq.u32",
            {chosen, index, position})
        .decode();
    ++position.value;
    scopes.back().references.push_back({label, uint32_t(kernel.code.size())});
    Inst &branch = kernel.code.emplace_back(inst);
    branch.flow = Flow::Branch;
    branch.guard = chosen.slot;
  }
  Decoder(pool, outer.target, kernel.code.emplace_back(inst), "trap", {})
      .decode();
}

void KernelParser::parseInstruction() {
  if (kernel.code.size() >= maxInstructions)
    lexer.error("the kernel has too many instructions");
  Inst inst;
  inst.line = lexer.peek().line;
  inst.category = EINSUM_SIM_CONTROL;
  const char *start = lexer.peek().text.data();
  if (lexer.accept("@")) {
    Operand guard = parseScalar();
    if (guard.kind != Operand::Register || guard.type != pred)
      lexer.error("a guard must be a predicate register");
    inst.guard = guard.slot;
    inst.guardNegated = guard.negated;
  }
  if (lexer.peek().kind != Token::Word || lexer.peek().text[0] == '.')
    lexer.expected("an instruction");
  std::string_view mnemonic = lexer.next().text;
  auto is = [&](std::string_view opcode) {
    return mnemonic.starts_with(opcode) &&
           (mnemonic.size() == opcode.size() ||
            mnemonic.substr(opcode.size()) == ".uni");
  };
  inst.text = mnemonic;
  if (is("call"))
    return parseCall(inst);
  if (is("brx.idx"))
    return parseIndexedBranch(inst);

  std::vector<Operand> operands;
  if (is("bra") || (is("ret") && callDepth)) {
    inst.flow = Flow::Branch;
    scopes.back().references.push_back(
        {is("bra") ? lexer.expectName() : returnLabel,
         uint32_t(kernel.code.size())});
  } else if (is("ret") || is("exit")) {
    inst.flow = Flow::Exit;
  } else if (lexer.peek().text != ";") {
    do
      operands.push_back(parseOperand());
    while (lexer.accept(","));
  }
  const char *end = lexer.peek().text.end();
  lexer.expect(";");
  inst.text = {start, end};
  if (inst.flow == Flow::Effect)
    Decoder(pool, outer.target, inst, mnemonic, std::move(operands)).decode();
  kernel.code.push_back(std::move(inst));
}

} // namespace

std::unique_ptr<Kernel> parseKernel(Lexer &lexer, ModuleScope &scope) {
  auto kernel = std::make_unique<Kernel>();
  KernelParser(lexer, scope, *kernel).parse();
  return kernel;
}

} // namespace einsum::sim
