// Stands in for libFuzzer: runs each file named, and each of its prefixes.
#include <fstream>
#include <iterator>
#include <vector>

#include "fuzzer.h"

int main(int argc, char** argv) {
  cudamem::test::require(argc > 1, "there is a corpus");
  for (int i = 1; i < argc; ++i) {
    std::ifstream file(argv[i], std::ios::binary);
    cudamem::test::require(file.is_open(), "the corpus can be read");
    std::vector<uint8_t> bytes(std::istreambuf_iterator<char>(file), {});
    for (; !bytes.empty(); bytes.pop_back()) LLVMFuzzerTestOneInput(bytes.data(), bytes.size());
  }
}
