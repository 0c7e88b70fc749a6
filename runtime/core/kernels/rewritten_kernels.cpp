#include "core/kernels/rewritten_kernels.h"

#include "abi/rewriter.h"
#include "core/kernels/unpacker.h"

namespace cudamem::core {
namespace {

std::span<const std::byte> bytesOf(const std::string& part) {
  return std::as_bytes(std::span(part));
}

}  // namespace

RewrittenKernels::Known* RewrittenKernels::find(const FoundKernel& kernel) {
  rewriter_.images.addAlias(kernel.image.module, kernel.image.library);
  std::shared_ptr<const ProgramImage> image = rewriter_.images.find(kernel.image.module);
  if (image == nullptr) return nullptr;
  const std::tuple key(image.get(), kernel.image.module, kernel.name);
  {
    const std::lock_guard lock(mutex_);
    if (const auto found = known_.find(key); found != known_.end()) return &found->second;
  }
  const FunctionAttributes attributes = device_.attributes(kernel.function);
  Rewriter::Described described = rewriter_.describe(
      *image, kernel.name, {attributes.ptxArchitecture, attributes.binaryArchitecture});
  const std::lock_guard lock(mutex_);
  return &known_
              .try_emplace(key, Known{std::move(image), attributes.registers, std::move(described)})
              .first->second;
}

KernelSource::Description RewrittenKernels::describe(const FoundKernel& kernel) {
  const Known* known = find(kernel);
  if (known == nullptr) return {{}, "we did not see its image being loaded"};
  const Rewriter::Answer& answer = known->described.answer;
  if (answer.size() < abi::kFirstVariablePart)
    return {{}, rewriter_.keep(answer[abi::kReasonPart])};
  const std::span bytes = bytesOf(answer[abi::kKernelInfoPart]);
  return {.bytes = {bytes.begin(), bytes.end()}, .takesArrays = known->image->takesArrays};
}

uint32_t RewrittenKernels::prepare(const FoundKernel& kernel, const abi::KernelInfo& info) {
  const Known* known = find(kernel);
  if (known == nullptr) return 0;
  Unpacker unpacker(bytesOf(known->described.answer[abi::kModuleInfoPart]), kernel.name);
  const auto module = unpacker.take<abi::ModuleInfo>(1).front();
  const auto json = unpacker.take<char>(module.jsonBytes);
  sites_.addModule(info.moduleId, {json.begin(), json.end()});
  return module.flags;
}

Function RewrittenKernels::load(const FoundKernel& kernel, const abi::KernelInfo& info,
                                abi::Variant variant) {
  if (variant == abi::Variant::Plain) return kernel.function;
  Known* known = find(kernel);
  if (known == nullptr) return {};
  std::unique_lock lock(mutex_);
  auto found = known->variants.find(variant);
  if (found == known->variants.end()) {
    lock.unlock();
    Loaded loaded = loadAfresh(kernel, *known, info.moduleId, variant);
    lock.lock();
    found = known->variants.try_emplace(variant, std::move(loaded)).first;
  }
  memory_.with([&](AllocationMap& map) {
    for (const abi::GlobalInfo& global : found->second.globals) {
      if (global.sizeBytes == 0) continue;
      // We know only the variables that checked kernels name.
      map.insert({.base = global.address,
                  .sizeBytes = global.sizeBytes,
                  .context = context_,
                  .variable = abi::makeHandle(info.moduleId, global.variable),
                  .kind = MemoryKind::Variable,
                  .isReadOnly = global.space == static_cast<uint32_t>(abi::Space::Constant),
                  .hasOpenEnd = true});
    }
  });
  return found->second.function;
}

RewrittenKernels::Loaded RewrittenKernels::loadAfresh(const FoundKernel& kernel, const Known& known,
                                                      uint64_t moduleId, abi::Variant variant) {
  const auto fail = [&](const std::string& reason) {
    info(kernel.name + ": " + reason);
    return Loaded{};
  };
  const Rewriter::Answer answer =
      rewriter_.emit(known.described.ptx, kernel.name, variant, known.registers);
  if (answer.size() <= abi::kPtxPart) return fail(answer[abi::kReasonPart]);
  const Image image = device_.loadImage(answer[abi::kPtxPart]);
  if (image.module == nullptr) return fail("the driver refuses the checked PTX");

  const auto names = std::span(known.described.answer).subspan(abi::kFirstVariablePart);
  Loaded loaded{device_.findFunction(image, kernel.name),
                std::vector<abi::GlobalInfo>(names.size())};
  if (const auto table =
          device_.findGlobal(image, fmt::format("{}{:x}", abi::kGlobalsPrefix, moduleId))) {
    device_.download(std::as_writable_bytes(std::span(loaded.globals)), table->begin);
    for (size_t row = 0; row < names.size(); ++row) {
      const LinkIndex* index = known.described.index;
      const bool isAmbiguous = index != nullptr && index->isAmbiguous(names[row]);
      if (const auto variable =
              isAmbiguous ? std::nullopt : device_.findGlobal(kernel.image, names[row]))
        loaded.globals[row].address = variable->begin;
      if (loaded.globals[row].address == 0)
        return fail("the driver cannot tell us the address of its variable " + names[row]);
    }
    device_.upload(table->begin, std::as_bytes(std::span(loaded.globals)));
  }
  if (const auto state = device_.findGlobal(image, abi::kStateSymbol))
    device_.upload(state->begin, std::as_bytes(std::span(&state_, 1)));
  return device_.finishCopies() == kSuccess ? loaded : Loaded{};
}

}  // namespace cudamem::core
