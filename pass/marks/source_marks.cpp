#include "marks/source_marks.h"

#include <llvm/Analysis/ValueTracking.h>
#include <llvm/IR/InstIterator.h>
#include <llvm/IR/Instructions.h>
#include <llvm/IR/IntrinsicInst.h>
#include <llvm/IR/Module.h>

#include <algorithm>

#include "ir/math_library.h"

using namespace llvm;

namespace cudamem::pass {
namespace {

using Mark = SourceMarks::Mark;

constexpr char kScopePrefix[] = "cudamem.mark.";
constexpr unsigned kDeciderDepth = 5;

std::optional<size_t> markNumber(const Metadata* scope) {
  const auto* name = dyn_cast<MDString>(cast<MDNode>(scope)->getOperand(0));
  StringRef text = name != nullptr ? name->getString() : "";
  size_t number = 0;
  if (!text.consume_front(kScopePrefix) || text.getAsInteger(10, number)) return std::nullopt;
  return number;
}

SmallVector<Metadata*, 4> foreignScopes(const Instruction& access) {
  SmallVector<Metadata*, 4> scopes;
  if (const MDNode* list = access.getMetadata(LLVMContext::MD_alias_scope)) {
    for (const MDOperand& scope : list->operands()) {
      if (!markNumber(scope)) scopes.push_back(scope);
    }
  }
  return scopes;
}

void setScopes(Instruction& access, ArrayRef<Metadata*> scopes) {
  access.setMetadata(LLVMContext::MD_alias_scope,
                     scopes.empty() ? nullptr : MDNode::get(access.getContext(), scopes));
}

bool hasLine(const DILocation* location) { return location != nullptr && location->getLine() != 0; }

// The inliner would give a call's marks to every access in the callee.
bool takesMarks(Instruction& instruction) {
  const auto* call = dyn_cast<CallBase>(&instruction);
  const bool mayBeInlined = call != nullptr && !call->isInlineAsm() && !isa<IntrinsicInst>(call);
  return mayAccessMemory(instruction) && !mayBeInlined;
}

Mark describe(Instruction& instruction, const Accesses& accesses) {
  Mark mark{.location = instruction.getDebugLoc().get(),
            .wasAggregate = isa<MemTransferInst>(instruction)};
  for (const Access& access : accesses.list) {
    (access.isRead() ? mark.readProved : mark.writeProved) = Proved::Never;
    Value* address = access.address();
    for (unsigned depth = 0; depth < kDeciderDepth; ++depth) {
      mark.hints.emplace_back(address);
      auto* element = dyn_cast<GetElementPtrInst>(address);
      if (element == nullptr) break;
      Value* index = element->getOperand(element->getNumOperands() - 1);
      mark.hints.emplace_back(index);
      if (auto* widened = dyn_cast<CastInst>(index))
        mark.hints.emplace_back(widened->getOperand(0));
      address = element->getPointerOperand();
    }
  }
  if (auto* store = dyn_cast<StoreInst>(&instruction)) {
    mark.hints.emplace_back(store->getValueOperand());
  }
  return mark;
}

// The selects and phis that an access's address or value is closely computed from, nearest first.
SmallVector<Instruction*> deciders(Instruction& access) {
  SmallVector<Instruction*> found;
  SmallVector<Instruction*> level{&access};
  for (unsigned depth = 0; depth < kDeciderDepth; ++depth) {
    SmallVector<Instruction*> next;
    for (Instruction* user : level) {
      for (Value* operand : reverse(user->operand_values())) {
        if (isa<SelectInst, PHINode>(operand)) {
          found.push_back(cast<Instruction>(operand));
        } else if (isa<GetElementPtrInst, CastInst, BinaryOperator>(operand)) {
          next.push_back(cast<Instruction>(operand));
        }
      }
    }
    level = std::move(next);
  }
  return found;
}

template <class Predicate>
const Mark* onlyMark(ArrayRef<const Mark*> marks, Predicate matches) {
  return count_if(marks, matches) == 1 ? *find_if(marks, matches) : nullptr;
}

const Mark* markOfArm(const Use& arm, ArrayRef<const Mark*> marks) {
  if (const Mark* mark =
          onlyMark(marks, [&](const Mark* m) { return is_contained(m->hints, arm.get()); })) {
    return mark;
  }
  const auto onLineOf = [&](const Value* value) -> const Mark* {
    const auto* source = dyn_cast<Instruction>(value);
    if (source == nullptr || !hasLine(source->getDebugLoc())) return nullptr;
    return onlyMark(marks, [&](const Mark* m) {
      return m->location != nullptr && m->location->getLine() == source->getDebugLoc().getLine();
    });
  };
  if (const Mark* mark = onLineOf(arm.get())) return mark;
  const auto* phi = dyn_cast<PHINode>(arm.getUser());
  return phi != nullptr ? onLineOf(phi->getIncomingBlock(arm)->getTerminator()) : nullptr;
}

uint64_t lineAndColumn(unsigned line, unsigned column) { return uint64_t{line} << 32 | column; }

// Notes on the decider which line each of its arms came from, while the hints still hold: inlining
// copies the instructions and leaves the hints behind.
void noteArms(Instruction& access, ArrayRef<const Mark*> marks, ArmLines& arms) {
  for (Instruction* decider : deciders(access)) {
    if (!ArmLines::of(*decider).empty()) continue;
    SmallVector<const Mark*> chosen;
    for (const Use& arm : armsOf(*decider)) chosen.push_back(markOfArm(arm, marks));
    if (marks.size() == 2 && chosen.size() == 2 && count(chosen, nullptr) == 1) {
      const Mark* known = chosen[0] != nullptr ? chosen[0] : chosen[1];
      *find(chosen, nullptr) = known == marks[0] ? marks[1] : marks[0];
    }
    if (all_equal(chosen) ||
        any_of(chosen, [](const Mark* m) { return m == nullptr || m->location == nullptr; })) {
      continue;
    }
    ArmLines::Lines lines;
    for (const Mark* mark : chosen) {
      lines.push_back(lineAndColumn(mark->location->getLine(), mark->location->getColumn()));
    }
    arms.note(*decider, lines);
    return;
  }
}

// A mark made before its function was inlined lacks the outer frames, which `current` has.
Place placeOf(const DILocation* marked, const DILocation* current, const SystemFolders& system) {
  if (marked == nullptr) return framesOf(current, system);
  Place place = framesOf(marked, system);
  const DISubprogram* outermost = marked->getInlinedAtScope()->getSubprogram();
  for (; current != nullptr; current = current->getInlinedAt()) {
    if (current->getScope()->getSubprogram() != outermost) continue;
    append_range(place, framesOf(current->getInlinedAt(), system));
    break;
  }
  return place;
}

void weaken(std::optional<Proved>& merged, std::optional<Proved> other) {
  if (other) merged = std::min(merged.value_or(Proved::Always), *other);
}

}  // namespace

void SourceMarks::noteFunctions(Module& module) {
  for (Function& function : module) {
    if (function.hasFnAttribute(Attribute::DisableSanitizerInstrumentation)) {
      exempt_.insert(function.getSubprogram());
    }
    if (!isMathLibraryFunction(function)) continue;
    for (Instruction& instruction : instructions(function)) {
      const Accesses accesses = accessesOf(instruction);
      if (accesses.list.empty()) continue;
      const bool mayBeCallers = any_of(accesses.list, [](const Access& access) {
        SmallVector<const Value*> objects;
        getUnderlyingObjects(access.address(), objects);
        return any_of(objects, IsaPred<Argument>);
      });
      if (!mayBeCallers) replaceMarks(instruction, {Mark{.isTrusted = true}});
    }
  }
}

SmallVector<const Mark*, 2> SourceMarks::marksOf(const Instruction& access) const {
  SmallVector<const Mark*, 2> marks;
  if (const MDNode* list = access.getMetadata(LLVMContext::MD_alias_scope)) {
    for (const MDOperand& scope : list->operands()) {
      const std::optional<size_t> number = markNumber(scope);
      if (number && *number < marks_.size()) marks.push_back(&marks_[*number]);
    }
  }
  return marks;
}

void SourceMarks::replaceMarks(Instruction& access, SmallVector<Mark, 1> marks) {
  LLVMContext& context = access.getContext();
  MDNode* domain = MDNode::get(context, MDString::get(context, "cudamem.marks"));
  SmallVector<Metadata*, 4> scopes = foreignScopes(access);
  for (Mark& mark : marks) {
    const std::string name = kScopePrefix + std::to_string(marks_.size());
    scopes.push_back(MDNode::get(context, {MDString::get(context, name), domain}));
    marks_.push_back(std::move(mark));
  }
  setScopes(access, scopes);
}

void SourceMarks::refresh(Function& function) {
  arms_.follow(function);
  for (Instruction& instruction : instructions(function)) {
    if (!takesMarks(instruction)) continue;
    const DILocation* location = instruction.getDebugLoc();
    const SmallVector<const Mark*, 2> marks = marksOf(instruction);
    if (marks.size() > 1) noteArms(instruction, marks, arms_);

    if (!hasLine(location)) {
      const DILocation* marked = marks.empty() ? nullptr : marks.front()->location;
      if (marked != nullptr &&
          marked->getInlinedAtScope()->getSubprogram() == function.getSubprogram()) {
        instruction.setDebugLoc(marked);
      }
    } else if (marks.empty() ||
               (marks.size() == 1 && !marks[0]->isTrusted && marks[0]->location != location)) {
      const Accesses accesses = accessesOf(instruction);
      if (accesses.list.empty()) continue;
      Mark mark = describe(instruction, accesses);
      mark.wasAggregate |= !marks.empty() && marks[0]->wasAggregate;
      replaceMarks(instruction, {std::move(mark)});
    }
  }
}

void SourceMarks::markNew(Function& function) {
  arms_.follow(function);
  for (Instruction& instruction : instructions(function)) {
    if (!takesMarks(instruction) || !hasLine(instruction.getDebugLoc()) ||
        !marksOf(instruction).empty()) {
      continue;
    }
    const Accesses accesses = accessesOf(instruction);
    if (!accesses.list.empty()) replaceMarks(instruction, {describe(instruction, accesses)});
  }
}

void SourceMarks::setProved(Instruction& instruction, Proved read, Proved write) {
  const Mark own = describe(instruction, accessesOf(instruction));
  SmallVector<Mark, 1> marks;
  for (const Mark* mark : marksOf(instruction)) marks.push_back(*mark);
  if (marks.empty()) marks.push_back(own);
  for (Mark& mark : marks) {
    mark.readProved = own.readProved ? std::optional(read) : std::nullopt;
    mark.writeProved = own.writeProved ? std::optional(write) : std::nullopt;
  }
  replaceMarks(instruction, std::move(marks));
}

bool SourceMarks::isExempt(const DILocation* location) const {
  for (; location != nullptr && !exempt_.empty(); location = location->getInlinedAt()) {
    if (exempt_.contains(location->getScope()->getSubprogram())) return true;
    if (!frameOf(*location, system_).isSystem) break;
  }
  return false;
}

bool SourceMarks::isExempt(const Instruction& instruction) const {
  const SmallVector<const Mark*, 2> marks = marksOf(instruction);
  if (marks.empty()) return isExempt(instruction.getDebugLoc().get());
  return all_of(marks,
                [this](const Mark* mark) { return mark->isTrusted || isExempt(mark->location); });
}

void SourceMarks::settle(Function& function) {
  arms_.follow(function);
  for (Instruction& instruction : instructions(function)) {
    if (!mayAccessMemory(instruction)) continue;
    SmallVector<const Mark*, 2> marks = marksOf(instruction);
    AccessFacts facts{.isExempt = isExempt(instruction)};
    if (marks.empty() && !facts.isExempt) continue;

    // A variable kept in a register over a loop is loaded and stored with the marks of both.
    if (isa<LoadInst, StoreInst>(instruction)) {
      const auto goesOtherWay = [&](const Mark* mark) {
        return !(isa<LoadInst>(instruction) ? mark->readProved : mark->writeProved);
      };
      if (!all_of(marks, goesOtherWay)) erase_if(marks, goesOtherWay);
    }
    if (marks.size() > 1) noteArms(instruction, marks, arms_);

    std::optional<Proved> read;
    std::optional<Proved> write;
    for (const Mark* mark : marks) {
      weaken(read, mark->readProved);
      weaken(write, mark->writeProved);
      facts.wasAggregate |= mark->wasAggregate;
      Place place = placeOf(mark->location, instruction.getDebugLoc(), system_);
      if (!is_contained(facts.places, place)) facts.places.push_back(std::move(place));
    }
    facts.readProved = read.value_or(Proved::Never);
    facts.writeProved = write.value_or(Proved::Never);

    LLVMContext& context = function.getContext();
    setScopes(instruction, foreignScopes(instruction));
    instruction.setMetadata(kFactsMetadata,
                            MDNode::get(context, ConstantAsMetadata::get(ConstantInt::get(
                                                     Type::getInt64Ty(context), facts_.size()))));
    facts_.push_back(std::move(facts));
  }
}

AccessFacts SourceMarks::factsOf(const Instruction& instruction) const {
  AccessFacts facts;
  if (const MDNode* node = instruction.getMetadata(kFactsMetadata)) {
    facts = facts_[mdconst::extract<ConstantInt>(node->getOperand(0))->getZExtValue()];
  }
  if (facts.places.empty()) facts.places.push_back(framesOf(instruction.getDebugLoc(), system_));
  if (facts.places.front().empty()) {
    const Function& function = *instruction.getFunction();
    facts.places.front().push_back(
        {.file = function.getParent()->getSourceFileName(), .function = function.getName().str()});
  }
  return facts;
}

std::optional<PlaceChoice> SourceMarks::choiceOf(Instruction& instruction,
                                                 const AccessFacts& facts) {
  if (facts.places.size() < 2) return std::nullopt;
  for (Instruction* decider : deciders(instruction)) {
    const ArmLines::Lines lines = ArmLines::of(*decider);
    if (lines.empty()) continue;
    PlaceChoice choice{decider, {}};
    for (const uint64_t wanted : lines) {
      // The load and the store of `a[i] += 1` share a decider and a line, but not a column.
      const auto distance = [wanted](const Place& place) {
        if (place.empty() || place[0].line != wanted >> 32) return ~uint64_t{0};
        return AbsoluteDifference(lineAndColumn(place[0].line, place[0].column), wanted);
      };
      const auto* best = std::ranges::min_element(facts.places, {}, distance);
      if (distance(*best) == ~uint64_t{0}) break;
      choice.placeOfArm.push_back(best - facts.places.begin());
    }
    if (choice.placeOfArm.size() == lines.size()) return choice;
  }
  return std::nullopt;
}

void SourceMarks::strip(Function& function) {
  const unsigned facts = function.getContext().getMDKindID(kFactsMetadata);
  for (Instruction& instruction : instructions(function)) {
    instruction.setMetadata(facts, nullptr);
    if (isa<SelectInst, PHINode>(instruction)) ArmLines::strip(instruction);
  }
}

}  // namespace cudamem::pass
