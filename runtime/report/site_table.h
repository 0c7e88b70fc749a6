// Turns the handles in device records into frames and names, from the JSON text in each image.
#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <string_view>

#include "abi/image.h"
#include "abi/records.h"
#include "report/finding.h"

namespace cudamem::core {

struct Site {
  Stack frames;
  std::optional<abi::AccessKind> access;
  abi::Space space = abi::Space::Unknown;
  uint64_t sizeBytes = 0;
  uint32_t alignment = 0;
  abi::Handle variable = 0;
  Stack others;      // Lines whose accesses the optimiser merged into this one.
  std::string what;  // An instruction, or a failed assertion's text.
};

struct Variable {
  std::string name;
  abi::Space space = abi::Space::Unknown;
  uint64_t sizeBytes = 0;
  abi::VariableRole role = abi::VariableRole::Whole;
  Stack declared;  // One frame, or none.
};

// Thread-safe. A module's text is parsed when it is first asked about. Handles come from memory
// that a faulty kernel may have overwritten, so an unknown one gives an empty answer.
class SiteTable {
 public:
  SiteTable();
  ~SiteTable();
  SiteTable(const SiteTable&) = delete;
  SiteTable& operator=(const SiteTable&) = delete;

  // A module that is already known stays as it is.
  void addModule(uint64_t moduleId, std::string json);
  [[nodiscard]] bool hasModule(uint64_t moduleId) const;

  [[nodiscard]] std::optional<Site> site(abi::Handle handle) const;
  // The site's frames, or none.
  [[nodiscard]] Stack frames(abi::Handle handle) const;
  [[nodiscard]] std::optional<Variable> variable(abi::Handle handle) const;
  // Demangled; empty if no module has that kernel.
  [[nodiscard]] std::string kernelName(uint32_t kernelId) const;
  // The module's sites are numbered from zero up to this.
  [[nodiscard]] uint32_t siteCount(uint64_t moduleId) const;

 private:
  class Impl;
  std::unique_ptr<Impl> impl_;
};

// "fill(int*, int)" for "_Z4fillPii". A name that is not mangled comes back unchanged.
std::string demangle(std::string_view symbol);

}  // namespace cudamem::core
