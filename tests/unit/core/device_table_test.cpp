// The table as device code reads it, against a plain list of buffers.

#include <gtest/gtest.h>

#include <random>

#include "core/memory/device_table.h"
#include "device/table_lookup.h"
#include "fake_backend.h"

namespace cudamem::test {
namespace {

constexpr uint64_t kBase = uint64_t{0x7f00} << 32;
// Addresses this far apart share a directory slot.
constexpr uint64_t kAliasBytes = abi::kChunkBytes * abi::kDirectorySlots;

constexpr Readers kNone;
constexpr Readers kInFlight{1, 1};

Block blockAt(uint64_t base, uint64_t sizeBytes, bool hasGap = false) {
  return {.base = base,
          .sizeBytes = sizeBytes,
          .extraBytes = hasGap ? abi::kGapBytes : 0,
          .hasGap = hasGap};
}

class DeviceTableTest : public testing::Test {
 protected:
  abi::Entry owner(uint64_t root, uint32_t launch = 1) {
    return device::ownerFor(device::findNeighbours(addressOf(directory.data()), root), root,
                            {launch, 0});
  }
  abi::Bounds fast(uint64_t root) {
    const auto [bounds, isFound] =
        device::findQuickly(addressOf(directory.data()), root,
                            []<class T>(uint64_t base, uint32_t offsetBytes, uint32_t index, T) {
                              return device::at<T>(base + offsetBytes)[index];
                            });
    return isFound ? bounds : abi::Bounds{};
  }

