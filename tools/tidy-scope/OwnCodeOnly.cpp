// A clang-tidy plugin that tools/lint builds and loads.
//
// Many checks ask for a node's parents, and clang then maps the parents of
// every node that it knows. For a file that includes MLIR, that takes several
// times as long as all the rest. This narrows the map to the declarations
// outside system headers, which are the only ones that the checks report on.

#include "clang-tidy/ClangTidyCheck.h"
#include "clang-tidy/ClangTidyModule.h"

using namespace clang;
using ast_matchers::MatchFinder;

namespace {

/// Reports nothing. The translation unit is the first node to be matched, so
/// the scope is set before any other check needs it.
class OwnCodeOnly : public tidy::ClangTidyCheck {
public:
  using ClangTidyCheck::ClangTidyCheck;

  void registerMatchers(MatchFinder *finder) override {
    finder->addMatcher(ast_matchers::translationUnitDecl(), this);
  }

  void check(const MatchFinder::MatchResult &result) override {
    // The precompiled header holds only system headers, so it need not be read.
    std::vector<Decl *> own;
    for (Decl *decl : result.Context->getTranslationUnitDecl()->noload_decls())
      if (decl->getLocation().isValid() &&
          !result.SourceManager->isInSystemHeader(decl->getLocation()))
        own.push_back(decl);
    result.Context->setTraversalScope(own);
  }
};

class ScopeModule : public tidy::ClangTidyModule {
  void addCheckFactories(tidy::ClangTidyCheckFactories &factories) override {
    factories.registerCheck<OwnCodeOnly>("einsum-own-code-only");
  }
};

} // namespace

static const tidy::ClangTidyModuleRegistry::Add<ScopeModule>
    registration("einsum", "Narrows the checks to the project's code");
