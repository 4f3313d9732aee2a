#include "einsum/Subscripts/Subscripts.h"

#include <gtest/gtest.h>

using namespace einsum;

/// The explicit form of `text`, or the error.
static std::string parse(llvm::StringRef text) {
  llvm::Expected<Subscripts> subscripts = parseSubscripts(text);
  return subscripts ? subscripts->str()
                    : llvm::toString(subscripts.takeError());
}

/// The bound subscripts and the result's shape, or the error.
static std::string infer(llvm::StringRef text,
                         llvm::ArrayRef<TensorShape> shapes) {
  llvm::Expected<Contraction> contraction = parseContraction(text, shapes);
  if (!contraction)
    return llvm::toString(contraction.takeError());
  std::string result = contraction->str();
  for (int64_t extent : contraction->getResultShape())
    result += extent == kDynamicExtent ? " ?" : " " + std::to_string(extent);
  return result;
}

TEST(Subscripts, InfersTheImplicitOutput) {
  EXPECT_EQ(parse("ij,jk"), "ij,jk->ik");
  EXPECT_EQ(parse("aq,qZ"), "aq,qZ->Za");
  EXPECT_EQ(parse("pp"), "pp->");
  EXPECT_EQ(parse("b...a,..."), "b...a,...->...ab");
  EXPECT_EQ(parse("λ7,Ä"), "λ7,Ä->7Äλ");
  EXPECT_EQ(parse(""), "->");
  EXPECT_EQ(parse("pq,"), "pq,->pq");
}

TEST(Subscripts, IgnoresWhiteSpace) {
  EXPECT_EQ(parse("\uFEFF p\tq ,\r\nq\u00A0r\u202F-> r p\n"), "pq,qr->rp");
}

TEST(Subscripts, NamesTheFaultAndItsPlace) {
  const std::pair<const char *, const char *> cases[] = {
      {"ij→ji", "'→' (U+2192) at character 3 of the subscripts is an arrow "
                "character; type '->' instead"},
      {"λ…", "'…' (U+2026) at character 2 of the subscripts is an ellipsis "
             "character; type '...' instead"},
      {"i–>i", "is a dash character; type '->' instead"},
      {"“ij”", "is a quotation mark character; remove it"},
      {"i-i", "'-' at character 2 of the subscripts is not part of '->'"},
      {"i>i", "'>' at character 2 of the subscripts is not part of '->'"},
      {"i->i->i", "starts a second '->'"},
      {"i,j->i,j", "there is only one output"},
      {"i..", "is not part of an ellipsis"},
      {"i....", "'.' at character 5"},
      {"...i...", "starts a second ellipsis"},
      {"i%", "'%' at character 2 of the subscripts is not a label"},
      {"i\x01", "U+0001 at character 2"},
      {"i\xC3", "character 2 of the subscripts is not valid UTF-8"},
      {"pq->qpq", "index 'q' appears more than once in the output 'qpq'"},
      {"i->j", "output index 'j' appears in no operand"},
  };
  for (auto [text, message] : cases)
    EXPECT_NE(parse(text).find(message), std::string::npos) << parse(text);
}

TEST(Subscripts, AlignsEllipsesOnTheRight) {
  EXPECT_EQ(infer("p...q,q...r->p...r", {{5, 2, 7, 3}, {3, 7, 11}}),
            "pABq,qBr->pABr 5 2 7 11");
  EXPECT_EQ(infer("A...->A", {{2, 3, 4}}), "ABC->A 2");
  EXPECT_EQ(infer("ij->...ji", {{2, 3}}), "ij->ji 3 2");
}

TEST(Subscripts, BroadcastsOnlyStaticOnes) {
  constexpr int64_t any = kDynamicExtent;
  EXPECT_EQ(infer("i,i->i", {{1}, {0}}), "i,i->i 0");
  EXPECT_EQ(infer("i,i->i", {{any}, {1}}), "i,i->i ?");
  EXPECT_EQ(infer("i,i,i->i", {{any}, {5}, {any}}), "i,i,i->i 5");
  EXPECT_EQ(infer("ii->i", {{any, 1}}), "ii->i 1");
  Contraction c = llvm::cantFail(parseContraction("ij,ij", {{1, 1}, {any, 1}}));
  EXPECT_TRUE(c.isBroadcast(0, 0));
  EXPECT_FALSE(c.isBroadcast(0, 1));
  EXPECT_FALSE(c.isBroadcast(1, 0));
}

TEST(Subscripts, NamesTheIndexTheOperandsAndBothExtents) {
  EXPECT_EQ(infer("j,ij,jk", {{1}, {2, 3}, {4, 5}}),
            "index 'j' has extent 3 in operand 1 ('ij') but 4 in operand 2 "
            "('jk')");
  EXPECT_EQ(infer("...i,...", {{2, 3, 9}, {4, 3}}),
            "axis -2 of the ellipsis has extent 2 in operand 0 ('...i') but 4 "
            "in operand 1 ('...')");
  EXPECT_EQ(infer("ii->i", {{1, 3}}),
            "index 'i' is repeated in operand 0 ('ii') with the extents 1 and "
            "3; a diagonal needs equal extents");
  EXPECT_EQ(infer("p,p->p", {{5}, {5, 3}}),
            "operand 1 has 2 axes, but its term 'p' has 1 label");
  EXPECT_EQ(infer("p,p", {{5}}),
            "the subscripts have 2 input terms, but there is 1 operand");
}

TEST(Subscripts, StatesItsLimits) {
  EXPECT_EQ(infer("...->", {TensorShape(64, 1)}).back(), '>');
  EXPECT_EQ(infer("...", {TensorShape(65, 1)}),
            "operand 0 has 65 axes; the limit is 64");
  EXPECT_EQ(parse("abcdefghijklmnopqrstuvwxyz0123456789,"
                  "ABCDEFGHIJKLMNOPQRSTUVWXYZαβγ"),
            "the result has 65 axes; the limit is 64");
  EXPECT_EQ(infer("i,j", {{1 << 30}, {1 << 30}}),
            "the result has more than the limit of 2^58 elements");
  EXPECT_EQ(infer("i", {{-2}}), "operand 0 has the negative extent -2");
  EXPECT_EQ(parse(std::string(kMaxOperands - 1, ',')).back(), '>');
  EXPECT_NE(
      parse(std::string(kMaxOperands, ',')).find("limit of 10000 operands"),
      std::string::npos);
}

TEST(Subscripts, NumberedLabelsIncreaseAndParse) {
  for (unsigned n = 1; n < 25000; ++n) {
    Term term{getNthLabel(n), getNthLabel(n - 1)};
    ASSERT_EQ(llvm::cantFail(parseSubscripts(formatTerm(term))).output,
              (Term{term[1], term[0]}));
  }
  EXPECT_LE(getNthLabel(kNumLabels - 1), 0x10FFFF);
}

TEST(Subscripts, GeneratedLabelsMayLookLikePunctuation) {
  // opt_einsum's labels for a chain of 9000 matrices pass U+2000 and U+2192.
  Subscripts chain;
  for (Label label = 0xC0; label < 0xC0 + 9000; ++label)
    chain.inputs.push_back({label, label + 1});
  Subscripts parsed = llvm::cantFail(parseSubscripts(chain.str()));
  ASSERT_EQ(parsed.inputs.size(), 9000U);
  for (size_t i = 1; i < parsed.inputs.size(); ++i) {
    ASSERT_EQ(parsed.inputs[i - 1][1], parsed.inputs[i][0]);
    std::string term = formatTerm(parsed.inputs[i]);
    ASSERT_EQ(parse(term + "->"), term + "->");
  }
}
