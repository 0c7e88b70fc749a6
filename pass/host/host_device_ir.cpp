#include "host/host_device_ir.h"

#include <llvm/ADT/SetVector.h>
#include <llvm/ADT/StringExtras.h>
#include <llvm/Bitcode/BitcodeWriter.h>
#include <llvm/IR/DebugInfo.h>
#include <llvm/Support/Compression.h>
#include <llvm/Support/EndianStream.h>
#include <llvm/Support/FileSystem.h>
#include <llvm/Support/Path.h>
#include <llvm/Support/xxhash.h>
#include <llvm/Transforms/Utils/Cloning.h>

#include "abi/entry_points.h"
#include "ir/source_frames.h"

using namespace llvm;

namespace cudamem::pass {
namespace {

constexpr uint32_t kLiftedArchitecture = 90;

// A file's name is this and then the architecture's number.
std::string namePrefixFor(const Module& module) {
  return utohexstr(xxh3_64bits(module.getSourceFileName())) + ".sm_";
}

// A module that has only variables names no architecture.
uint32_t architectureOf(const Module& module) {
  for (const Function& function : module) {
    StringRef name = function.getFnAttribute("target-cpu").getValueAsString();
    uint32_t number = 0;
    if (function.hasFnAttribute("target-features") && name.consume_front("sm_") &&
        !name.consumeInteger(10, number)) {
      return number;
    }
  }
  return 0;
}

void listSystemFiles(Module& module, const SystemFolders& system) {
  DebugInfoFinder finder;
  finder.processModule(module);
  SetVector<DIFile*> files;
  for (const DISubprogram* function : finder.subprograms()) files.insert(function->getFile());
  NamedMDNode* list = module.getOrInsertNamedMetadata(abi::kSystemFilesMetadata);
  for (DIFile* file : files) {
    if (file != nullptr && system.hold(file->getFilename())) list->addOperand(file);
  }
}

// They take a third of the room.
void dropLocalNames(Module& module) {
  for (Function& function : module) {
    for (Argument& parameter : function.args()) parameter.setName("");
    for (BasicBlock& block : function) {
      block.setName("");
      for (Instruction& instruction : block) instruction.setName("");
    }
  }
}

}  // namespace

void writeDeviceIr(const Module& deviceModule, const SystemFolders& system, raw_ostream& out) {
  const std::unique_ptr<Module> copy = CloneModule(deviceModule);
  listSystemFiles(*copy, system);
  dropLocalNames(*copy);
  SmallString<0> bitcode;
  raw_svector_ostream stream(bitcode);
  WriteBitcodeToFile(*copy, stream);
  SmallVector<uint8_t, 0> packed;
  compression::zstd::compress(arrayRefFromStringRef(bitcode), packed);
  support::endian::write<uint64_t>(out, bitcode.size(), endianness::native);
  out << toStringRef(packed);
}

void exportDeviceIr(const Module& deviceModule, const HostOptions& options) {
  SmallString<256> path(options.scratchFolder);
  if (path.empty()) return;
  sys::path::append(path, namePrefixFor(deviceModule) + utostr(architectureOf(deviceModule)));
  Error error = writeToOutput(path, [&](raw_ostream& out) {
    writeDeviceIr(deviceModule, options.systemFolders, out);
    return Error::success();
  });
  if (error) {
    deviceModule.getContext().emitError(
        "cudamem: cannot keep the device code for the CPU backend: " + toString(std::move(error)));
  }
}

DeviceIr importDeviceIr(const Module& hostModule, const HostOptions& options) {
  DeviceIr result;
  if (auto given = MemoryBuffer::getFile(options.deviceIrFile))
    return {std::move(*given), kLiftedArchitecture};
  const StringRef folder = options.scratchFolder;
  if (folder.empty()) return result;
  const std::string prefix = namePrefixFor(hostModule);
  std::error_code error;
  for (sys::fs::directory_iterator file(folder, error), end; file != end && !error;
       file.increment(error)) {
    StringRef name = sys::path::filename(file->path());
    uint32_t architecture = 0;
    if (!name.consume_front(prefix) || name.getAsInteger(10, architecture)) continue;
    if (result.bitcode != nullptr && result.architecture < architecture) continue;
    if (auto bitcode = MemoryBuffer::getFile(file->path())) {
      result = {std::move(*bitcode), architecture};
    }
  }
  // With -fgpu-rdc, the object carries its device code to the linker in one of these sections:
  // clang's own, or the one that nvlink reads.
  result.isRelocatable = any_of(hostModule.globals(), [](const GlobalVariable& global) {
    return global.getSection() == ".llvm.offloading" || global.getSection() == "__nv_relfatbin";
  });
  return result;
}

}  // namespace cudamem::pass