  FakeBackend backend;
  FakeDevice gpu{backend};
  struct alignas(abi::kLeafAlignment) Line {
    std::byte bytes[abi::kLeafAlignment];
  };
  std::vector<Line> directory = std::vector<Line>(abi::kDirectoryBytes / sizeof(Line));
  AllocationMap map;
  std::mutex mutex;
  DeviceTable table{gpu, addressOf(directory.data()), map, mutex};
};

TEST_F(DeviceTableTest, FindsEveryPackedBlockInline) {
  for (uint64_t i = 0; i < 1000; ++i) map.insert(blockAt(kBase + i * 4608, 1 + i % 512, true));
  table.update(kNone);
  for (uint64_t i = 0; i < 1000; ++i) {
    EXPECT_EQ(fast(kBase + i * 4608).size, 1 + i % 512);
    EXPECT_EQ(fast(kBase + i * 4608 + i % 512).base, kBase + i * 4608);
    EXPECT_EQ(fast(kBase + i * 4608 + 1 + i % 512).size, 0U);
  }
}

TEST_F(DeviceTableTest, HoldsABufferOfOverFourGibibytes) {
  const uint64_t sizeBytes = (uint64_t{5} << 30) + 3;
  map.insert(blockAt(kBase, sizeBytes, true));
  table.update(kNone);
  EXPECT_EQ(fast(kBase + sizeBytes - 1).size, sizeBytes);
  EXPECT_EQ(owner(kBase + sizeBytes).base, kBase);
  EXPECT_EQ(owner(kBase + sizeBytes + 1).base, 0U);
  EXPECT_LE(backend.uploads, 3);
}

TEST_F(DeviceTableTest, ARootAtASeamBelongsToBothSides) {
  map.insert(blockAt(kBase - 512, 512));
  map.insert(blockAt(kBase, 1024));
  table.update(kNone);
  EXPECT_EQ(fast(kBase).size, 0U);
  EXPECT_EQ(owner(kBase).base, kBase - 512);
  EXPECT_EQ(owner(kBase).size(), 1536U);
  EXPECT_EQ(owner(kBase + 100).size(), 1024U);
}

TEST_F(DeviceTableTest, CostsUnder64BytesAnAllocation) {
  constexpr uint64_t kCount = 100'000;
  for (uint64_t i = 0; i < kCount; ++i) map.insert(blockAt(kBase + i * 512, 100));
  table.update(kNone);
  EXPECT_LT(table.arenaBytes(), 64 * kCount);
  EXPECT_EQ(fast(kBase + (kCount - 1) * 512 + 99).size, 100U);
}

TEST_F(DeviceTableTest, ReusesItsArenaWhenNothingReads) {
  for (uint64_t i = 0; i < 400; ++i) map.insert(blockAt(kBase + i * 4608, 500, true));
  for (uint64_t round = 0; round < 1000; ++round) {
    map.insert(blockAt(kBase, 1 + round % 500, true));
    table.update(round % 4 == 0 ? kNone : kInFlight);
    ASSERT_EQ(fast(kBase).size, 1 + round % 500);
  }
  EXPECT_EQ(table.arenaBytes(), 2 * kMiB);
}

TEST_F(DeviceTableTest, AnOpenEndHasNoOwnerUnlessABlockBeginsThere) {
  map.insert({.base = kBase, .sizeBytes = 40, .hasOpenEnd = true});
  map.insert({.base = kBase + 40, .sizeBytes = 40, .hasOpenEnd = true});
  map.insert(blockAt(kBase + 512, 40));
  table.update(kNone);
  EXPECT_EQ(owner(kBase + 40).size(), 80U);
  EXPECT_EQ(owner(kBase + 79).base, kBase + 40);
  EXPECT_EQ(owner(kBase + 80).base, 0U);
  EXPECT_EQ(owner(kBase + 552).base, kBase + 512);
}

TEST_F(DeviceTableTest, NeverOverwritesALeafThatMayBeRead) {
  for (uint64_t i = 0; i < 400; ++i) map.insert(blockAt(kBase + i * 4608, 500, true));
  table.update(kNone);
  const auto asFirstRead = directory;
  for (uint64_t round = 0; round < 600; ++round) {
    map.insert(blockAt(kBase, 1 + round % 400, true));
    table.update(kInFlight);
  }
  directory = asFirstRead;
  EXPECT_EQ(owner(kBase).size(), 500U);
}

TEST_F(DeviceTableTest, FreedMemoryStaysLiveForAKernelInFlight) {
  map.insert(blockAt(kBase, 1000));
  table.setMayHaveReaders(true);
  map.erase(kBase);
  map.insert(blockAt(kBase + 512, 2000));
  table.update(kInFlight);
  EXPECT_EQ(owner(kBase).size(), 1000U);
  EXPECT_EQ(owner(kBase + 600).size(), 2512U);
  EXPECT_EQ(owner(kBase, 2).base, 0U);
  EXPECT_EQ(owner(kBase + 600, 2).size(), 2000U);
  EXPECT_EQ(fast(kBase + 600).size, 0U);

  table.update({2, 2});
  EXPECT_EQ(owner(kBase).base, 0U);
  EXPECT_EQ(fast(kBase + 600).size, 2000U);
  EXPECT_EQ(owner(kBase + 2000).base, kBase + 512);
}

TEST_F(DeviceTableTest, UploadsNothingWhenABlockComesBackAsItWas) {
  map.insert(blockAt(kBase, 1000));
  table.update(kNone);
  const int uploads = backend.uploads;
  map.erase(kBase);
  map.insert(blockAt(kBase, 1000));
  table.update(kNone);
  EXPECT_EQ(backend.uploads, uploads);
}

TEST_F(DeviceTableTest, WithoutMemoryAChunkIsUnknownUntilThereIsSome) {
  backend.ownBytesLeft = 0;
  map.insert(blockAt(kBase, 1000));
  table.update(kNone);
  EXPECT_EQ(owner(kBase).base, 0U);

  backend.ownBytesLeft = 2 * kMiB;
  ASSERT_TRUE(table.hasChanges(kNone));
  table.update(kNone);
  EXPECT_EQ(owner(kBase).size(), 1000U);
}

TEST_F(DeviceTableTest, APoolShowsItsBlocksAndWhatLiesBetween) {
  map.insert(blockAt(kBase, 8 * kMiB, true));
  ASSERT_TRUE(map.insertMark(blockAt(kBase + 1024, 400)));
  ASSERT_TRUE(map.insertMark(blockAt(kBase + 2048, 100)));
  EXPECT_FALSE(map.insertMark(blockAt(kBase + 8 * kMiB - 10, 11)));
  map.releaseMark(kBase + 2048, 0);
  table.update(kNone);
  EXPECT_EQ(fast(kBase + 1100).size, 400U);
  EXPECT_EQ(owner(kBase + 1424).base, kBase + 1024);
  EXPECT_EQ(owner(kBase + 2050).flags(), abi::kFreed);
  EXPECT_EQ(owner(kBase + 5 * kMiB).flags(), abi::kFiller);
  EXPECT_EQ(owner(kBase + 8 * kMiB - 1).flags(), abi::kFiller | abi::kHasGap);
}

TEST_F(DeviceTableTest, AdjacentMappingsAreOneBufferUntilOneGoes) {
  for (uint64_t i = 0; i < 3; ++i) {
    Block mapping = blockAt(kBase + i * 2 * kMiB, 2 * kMiB);
    mapping.kind = MemoryKind::Mapping;
    map.join(mapping, AllocationMap::Join::Touching);
    table.update(kNone);
  }
  EXPECT_EQ(fast(kBase).size, 6 * kMiB);
  map.carve({kBase + 2 * kMiB, kBase + 4 * kMiB});
  table.update(kNone);
  EXPECT_EQ(fast(kBase).size, 2 * kMiB);
  EXPECT_EQ(owner(kBase + 3 * kMiB).base, 0U);
  EXPECT_EQ(fast(kBase + 5 * kMiB).base, kBase + 4 * kMiB);
}

TEST_F(DeviceTableTest, MarksWhatTheInlineLookupMustNotDecide) {
  Block mapping = blockAt(kBase, 2 * kMiB);
  mapping.kind = MemoryKind::Mapping;
  mapping.reservation = {kBase, kBase + 4 * kMiB};
  map.insert(mapping);
  map.insert({.base = kBase + 8 * kMiB, .sizeBytes = 64, .context = 2});
  table.setUnreachable({2});
  table.update(kNone);
  EXPECT_EQ(owner(kBase).flags(), abi::kMapping | abi::kSparse);
  EXPECT_EQ(owner(kBase + 8 * kMiB).flags(), abi::kForeign);
  EXPECT_EQ(fast(kBase).size + fast(kBase + 8 * kMiB).size, 0U);
  table.setUnreachable({});
  table.update(kNone);
  EXPECT_EQ(fast(kBase + 8 * kMiB).size, 64U);
}

struct ModelBlock {
  uint64_t base;
  uint64_t end;
  uint64_t extentEnd;
  bool isFreed;
};

// Random changes in two regions that share slots, with and without readers. Every live block must
// always be reachable in full, as must each that was freed since the last quiet moment. At a quiet
// moment the table must be exact.
TEST_F(DeviceTableTest, AgreesWithAListOfBuffers) {
  std::mt19937_64 random(1);
  std::vector<ModelBlock> model;
  std::vector<ModelBlock> formers;
  const auto drop = [&](auto matches) {
    std::erase_if(model, [&](const ModelBlock& block) {
      if (matches(block) && !block.isFreed) formers.push_back(block);
      return matches(block);
    });
  };
  table.setMayHaveReaders(true);

  for (int step = 0; step < 1500; ++step) {
    if (model.empty() || random() % 4 < 2) {
      const uint64_t base = kBase + random() % 2 * kAliasBytes + random() % (12 * kMiB) / 8 * 8;
      const uint64_t near = model.empty() ? base : model[random() % model.size()].extentEnd;
      const Block block = blockAt(random() % 2 == 0 ? base : near + random() % 3 * 8,
                                  1 + random() % (uint64_t{8} << random() % 20), random() % 2 == 0);
      drop([&](const ModelBlock& old) {
        return old.base < block.extent().end && block.base < old.extentEnd;
      });
      model.push_back({block.base, block.end(), block.extent().end, false});
      map.insert(block);
    } else if (ModelBlock& victim = model[random() % model.size()]; random() % 2 == 0) {
      if (!victim.isFreed) {
        formers.push_back(victim);
        map.markFreed(victim.base, 0);
      }
      victim.isFreed = true;
    } else {
      map.erase(victim.base);
      drop([base = victim.base](const ModelBlock& old) { return old.base == base; });
    }

    const bool isQuiet = random() % 5 == 0;
    if (isQuiet) formers.clear();
    table.update(isQuiet ? kNone : kInFlight);
    for (const auto& list : {model, formers}) {
      for (const ModelBlock& block : list) {
        const uint64_t inside = block.base + random() % (block.end - block.base);
        for (const uint64_t root : {block.base, inside, block.end - 1}) {
          const abi::Entry found = owner(root);
          const abi::Bounds quick = fast(root);
          if (quick.size != 0) {
            ASSERT_EQ(std::pair(quick.base, quick.size), std::pair(found.base, found.size()));
          }
          if (!block.isFreed) {
            ASSERT_TRUE(device::isLive(found) && found.base <= block.base &&
                        block.end <= found.end())
                << "step " << step;
          }
          if (isQuiet && root > block.base && root + abi::kNearBytes < block.end) {
            ASSERT_EQ(!device::isLive(found), block.isFreed);
            ASSERT_TRUE(block.isFreed || (found.base == block.base && found.end() == block.end));
          }
        }
      }
    }
    for (int probe = 0; isQuiet && probe < 20; ++probe) {
      const uint64_t root = kBase + random() % (12 * kMiB);
      const bool isKnown = std::ranges::any_of(
          model, [&](const ModelBlock& block) { return block.base <= root && root <= block.end; });
      // Freed neighbours are one entry.
      ASSERT_TRUE(isKnown ? owner(root).base != 0 : !device::isLive(owner(root)))
          << "step " << step;
    }
  }
}

}  // namespace
}  // namespace cudamem::test
