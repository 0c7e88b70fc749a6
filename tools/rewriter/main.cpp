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

int rewriteFile(Output output, StringRef from, StringRef to) {
  const auto text = readFile(from);
  const Rewritten rewritten = rewriteModule(ptx::readModule(text->getBuffer()), from, output);
  writeFile(to, rewritten.bytes);
  for (const std::string& gap : rewritten.gaps) outs() << gap << '\n';
  outs() << rewritten.checkedKernels << " of " << rewritten.kernels << " kernels rewritten\n";
  return 0;
}

// What is wrong with the PTX is an answer too.
int answer(StringRef file, StringRef kernel, function_ref<Answer(const Question&)> ask) {
  const auto text = readFile(file);
  try {
    outs() << abi::joinParts(ask({ptx::readModule(text->getBuffer()), file, kernel}));
  } catch (const ptx::Error& error) {
    outs() << abi::joinParts(Answer{std::string("we cannot read its PTX: ") + error.what()});
  }
  return 0;
}

int run(ArrayRef<StringRef> words) {
  if (words.size() == 3 && words[0] == "describe")
    return answer(words[1], words[2], describeKernel);
  for (const abi::VariantInfo& variant : abi::kVariants) {
    unsigned registers = 0;
    if (words.size() != 5 || words[0] != "variant" || words[3] != variant.name ||
        words[4].getAsInteger(10, registers))
      continue;
    return answer(words[1], words[2], [&](const Question& question) {
      return emitVariant(question, variant.variant, registers);
    });
  }
  if (words.size() == 3 && words[0] == "checked")
    return rewriteFile(Output::CheckedPtx, words[1], words[2]);
  if (words.size() == 3 && words[0] == "unchecked")
    return rewriteFile(Output::UncheckedPtx, words[1], words[2]);
  if (words.size() == 3 && words[0] == "bitcode")
    return rewriteFile(Output::Bitcode, words[1], words[2]);
  errs() << "usage: rewriter checked|unchecked|bitcode FILE OUT, or as abi/rewriter.h says\n";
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
