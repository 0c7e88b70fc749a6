#include "kernel_text.h"

#include <llvm/ADT/StringExtras.h>
#include <llvm/Support/FormatVariadic.h>

using llvm::formatv;
using llvm::StringRef;

namespace cudamem::test {
namespace {

constexpr const char* kModuleStart = R"(
target datalayout = "e-i64:64-i128:128-v16:16-v32:32-n16:32:64"
target triple = "nvptx64-nvidia-cuda"
@tile = addrspace(3) global [64 x i32] undef, align 16
@dynamic = external addrspace(3) global [0 x i32], align 16
)";

constexpr const char* kKernelStart = R"(
entry:
  %tid = call i32 @llvm.nvvm.read.ptx.sreg.tid.x()
  %ntid = call i32 @llvm.nvvm.read.ptx.sreg.ntid.x()
  %bid = call i32 @llvm.nvvm.read.ptx.sreg.ctaid.x()
  %nbid = call i32 @llvm.nvvm.read.ptx.sreg.nctaid.x()
  %tid.y = call i32 @llvm.nvvm.read.ptx.sreg.tid.y()
  %ntid.y = call i32 @llvm.nvvm.read.ptx.sreg.ntid.y()
  %bid.y = call i32 @llvm.nvvm.read.ptx.sreg.ctaid.y()
  %first.x = mul i32 %bid, %ntid
  %x = add i32 %first.x, %tid
  %first.y = mul i32 %bid.y, %ntid.y
  %y = add i32 %first.y, %tid.y
  %stride = mul i32 %nbid, %ntid
)";

std::string expand(StringRef line, size_t id, std::vector<std::string>& openLoops) {
  if (line.consume_front("touch ")) {
    const auto [base, index] = line.drop_back().split('[');
    return formatv("%at{0} = getelementptr i32, {1} {2}, i32 {3}\nstore i32 0, {1} %at{0}", id,
                   base.starts_with("@") ? "ptr addrspace(3)" : "ptr", base, index);
  }
  if (line.consume_front("only ")) {
    return formatv("%if{0} = icmp {1}\nbr i1 %if{0}, label %then{0}, label %done\nthen{0}:", id,
                   line);
  }
  if (line.consume_front("loop %")) {
    const auto [name, rest] = line.drop_back(2).split(" = ");
    const auto [start, step] = rest.split(" by ");
    const auto [operation, operand] = step.rsplit(' ');
    openLoops.emplace_back(name);
    return formatv(
        "br label %{0}.before\n{0}.before:\nbr label %{0}.head\n{0}.head:\n"
        "%{0} = phi i32 [{1}, %{0}.before], [%{0}.next, %{0}.latch]\n"
        "%{0}.next = {2} i32 %{0}, {3}",
        name, start, operation, operand);
  }
  if (line.consume_front("} while ")) {
    const auto [predicate, limit] = line.split(' ');
    const std::string name = openLoops.back();
    openLoops.pop_back();
    return formatv(
        "br label %{0}.latch\n{0}.latch:\n%{0}.more = icmp {1} i32 %{0}.next, {2}\n"
        "br i1 %{0}.more, label %{0}.head, label %{0}.after\n{0}.after:",
        name, predicate, limit);
  }
  return line.str();
}

}  // namespace

std::string kernelText(const std::string& parameters, const std::string& body,
                       const std::string& attributes) {
  std::string text = kModuleStart;
  text += "define ptx_kernel void @k(" + parameters + ") " + attributes + " {" + kKernelStart;
  std::vector<std::string> openLoops;
  for (const StringRef line : llvm::split(body, '\n')) {
    text += expand(line.trim(), text.size(), openLoops) + "\n";
  }
  return text + "br label %done\ndone:\nret void\n}\n";
}

TestKernel::TestKernel(const std::string& parameters, const std::string& body,
                       const std::string& attributes)
    : module_(parseModule(kernelText(parameters, body, attributes), context_)),
      planned_(*module_->getFunction("k")) {}

std::string TestKernel::reach(const proof::LaunchShape& shape,
                              const std::vector<Argument>& arguments) {
  const proof::Outcome outcome = planned_.evaluate(shape, arguments);
  if (!outcome.holds) return "fails";
  std::vector<std::string> parts;
  parts.reserve(outcome.roots.size());
  for (const proof::Reach& root : outcome.roots) {
    parts.push_back(root.begin < root.end ? formatv("[{0},{1})", root.begin, root.end).str()
                                          : "none");
  }
  return parts.empty() ? "none" : llvm::join(parts, " ");
}

}  // namespace cudamem::test
