// What the tests of reports have in common.
#pragma once

#include <gtest/gtest.h>
#include <unistd.h>

#include <filesystem>
#include <fstream>
#include <sstream>

#include "report/finding.h"

namespace cudamem::core {

// A write to the element after the last of 1000.
inline Finding sampleFinding(uint32_t line = 17) {
  return {.kind = Kind::OutOfBounds,
          .stack = {{"/src/demo.cu", "fill_even", line, 12}},
          .access = abi::AccessKind::Write,
          .space = abi::Space::Global,
          .sizeBytes = 4,
          .address = 0x10000 + 4000,
          .kernel = "fill_even(int*, int)",
          .block = Dim3{3, 0, 0},
          .thread = Dim3{232, 0, 0},
          .count = 24,
          .allocation = AllocationInfo{.base = 0x10000,
                                       .sizeBytes = 4000,
                                       .api = "cudaMalloc",
                                       .allocated = {{"/cuda/api.h", "cudaMalloc<int>", 9, 1, true},
                                                     {"/src/demo.cu", "main", 24, 3}}},
          .launch = LaunchInfo{.stack = {{"/src/demo.cu", "main", 25, 3}},
                               .grid = {4, 1, 1},
                               .block = {256, 1, 1},
                               .index = 1}};
}

// Gives each test a folder of its own.
class FileTest : public testing::Test {
 protected:
  FileTest() { std::filesystem::create_directories(folder_); }
  ~FileTest() override { std::filesystem::remove_all(folder_); }

  [[nodiscard]] std::string path(const std::string& name) const { return folder_ / name; }

  std::string write(const std::string& name, const std::string& text) {
    std::ofstream(path(name)) << text;
    return path(name);
  }

  [[nodiscard]] std::string read(const std::string& name) const {
    std::stringstream text;
    text << std::ifstream(path(name)).rdbuf();
    return text.str();
  }

 private:
  std::filesystem::path folder_ = testing::TempDir() + "cudamem-" + std::to_string(getpid());
};

}  // namespace cudamem::core
