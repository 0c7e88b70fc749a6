// Numbers the places and variables that records refer to, and writes them out for the host.
#pragma once

#include <llvm/ADT/DenseMap.h>
#include <llvm/ADT/StringMap.h>
#include <llvm/IR/Value.h>
#include <llvm/Support/JSON.h>

#include <cstdint>
#include <map>
#include <optional>
#include <string>

#include "abi/records.h"
#include "marks/source_marks.h"

namespace cudamem::pass {

struct Site {
  Place place;
  llvm::SmallVector<SourceFrame, 0> others;
  std::optional<abi::AccessKind> kind;
  abi::Space space = abi::Space::Unknown;
  uint64_t sizeBytes = 0;
  uint64_t alignment = 0;
  uint32_t variable = 0;
  std::string what;
};

class SiteTable {
 public:
  explicit SiteTable(uint64_t moduleId);

  [[nodiscard]] uint64_t moduleId() const { return moduleId_; }
  [[nodiscard]] abi::Handle handleOf(uint32_t index) const {
    return abi::makeHandle(moduleId_, index);
  }

  // Equal sites get equal numbers, so that copies of an access are one finding.
  uint32_t addSite(const Site& site);
  // Never zero.
  uint32_t addVariable(const llvm::Value& variable, abi::Space space, uint64_t sizeBytes);
  // The same for what a pointer was narrowed to, by the program at `place` or as a struct's member.
  uint32_t addPart(const Place& place, abi::Space space);
  uint32_t addMember(llvm::StringRef name, abi::Space space);
  void addKernel(uint32_t kernelId, llvm::StringRef name);

  // In the format that abi/image.h describes.
  [[nodiscard]] std::string toJson() const;

 private:
  // Distinct JSON values, by their text.
  class Pool {
   public:
    uint32_t add(const llvm::json::Value& value);
    [[nodiscard]] const std::string& text() const { return text_; }

   private:
    llvm::StringMap<uint32_t> numbers_;
    std::string text_;
  };

  uint32_t addString(llvm::StringRef text);
  llvm::json::Array addFrames(llvm::ArrayRef<SourceFrame> frames);

  uint64_t moduleId_;
  Pool strings_, frames_, variables_, sites_, kernels_;
  std::map<SourceFrame, uint32_t> knownFrames_;
};

}  // namespace cudamem::pass
