#include "cpu/jit/nvvm_intrinsics.h"

#include <llvm/IR/Intrinsics.h>
#include <llvm/Support/Regex.h>

#include <vector>

#include "cpu/jit/ptx_operation.h"

using namespace llvm;

namespace cudamem::cpu {
namespace {

struct Rule {
  const char* pattern;  // For the whole name, without llvm.nvvm and overloaded types.
  // In the mnemonic, a type may be spelt as in the name, T stands for the result's type, and
  // W for the width of the first operand.
  const char* mnemonic;
  bool maskComesFirst = false;
};

constexpr Rule kRules[] = {
    {R"(d2i\.lo)", "mov.b64"},
    {R"(d2i\.hi)", "shr.u64"},
    {R"(lohi\.i2d)", "mov.b64"},
    {R"((f|d)2(i|ui|ll|ull)\.(r.)(.*))", R"(cvt.\3i\4.\2.\1)"},
    {R"((f|d|i|ui|ll|ull)2(f|d|h|bf16|f16)\.(.*))", R"(cvt.\3.\2.\1)"},
    {R"(ff2(bf16x2|f16x2)\.(.*))", R"(cvt.\2.\1.f32)"},
    {R"(floor(.*)\.(f|d))", R"(cvt.rmi\1.\2.\2)"},
    {R"(ceil(.*)\.(f|d))", R"(cvt.rpi\1.\2.\2)"},
    {R"(trunc(.*)\.(f|d))", R"(cvt.rzi\1.\2.\2)"},
    {R"(round(.*)\.(f|d))", R"(cvt.rni\1.\2.\2)"},
    {R"(saturate(.*)\.(f|d))", R"(cvt.sat\1.\2.\2)"},
    {R"(fabs(.*))", R"(abs\1.T)"},
    {R"(ex2\.approx(\.ftz)?)", R"(ex2\1.T)"},
    {R"(f(min|max)(\.ftz)?\.nan(.*))", R"(\1\2.NaN\3)"},
    {R"(f(min|max)(.*))", R"(\1\2)"},
    {R"(div\.full(.*))", R"(div\1.f32)"},
    {R"(mulhi(.*))", R"(mul.hi\1)"},
    {R"(prmt(.*))", R"(prmt.b32\1)"},
    {R"(fns)", "fns.b32"},
    {R"(bmsk(.*))", R"(bmsk\1.b32)"},
    {R"(flo\.(s|u))", R"(bfind.\1W)"},
    {R"(idp4a\.(.)\.(.))", R"(dp4a.\1W.\2W)"},
    {R"(shfl\.sync\.([a-z]*)\..*)", R"(shfl.sync.\1.b32)", true},
    {R"(vote\.([a-z]*)\.sync)", R"(vote.sync.\1)", true},
    {R"(match\.(...)\.sync\.i(..)p?)", R"(match.\1.sync.b\2)", true},
    {R"(redux\.sync\.u(min|max))", R"(redux.sync.\1.u32)"},
    {R"(redux\.sync\.(add|min|max|and|or|xor))", R"(redux.sync.\1.s32)"},
    {R"(barrier\.cta\.(.*)\.(all|count))", R"(barrier.\1)"},
    {R"((barrier\.cluster|mapa|getctarank)(\..*)?)", R"(\1\2)"},
    {R"(atomic\.([a-z]*)\.gen\..*)", R"(atom.\1.T)"},
    {R"(ld[gu]\.global\..*)", "ld.T"},
    {R"(cp\.async\.c.\.shared\.global\..*)", "cp.async"},
    {R"(cp\.async\.(bulk\.)?(commit|wait)\.(group|all).*)", R"(cp.async.\2_\3)"},
    {R"(mbarrier\.(test|try)\.wait.*)", R"(mbarrier.\1_wait)"},
    {R"(mbarrier\.arrive\.drop(\.noComplete)?(\.shared)?)", "mbarrier.arrive_drop"},
    {R"(mbarrier\.(init|inval|arrive)(\.noComplete)?(\.shared)?)", R"(mbarrier.\1)"},
    {R"((add|mul|mul24|fma|div|rcp|sqrt|rsqrt|lg2|sin|cos|sad|neg|bar|elect|membar|fence|)"
     R"(isspacep|nanosleep|exit|activemask|griddepcontrol|prefetch|cp\.async\.mbarrier)(\..*)?)",
     R"(\1\2)"},
};

std::string ptxNameOf(Type* type) {
  if (auto* vector = dyn_cast<FixedVectorType>(type)) {
    return ptxNameOf(vector->getElementType()) + "x" + std::to_string(vector->getNumElements());
  }
  if (type->isPointerTy()) return "b64";
  const char* kind = type->isBFloatTy() ? "bf" : type->isFloatingPointTy() ? "f" : "s";
  return kind + std::to_string(type->getPrimitiveSizeInBits().getFixedValue());
}

std::string spellTypes(StringRef mnemonic, const CallInst& call) {
  // Never destroyed: a static destructor may launch a kernel.
  static const auto& kTypes = *new StringMap<StringRef>{
      {"f", "f32"}, {"d", "f64"},  {"h", "f16"},  {"s", "s16"},  {"us", "u16"},
      {"i", "s32"}, {"ui", "u32"}, {"ll", "s64"}, {"ull", "u64"}};
  SmallVector<StringRef> parts;
  mnemonic.split(parts, '.');
  std::string result(parts.front());
  for (StringRef part : drop_begin(parts)) {
    result += '.';
    if (part == "T") {
      result += ptxNameOf(call.getType());
    } else if (part.consume_back("W")) {
      result += part.str() + ptxNameOf(call.getArgOperand(0)->getType()).substr(1);
    } else {
      result += kTypes.contains(part) ? kTypes.at(part) : part;
    }
  }
  return result;
}

struct Spelling {
  std::string mnemonic;  // Empty if no rule has the name.
  bool maskComesFirst = false;
};

Spelling spell(StringRef name) {
  static const auto& patterns = *new std::vector<Regex>([] {
    std::vector<Regex> all;
    for (const Rule& rule : kRules) all.emplace_back(std::string("^") + rule.pattern + "$");
    return all;
  }());
  for (const auto [rule, pattern] : zip(kRules, patterns)) {
    if (pattern.match(name)) return {pattern.sub(rule.mnemonic, name), rule.maskComesFirst};
  }
  return {};
}

// The operands that the instruction has and the intrinsic holds in its name.
void addImplicitOperands(Emitter& ir, StringRef name, Values& sources) {
  if (name == "d2i.hi") sources.push_back(ir.getInt32(32));
  if (name.consume_front("cp.async.c") && name.contains("global.")) {
    unsigned sizeBytes = 0;
    name.split("global.").second.consumeInteger(10, sizeBytes);
    sources.insert(sources.begin() + 2, ir.getInt32(sizeBytes));
  }
}

[[noreturn]] void refuse(StringRef name) {
  const char* kind = "the instruction ";
  if (name.starts_with("tex") || name.starts_with("tld4")) kind = "the texture instruction ";
  if (name.starts_with("su")) kind = "the surface instruction ";
  if (name.contains("mma")) kind = "the tensor-core instruction ";
  throw Unsupported(kind + name.str());
}

}  // namespace

Value* emitNvvmIntrinsic(Emitter& ir, const CallInst& call) {
  const Intrinsic::ID id = call.getIntrinsicID();
  StringRef name = id != Intrinsic::not_intrinsic ? Intrinsic::getBaseName(id)
                                                  : call.getCalledFunction()->getName();
  name.consume_front("llvm.nvvm.");
  Type* type = call.getType();
  if (name.consume_front("read.ptx.sreg.") || name == "is_explicit_cluster") {
    return ir.castBits(emitSpecialRegister(ir, name), type);
  }

  static auto& spellings = *new StringMap<Spelling>;  // One thread compiles at a time.
  const auto [known, isNew] = spellings.try_emplace(name);
  if (isNew) known->second = spell(name);
  const Spelling& spelling = known->second;
  if (spelling.mnemonic.empty()) refuse(name);

  Values sources(call.args());
  if (spelling.maskComesFirst) std::rotate(sources.begin(), sources.begin() + 1, sources.end());
  addImplicitOperands(ir, name, sources);
  const size_t count = type->isStructTy() ? type->getStructNumElements() : type->isVoidTy() ? 0 : 1;
  const std::string mnemonic = spellTypes(spelling.mnemonic, call);
  const Values results = PtxOperation(ir, mnemonic, sources, count).emit();
  if (!type->isStructTy()) return count != 0 ? ir.castBits(results.front(), type) : nullptr;
  Value* all = PoisonValue::get(type);
  for (unsigned index = 0; index < count; ++index) {
    all = ir.CreateInsertValue(all, ir.castBits(results[index], type->getStructElementType(index)),
                               index);
  }
  return all;
}

}  // namespace cudamem::cpu
