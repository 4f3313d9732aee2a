#include "einsum/Layout/Size.h"

#include "llvm/ADT/STLExtras.h"

#include <numeric>

using namespace einsum;

static int64_t wrappingAdd(int64_t lhs, int64_t rhs) {
  return static_cast<int64_t>(static_cast<uint64_t>(lhs) +
                              static_cast<uint64_t>(rhs));
}

static int64_t wrappingMul(int64_t lhs, int64_t rhs) {
  return static_cast<int64_t>(static_cast<uint64_t>(lhs) *
                              static_cast<uint64_t>(rhs));
}

Size Size::symbol(unsigned number) {
  Size size;
  size.terms.push_back({1, {static_cast<uint16_t>(number)}});
  return size;
}

double Size::typical(Facts facts) const {
  auto sum = static_cast<double>(constant);
  for (const Term &term : terms) {
    auto product = static_cast<double>(term.coefficient);
    for (unsigned symbol : term.symbols)
      product *= static_cast<double>(facts[symbol].typical);
    sum += product;
  }
  return sum;
}

bool Size::isMultipleOf(int64_t divisor, Facts facts) const {
  return constant % divisor == 0 && llvm::all_of(terms, [&](const Term &term) {
           int64_t left =
               divisor / std::gcd(divisor, term.coefficient % divisor);
           for (unsigned symbol : term.symbols)
             left /= std::gcd(left, facts[symbol].multipleOf);
           return left == 1;
         });
}

void Size::add(Term term) {
  auto *place =
      llvm::lower_bound(terms, term, [](const Term &a, const Term &b) {
        return a.symbols < b.symbols;
      });
  if (place == terms.end() || place->symbols != term.symbols)
    place = terms.insert(place, std::move(term));
  else
    place->coefficient = wrappingAdd(place->coefficient, term.coefficient);
  if (place->coefficient == 0)
    terms.erase(place);
}

Size einsum::operator+(const Size &lhs, const Size &rhs) {
  Size sum = lhs;
  sum.constant = wrappingAdd(lhs.constant, rhs.constant);
  for (const Size::Term &term : rhs.terms)
    sum.add(term);
  return sum;
}

Size einsum::operator*(const Size &lhs, const Size &rhs) {
  Size product(wrappingMul(lhs.constant, rhs.constant));
  for (const Size::Term &term : rhs.terms)
    product.add({wrappingMul(term.coefficient, lhs.constant), term.symbols});
  for (const Size::Term &left : lhs.terms) {
    product.add({wrappingMul(left.coefficient, rhs.constant), left.symbols});
    for (const Size::Term &right : rhs.terms) {
      Size::Term term{wrappingMul(left.coefficient, right.coefficient),
                      left.symbols};
      term.symbols.append(right.symbols);
      llvm::sort(term.symbols);
      product.add(std::move(term));
    }
  }
  return product;
}
