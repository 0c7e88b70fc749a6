#include "rewriting/made_cubins.h"

#include <fstream>
#include <sstream>

#include "rewriting/cache.h"
#include "rewriting/fatbin.h"

namespace cudamem::core {
namespace {

uint64_t bytesIn(const CodeFiles& files) {
  uint64_t bytes = 0;
  for (const std::string& file : files) bytes += file.size();
  return bytes;
}

}  // namespace

void MadeCubins::add(const void* cubin, CodeFiles files) {
  if (cubin == nullptr || !isCubin(cubin)) return;
  const std::string digest = digestOf(extentOfCubin(cubin));
  const uint64_t bytes = bytesIn(files);
  const std::lock_guard lock(mutex_);
  if (byDigest_.contains(digest)) return;
  for (totalBytes_ += bytes; totalBytes_ > limitBytes_ && !digests_.empty(); digests_.pop_front())
    totalBytes_ -= bytesIn(*byDigest_.extract(digests_.front()).mapped());
  byDigest_[digest] = std::make_shared<const CodeFiles>(std::move(files));
  digests_.push_back(digest);
}

std::shared_ptr<const CodeFiles> MadeCubins::find(const void* cubin) const {
  const std::lock_guard lock(mutex_);
  if (byDigest_.empty()) return nullptr;
  const auto found = byDigest_.find(digestOf(extentOfCubin(cubin)));
  return found != byDigest_.end() ? found->second : nullptr;
}

// Which members of an archive the linker takes is its own secret, so an archive is not read.
CodeFiles MadeCubins::filesIn(std::string_view input) const {
  const std::string copy(input);
  CodeFiles files;
  if (isFatbin(input) || isPtx(input)) {
    files = {copy};
  } else if (isHostObject(input)) {
    for (const std::string_view fatbin : fatbinsIn(input)) files.emplace_back(fatbin);
  } else if (const auto known = isCubin(copy.c_str()) ? find(copy.c_str()) : nullptr) {
    files = *known;
  }
  if (files.empty()) files.emplace_back();
  return files;
}

void MadeCubins::beginLink(const void* link) {
  const std::lock_guard lock(mutex_);
  links_[link].clear();
}

void MadeCubins::addToLink(const void* link, std::string_view input) {
  std::unique_lock lock(mutex_);
  if (!links_.contains(link)) return;
  lock.unlock();
  CodeFiles files = filesIn(input);
  lock.lock();
  for (std::string& file : files) links_[link].push_back(std::move(file));
}

void MadeCubins::addFileToLink(const void* link, const char* path) {
  std::ostringstream bytes;
  bytes << std::ifstream(path, std::ios::binary).rdbuf();
  addToLink(link, bytes.view());
}

void MadeCubins::finishLink(const void* link, const void* cubin) {
  std::unique_lock lock(mutex_);
  auto finished = links_.extract(link);
  lock.unlock();
  if (finished) add(cubin, std::move(finished.mapped()));
}

void MadeCubins::forgetLink(const void* link) {
  const std::lock_guard lock(mutex_);
  links_.erase(link);
}

MadeCubins& madeCubins() {
  static auto* const kCubins = new MadeCubins;
  return *kCubins;
}

}  // namespace cudamem::core
