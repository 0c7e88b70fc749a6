#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include "ptx/inline_ptx.h"
#include "ptx/operands.h"

namespace cudamem::ptx {
namespace {

using testing::ElementsAre;

TEST(PtxSyntax, SplitsPredicateOpcodeAndOperands) {
  const InlinePtx text = summariseTemplate(
      "{ .reg .pred p; // no; statement\n @!p ld.global.v2.f32 {$0, ${1:r}}, [$2 + 8]; }");
  ASSERT_EQ(text.instructions.size(), 1U);
  EXPECT_EQ(text.instructions[0].predicate, "p");
  EXPECT_TRUE(text.instructions[0].isNegated);
  EXPECT_THAT(text.instructions[0].opcode, ElementsAre("ld", "global", "v2", "f32"));
  EXPECT_THAT(text.instructions[0].operands, ElementsAre("{$0,$1}", "[$2+8]"));
  EXPECT_FALSE(text.leaksNames);
}

TEST(PtxSyntax, TellsLabelsFromScopedQualifiers) {
  const InlinePtx text = summariseTemplate("again: st.shared::cta.u32 [$0], 1;");
  ASSERT_EQ(text.instructions.size(), 1U);
  EXPECT_TRUE(text.instructions[0].has("shared::cta"));
  EXPECT_TRUE(text.leaksNames);
}

TEST(PtxSyntax, KnowsTheSizesOfTypes) {
  EXPECT_EQ(bitsOfType("bf16x2"), 32U);
  EXPECT_EQ(bitsOfType("b128"), 128U);
  EXPECT_EQ(bitsOfType("sys"), 0U);
  EXPECT_EQ(bitsOfType("b"), 0U);
}

}  // namespace
}  // namespace cudamem::ptx
