#include "rewriting/rewriter.h"

#include <gmock/gmock.h>
#include <unistd.h>

#include <fstream>

namespace cudamem::core {
namespace {

namespace fs = std::filesystem;
using testing::ElementsAre;
using testing::HasSubstr;

class Rewriting : public testing::Test {
 protected:
  Rewriting() { fs::create_directories(folder); }
  ~Rewriting() override { fs::remove_all(folder); }

  const fs::path folder = fs::path(testing::TempDir()) / ("cudamem-" + std::to_string(getpid()));
};

TEST_F(Rewriting, TheCacheKeepsWhatWasUsedLastWithinItsLimit) {
  constexpr uint64_t kLimitBytes = 16'000;
  std::ofstream(folder / "notes.ptx") << "not ours";
  Cache cache(folder, "maker", kLimitBytes);
  const std::string value(1000, 'x');
  cache.store("favourite", value);
  for (int i = 0; i < 60; ++i) {
    cache.store(std::to_string(i), value);
    ASSERT_EQ(cache.find("favourite"), value);
  }
  uint64_t totalBytes = 0;
  for (const fs::directory_entry& file : fs::directory_iterator(folder))
    totalBytes += file.file_size();
  EXPECT_LE(totalBytes, kLimitBytes + value.size());
  EXPECT_EQ(cache.find("0"), std::nullopt);
  EXPECT_EQ(cache.find("59"), value);
  EXPECT_TRUE(fs::exists(folder / "notes.ptx"));
}

TEST_F(Rewriting, TheCacheKeepsBuildsApart) {
  Cache(folder, "one").store("key", "value");
  EXPECT_EQ(Cache(folder, "one").find("key"), "value");
  EXPECT_EQ(Cache(folder, "another").find("key"), std::nullopt);
}

TEST_F(Rewriting, ARewriterThatHangsIsStopped) {
  const fs::path program = folder / "rewriter";
  std::ofstream(program) << "#!/bin/sh\nexec /bin/sleep 100\n";
  fs::permissions(program, fs::perms::owner_all);
  Rewriter rewriter({program, folder, std::chrono::seconds(1)});
  EXPECT_THAT(rewriter.describe(entriesOf(".version 8.8").front(), "kernel"),
              ElementsAre(HasSubstr("took over 1 s")));
}

// The text of the unit that has the kernel.
std::string_view unitWith(const std::string& kernel, std::initializer_list<const char*> texts) {
  LinkedUnits units;
  for (const char* text : texts) units.add(text);
  const ImageEntry* found = units.find(kernel, 90, 90);
  return found != nullptr ? found->bytes : "none";
}

TEST(LinkedUnits, GiveTheFileThatDefinesAKernel) {
  const char* first = ".visible .entry a(\n.weak .entry both(\n.extern .entry b\n(";
  const char* second = ".visible .entry b()\n.weak .entry both(";
  EXPECT_EQ(unitWith("a", {first, second}), first);
  EXPECT_EQ(unitWith("b", {first, second}), second);
  EXPECT_EQ(unitWith("both", {first, second}), first);
  EXPECT_EQ(unitWith("c", {first, second}), "none");
}

TEST(LinkedUnits, DoNotGiveCodeThatTheLinkerReplaced) {
  const char* weak = ".weak .func  (.param .b32 r) hook(\n.visible .entry a(";
  EXPECT_EQ(unitWith("a", {weak, ".weak .func  (.param .b32 r) hook("}), weak);
  EXPECT_EQ(unitWith("a", {weak, ".visible .func  (.param .b32 r) hook("}), "none");
  EXPECT_EQ(unitWith("a", {".entry a(", ".entry a("}), "none");
}

}  // namespace
}  // namespace cudamem::core
