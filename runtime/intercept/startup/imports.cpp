#include "intercept/startup/imports.h"

#include <link.h>
#include <sys/mman.h>
#include <sys/uio.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <span>

#include "support/align.h"

namespace cudamem::intercept {
namespace {

class LoadedObject {
 public:
  explicit LoadedObject(const dl_phdr_info& info)
      : base_(info.dlpi_addr), segments_(info.dlpi_phdr, info.dlpi_phnum) {}

  void apply(std::span<const Redirection> redirections) const {
    const auto* symbols = pointerAt<Elf64_Sym>(DT_SYMTAB);
    const auto* names = pointerAt<char>(DT_STRTAB);
    if (symbols == nullptr || names == nullptr) return;
    for (const auto& [table, size] :
         {std::pair(DT_JMPREL, DT_PLTRELSZ), std::pair(DT_RELA, DT_RELASZ)}) {
      for (const Elf64_Rela& relocation :
           std::span(pointerAt<Elf64_Rela>(table), valueOf(size) / sizeof(Elf64_Rela))) {
        const Elf64_Sym& symbol = symbols[ELF64_R_SYM(relocation.r_info)];
        if (symbol.st_name == 0) continue;
        const auto found = std::ranges::find(redirections, std::string_view(names + symbol.st_name),
                                             &Redirection::name);
        if (found == redirections.end()) continue;
        auto* slot = reinterpret_cast<uintptr_t*>(base_ + relocation.r_offset);
        // A slot that is not bound yet leads into the object itself. Any other value is another
        // tool's, or shows that the object is still being loaded.
        if (*slot == core::addressOf(found->original) || isIn(PT_LOAD, *slot))
          write(slot, core::addressOf(found->replacement));
      }
    }
  }

 private:
  [[nodiscard]] bool isIn(Elf64_Word type, uintptr_t address) const {
    return std::ranges::any_of(segments_, [&](const Elf64_Phdr& segment) {
      return segment.p_type == type && address - (base_ + segment.p_vaddr) < segment.p_memsz;
    });
  }

  [[nodiscard]] uintptr_t valueOf(Elf64_Sxword tag) const {
    const auto dynamic = std::ranges::find(segments_, Elf64_Word{PT_DYNAMIC}, &Elf64_Phdr::p_type);
    if (dynamic == segments_.end()) return 0;
    const auto* entry = reinterpret_cast<const Elf64_Dyn*>(base_ + dynamic->p_vaddr);
    while (entry->d_tag != DT_NULL && entry->d_tag != tag) ++entry;
    return entry->d_tag == tag ? entry->d_un.d_val : 0;
  }

  // The loader has added the base to these addresses, unless it could not write there.
  template <class T>
  [[nodiscard]] const T* pointerAt(Elf64_Sxword tag) const {
    const uintptr_t value = valueOf(tag);
    return reinterpret_cast<const T*>(value == 0 || isIn(PT_LOAD, value) ? value : base_ + value);
  }

  void write(uintptr_t* slot, uintptr_t value) const {
    if (!isIn(PT_GNU_RELRO, core::addressOf(slot))) {
      *slot = value;
      return;
    }
    // The loader may not have made the page read-only yet, and then we must not.
    const iovec from{&value, sizeof value};
    const iovec to{slot, sizeof value};
    if (process_vm_writev(getpid(), &from, 1, &to, 1, 0) > 0) return;
    const bool wasReadOnly = errno == EFAULT;
    const auto pageBytes = static_cast<uintptr_t>(getpagesize());
    void* page = reinterpret_cast<void*>(core::addressOf(slot) / pageBytes * pageBytes);
    if (mprotect(page, pageBytes, PROT_READ | PROT_WRITE) != 0) return;
    *slot = value;
    if (wasReadOnly) mprotect(page, pageBytes, PROT_READ);
  }

  uintptr_t base_;
  std::span<const Elf64_Phdr> segments_;
};

}  // namespace

void redirectImports(std::span<const Redirection> redirections) {
  const int savedErrno = errno;
  const auto visit = [](dl_phdr_info* info, size_t /*size*/, void* data) {
    const std::string_view path = info->dlpi_name;
    if (!path.substr(path.rfind('/') + 1).starts_with("libcudamem")) {
      LoadedObject(*info).apply(*static_cast<std::span<const Redirection>*>(data));
    }
    return 0;
  };
  dl_iterate_phdr(visit, &redirections);
  errno = savedErrno;
}

}  // namespace cudamem::intercept
