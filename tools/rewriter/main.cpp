// libexec/cudamem/rewriter, which `cudamem instrument` and the runtime run. It needs no toolkit.

#include <llvm/Support/FileSystem.h>
#include <llvm/Support/MemoryBuffer.h>
#include <llvm/Support/Path.h>
#include <llvm/Support/raw_ostream.h>

#include "abi/rewriter.h"
#include "rewriter/one_kernel.h"
#include "rewriter/whole_module.h"

using namespace llvm;

namespace cudamem::rewriter {
namespace {

constexpr int kUsageStatus = 64;
constexpr int kBadInputStatus = 65;

std::unique_ptr<MemoryBuffer> readFile(StringRef path) {
  auto text = MemoryBuffer::getFile(path);
  if (!text) throw std::runtime_error("cannot be read: " + text.getError().message());
  return std::move(*text);
}

// All or nothing.
void writeFile(StringRef path, StringRef bytes) {
  if (Error error = writeToOutput(path, [&](raw_ostream& out) {
        out << bytes;
        return Error::success();
      })) {
    throw std::runtime_error("cannot write " + toString(std::move(error)));
  }
}

using Extent = ptx::Program::Extent;

// The program points into the texts.
class Files {
 public:
  explicit Files(ArrayRef<StringRef> paths) : paths_(paths) {
    for (const StringRef path : paths) texts_.push_back(readFile(path));
  }

  [[nodiscard]] ptx::Program read(Extent extent) const {
    std::vector<ptx::Module> modules;
    for (const auto& [path, text] : zip_equal(paths_, texts_))
      modules.push_back(ptx::readModule(text->getBuffer(), path));
    return {std::move(modules), extent};
  }

 private:
  ArrayRef<StringRef> paths_;
  std::vector<std::unique_ptr<MemoryBuffer>> texts_;
};

int rewriteFiles(Output output, ArrayRef<StringRef> from, StringRef to) {
  // PTX may yet be linked with anything.
  const Extent extent = output == Output::Bitcode ? Extent::Whole : Extent::Part;
  const Rewritten rewritten = rewriteModule(Files(from).read(extent), output);
  writeFile(to, rewritten.bytes);
  for (const std::string& gap : rewritten.gaps) outs() << gap << '\n';
  outs() << rewritten.checkedKernels << " of " << rewritten.kernels << " kernels rewritten\n";
  return 0;
}

// What is wrong with the PTX is an answer too.
int answer(StringRef extent, ArrayRef<StringRef> paths,
           function_ref<Answer(const ptx::Program&)> ask) {
  const Files files(paths);
  try {
    outs() << abi::joinParts(
        ask(files.read(extent == abi::kWholeExtent ? Extent::Whole : Extent::Part)));
  } catch (const ptx::Error& error) {
    outs() << abi::joinParts(Answer{std::string("we cannot read its PTX: ") + error.what()});
  }
  return 0;
}

int run(ArrayRef<StringRef> words) {
  if (words.size() == 2 && words[0] == "symbols") {
    return answer(abi::kPartExtent, words.drop_front(),
                  [](const ptx::Program& program) { return listSymbols(program.files().front()); });
  }
  if (words.size() >= 4 && words[0] == "describe") {
    return answer(words[2], words.drop_front(3),
                  [&](const ptx::Program& program) { return describeKernel({program, words[1]}); });
  }
  for (const abi::VariantInfo& variant : abi::kVariants) {
    unsigned registers = 0;
    if (words.size() < 6 || words[0] != "variant" || words[2] != variant.name ||
        words[3].getAsInteger(10, registers))
      continue;
    return answer(words[4], words.drop_front(5), [&](const ptx::Program& program) {
      return emitVariant({program, words[1]}, variant.variant, registers);
    });
  }
  if (words.size() == 3 && words[0] == "checked")
    return rewriteFiles(Output::CheckedPtx, words[1], words[2]);
  if (words.size() == 3 && words[0] == "unchecked")
    return rewriteFiles(Output::UncheckedPtx, words[1], words[2]);
  if (words.size() >= 3 && words[0] == "bitcode")
    return rewriteFiles(Output::Bitcode, words.drop_front().drop_back(), words.back());
  errs() << "usage: rewriter checked|unchecked FILE OUT, bitcode FILE... OUT, or as abi/rewriter.h "
            "says\n";
  return kUsageStatus;
}

}  // namespace
}  // namespace cudamem::rewriter

int main(int argc, char** argv) {
  try {
    return cudamem::rewriter::run(SmallVector<StringRef>(argv + 1, argv + argc));
  } catch (const std::runtime_error& error) {
    outs() << error.what() << '\n';
    return cudamem::rewriter::kBadInputStatus;
  }
}
