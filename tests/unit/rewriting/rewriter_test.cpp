#include "rewriting/rewriter.h"

#include <elf.h>
#include <gmock/gmock.h>
#include <unistd.h>

#include <array>
#include <fstream>
#include <sstream>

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
  EXPECT_THAT(rewriter.describe({.entries = entriesOf(".version 8.8")}, "kernel", {}).answer,
              ElementsAre(HasSubstr("took over 1 s")));
}

// A file's text is its symbols here.
class Linking : public testing::Test {
 protected:
  const LinkIndex& link(std::initializer_list<const char*> texts) {
    for (const char* text : texts) units_.add(text);
    return units_.indexFor({90, 90}, [](const ImageEntry& ptx) {
      std::vector<std::string> parts{""};
      std::istringstream words{std::string(ptx.bytes)};
      for (std::string word; words >> word;) parts.push_back(word);
      return parts;
    });
  }

  // The first symbol of each.
  static std::string namesOf(const PtxFiles& ptx) {
    std::string names;
    for (const ImageEntry* file : ptx.files) names += file->bytes.substr(1, 1);
    return names + (ptx.isWhole ? "" : "...");
  }

 private:
  LinkedUnits units_;
};

TEST_F(Linking, AKernelGetsTheFilesThatDefineWhatItsOwnUses) {
  const LinkIndex& index =
      link({"Wd Wshared", "Sa Ub Wshared Whook", "Sb Uc Uprintf", "Sc", "Se Shook"});
  EXPECT_EQ(namesOf(index.filesFor("a")), "abec...");
  EXPECT_EQ(namesOf(index.filesFor("shared")), "d...");
  EXPECT_EQ(namesOf(index.allFilesFor("b")), "bcdae");
  EXPECT_TRUE(index.filesFor("printf").files.empty());
}

TEST_F(Linking, WhatSeveralFilesKeepToThemselvesIsNotGuessed) {
  const LinkIndex& index = link({"Sa Stwice Px Py Pz Ww", "Sb Stwice Px Sy Ww", ""});
  EXPECT_TRUE(index.filesFor("twice").files.empty());
  EXPECT_EQ(namesOf(index.allFilesFor("a")), "ab...");
  EXPECT_TRUE(index.isAmbiguous("x") && index.isAmbiguous("y"));
  EXPECT_FALSE(index.isAmbiguous("z") || index.isAmbiguous("w"));
}

TEST(MadeCubins, ForgetTheOldestPastTheirLimit) {
  const auto cubin = [](uint8_t number) {
    return Elf64_Ehdr{.e_ident = {ELFMAG0, ELFMAG1, ELFMAG2, ELFMAG3, number},
                      .e_shoff = sizeof(Elf64_Ehdr)};
  };
  const std::array all{cubin(1), cubin(2), cubin(3)};
  MadeCubins cubins(8);
  for (const Elf64_Ehdr& each : all) cubins.add(&each, {"four"});
  EXPECT_EQ(cubins.find(all.data()), nullptr);
  EXPECT_THAT(cubins.find(&all[1]), testing::Pointee(ElementsAre("four")));
}

}  // namespace
}  // namespace cudamem::core
