// Stands in for libcuda.so.1. See abi/interposer.h.
//
// Each function is two instructions: it puts its row's address in %r11, and jumps to the row's
// target. The driver's private tables are its own, and pass through untouched.

#include <dlfcn.h>

#include <algorithm>
#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <span>
#include <string_view>

#include "abi/interposer.h"

namespace {

struct Row {
  void* target;
  const void* attachment;
  void* real;
  void* own;
  const char* symbol;
};

}  // namespace

// NOLINTBEGIN(bugprone-macro-parentheses)
#define SYMBOL(name)                                     \
  ".globl " #name "\n.type " #name ", @function\n" #name \
  ": lea 1f(%rip), %r11\n jmp *(%r11)\n"                 \
  ".pushsection .data\n 1: .quad 0, 0, 0, " #name        \
  ", 2f\n.popsection\n"                                  \
  ".pushsection .rodata\n 2: .asciz \"" #name "\"\n.popsection\n"
// NOLINTEND(bugprone-macro-parentheses)

// No function that has a handler takes an argument in a vector register.
asm(".pushsection .data\n.balign 8\n standInRows:\n.popsection\n"
    ".pushsection .text\n"
#include "driver_symbols.inc"
    "standInDeliver:\n"
    "  push %rdi; push %rsi; push %rdx; push %rcx; push %r8; push %r9; push %rax\n"
    "  mov 8(%r11), %rdi\n"
    "  call __cudamem_driver_enter@PLT\n"
    "  mov %rax, %r11\n"
    "  pop %rax; pop %r9; pop %r8; pop %rcx; pop %rdx; pop %rsi; pop %rdi\n"
    "  jmp *%r11\n"
    ".popsection\n"
    ".pushsection .data\n standInRowsEnd:\n.popsection");

#pragma GCC visibility push(hidden)
extern "C" {
extern Row standInRows[], standInRowsEnd[];
void standInDeliver();
}
#pragma GCC visibility pop

namespace {

constexpr int kStubLibrary = 34;  // CUDA_ERROR_STUB_LIBRARY
constexpr int kNotFound = 500;    // CUDA_ERROR_NOT_FOUND

template <int Status>
int fail() {
  return Status;
}

std::span<Row> rows() { return {standInRows, standInRowsEnd}; }

// The driver picks a symbol by the name, the version and the flags. We go by which it picked.
template <class... Rest>
struct GetProcAddress {
  static inline int (*real)(const char*, void**, int, uint64_t, Rest...);

  static int call(const char* name, void** function, int version, uint64_t flags, Rest... rest) {
    const int status = real(name, function, version, flags, rest...);
    if (status != 0 || *function == nullptr) return status;
    const auto row = std::ranges::find(rows(), *function, &Row::real);
    if (row != rows().end() && row->target != row->real) *function = row->own;
    return status;
  }

  static void* attach(void* function) {
    real = reinterpret_cast<decltype(real)>(function);
    return reinterpret_cast<void*>(&call);
  }
};

void* targetFor(Row& row) {
  if (row.real == nullptr) return reinterpret_cast<void*>(&fail<kNotFound>);
  if (std::string_view(row.symbol) == "cuGetProcAddress") return GetProcAddress<>::attach(row.real);
  if (std::string_view(row.symbol) == "cuGetProcAddress_v2")
    return GetProcAddress<void*>::attach(row.real);
  row.attachment = __cudamem_driver_attach(row.symbol, row.real);
  return row.attachment != nullptr ? reinterpret_cast<void*>(&standInDeliver) : row.real;
}

__attribute__((constructor)) void connect() {
  const char* path = std::getenv(cudamem::abi::kDriverVariable);
  void* driver = path != nullptr ? dlopen(path, RTLD_LAZY | RTLD_LOCAL) : nullptr;
  if (driver == nullptr) {
    std::fprintf(stderr,
                 "cudamem: error: %s does not name the driver. Pass it on to this process, as "
                 "LD_LIBRARY_PATH is.\n",
                 cudamem::abi::kDriverVariable);
  }
  for (Row& row : rows()) {
    row.real = driver != nullptr ? dlsym(driver, row.symbol) : nullptr;
    row.target = driver != nullptr ? targetFor(row) : reinterpret_cast<void*>(&fail<kStubLibrary>);
  }
}

}  // namespace
