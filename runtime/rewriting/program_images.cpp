#include "rewriting/program_images.h"

#include <dlfcn.h>

#include <algorithm>
#include <fstream>
#include <sstream>

namespace cudamem::core {
namespace {

constinit thread_local const char* ptxOfCubins = nullptr;

void addUnitsOfCubin(ProgramImage& made, const void* image) {
  if (isCubin(image)) made.madeOf = madeCubins().find(image);
  if (made.madeOf == nullptr) return;
  for (const std::string& file : *made.madeOf) made.units.add(file);
}

}  // namespace

void setPtxOfCubins(const char* ptx) { ptxOfCubins = ptx; }

void ProgramImages::add(const void* handle, const void* image) {
  const bool takesArrays = ptxOfCubins != nullptr && isCubin(image);
  if (takesArrays) image = ptxOfCubins;
  const std::string_view bytes = extentOfImage(image);
  auto made = std::make_shared<ProgramImage>();
  made->entries = entriesOf(bytes);
  made->takesArrays = takesArrays;
  addUnitsOfCubin(*made, image);
  // What cudart loads stays until it is unloaded, and may be hundreds of megabytes.
  Dl_info object;
  const bool staysPut = bytes.data() != image && dladdr(bytes.data(), &object) != 0;
  if (staysPut) {
    for (const std::string_view unit : unitsOfImage(image)) made->units.add(unit);
  } else {
    if (std::ranges::any_of(made->entries, &ImageEntry::isPtx)) made->copy = bytes;
    made->entries = entriesOf(made->copy);
  }
  insert(handle, std::move(made));
}

void ProgramImages::addFile(const void* handle, const char* path) {
  std::ostringstream bytes;
  bytes << std::ifstream(path, std::ios::binary).rdbuf();
  auto made = std::make_shared<ProgramImage>();
  made->copy = std::move(bytes).str();
  made->takesArrays = ptxOfCubins != nullptr && isCubin(made->copy.c_str());
  if (made->takesArrays) made->copy = ptxOfCubins;
  addUnitsOfCubin(*made, made->copy.c_str());
  made->entries = entriesOf(made->copy);
  insert(handle, std::move(made));
}

void ProgramImages::addAlias(const void* module, const void* library) {
  if (auto image = find(library)) insert(module, std::move(image));
}

void ProgramImages::insert(const void* handle, std::shared_ptr<const ProgramImage> image) {
  const std::lock_guard lock(mutex_);
  images_[handle] = std::move(image);
}

void ProgramImages::remove(const void* handle) {
  const auto image = find(handle);
  const std::lock_guard lock(mutex_);
  std::erase_if(images_, [&](const auto& entry) { return entry.second == image; });
}

std::shared_ptr<const ProgramImage> ProgramImages::find(const void* handle) const {
  const std::lock_guard lock(mutex_);
  const auto found = images_.find(handle);
  return found != images_.end() ? found->second : nullptr;
}

}  // namespace cudamem::core
