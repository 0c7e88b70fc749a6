#include "ptx/instructions.h"

#include <llvm/ADT/StringExtras.h>
#include <llvm/ADT/StringMap.h>

using namespace llvm;

namespace cudamem::ptx {
namespace {

struct Row {
  InstructionInfo info;
  const char* opcodes;
};

constexpr Row kRows[] = {
    {{.writesFirstOperand = true},
     "abs add and bfe bfi bfind bmsk brev clz cnot copysign cos createpolicy cvt cvta div dp2a "
     "dp4a "
     "ex2 fma fns getctarank isspacep istypep lg2 lop3 mad mad24 mapa max min mov mul mul24 neg "
     "not or popc prmt rcp rem rsqrt sad selp set setp shf shl shr sin slct sqrt sub szext tanh "
     "testp xor vabsdiff vabsdiff2 vabsdiff4 vadd vadd2 vadd4 vavrg2 vavrg4 vmad vmax vmax2 vmax4 "
     "vmin vmin2 vmin4 vset vset2 vset4 vshl vshr vsub vsub2 vsub4"},
    {{.writesFirstOperand = true, .takesAddresses = true, .effect = Effect::Reads}, "ld ldu"},
    {{.writesFirstOperand = true, .effect = Effect::Reads}, "tex tld4 txq suq"},
    {{.writesFirstOperand = true, .takesAddresses = true, .effect = Effect::Other},
     "atom mbarrier multimem ldmatrix wmma"},
    {{.takesAddresses = true, .effect = Effect::Other},
     "st red cp stmatrix prefetch prefetchu applypriority discard tensormap fence"},
    {{.writesFirstOperand = true, .effect = Effect::Other},
     "addc subc madc suld clusterlaunchcontrol"},
    {{.effect = Effect::Other}, "sust sured membar nanosleep pmevent brkpt"},
    {{.writesFirstOperand = true, .effect = Effect::Meets},
     "activemask elect match mma movmatrix redux shfl vote"},
    {{.effect = Effect::Meets}, "bar barrier griddepcontrol setmaxnreg tcgen05 wgmma"},
    {{.effect = Effect::Control}, "bra brx call ret exit trap"},
};

const StringMap<InstructionInfo>& table() {
  static const StringMap<InstructionInfo> kTable = [] {
    StringMap<InstructionInfo> rows;
    for (const Row& row : kRows) {
      for (const StringRef opcode : split(row.opcodes, ' ')) rows[opcode] = row.info;
    }
    return rows;
  }();
  return kTable;
}

}  // namespace

std::optional<InstructionInfo> describe(const Statement& instruction) {
  const auto found = table().find(instruction.opcode[0]);
  if (found == table().end()) return std::nullopt;
  InstructionInfo info = found->second;
  const auto hasAny = [&](std::initializer_list<StringRef> words) {
    return any_of(words, [&](StringRef word) { return instruction.has(word); });
  };
  if (instruction.is("bar") || instruction.is("barrier"))
    info.writesFirstOperand = instruction.has("red");
  if (instruction.is("tcgen05")) info.writesFirstOperand = instruction.has("ld");
  if (instruction.is("wgmma"))
    info.writesFirstOperand = info.readsFirstOperand = instruction.has("mma_async");
  if (instruction.operands.empty() || instruction.operands[0].starts_with("["))
    info.writesFirstOperand = false;
  if (info.effect == Effect::Reads && hasAny({"volatile", "relaxed", "acquire", "mmio", "cv"})) {
    info.effect = Effect::Other;
  }
  if (instruction.has("cc")) info.effect = Effect::Other;
  if (hasAny({"sync", "aligned"})) info.effect = Effect::Meets;
  return info;
}

SmallVector<StringRef, 2> spacesOf(const Statement& statement) {
  SmallVector<StringRef, 2> spaces;
  for (const StringRef part : statement.opcode) {
    if (is_contained({"global", "shared", "local", "const", "param"}, part.split("::").first)) {
      spaces.push_back(part);
    }
  }
  return spaces;
}

}  // namespace cudamem::ptx
