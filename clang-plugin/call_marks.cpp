#include "call_marks.h"

#include <llvm/IR/DebugInfoMetadata.h>
#include <llvm/IR/InlineAsm.h>
#include <llvm/IR/InstIterator.h>
#include <llvm/IR/IntrinsicInst.h>
#include <llvm/IR/Module.h>
#include <llvm/TargetParser/Triple.h>
#include <llvm/Transforms/Utils/BasicBlockUtils.h>

#include "runtime_symbols.h"
#include "site/call_mark_format.h"
#include "wrappers.h"

namespace cling::plugin {
namespace {

constexpr llvm::StringLiteral kMayWrap = "cling-may-wrap";

bool is_in_tail_position(const llvm::CallInst& call) {
  const llvm::Value* result = &call;
  bool has_branched = false;
  for (const llvm::Instruction* next = call.getNextNode();; next = next->getNextNode()) {
    // The code generator copies a shared `ret` into the blocks that lead to it.
    if (llvm::isa<llvm::BranchInst>(next) && next->getNumSuccessors() == 1 &&
        !std::exchange(has_branched, true)) {
      const llvm::BasicBlock* exit = next->getSuccessor(0);
      for (const llvm::PHINode& phi : exit->phis()) {
        if (phi.getIncomingValueForBlock(call.getParent()) == &call) result = &phi;
      }
      next = &*exit->getFirstNonPHIIt();
    }
    if (const auto* end = llvm::dyn_cast<llvm::ReturnInst>(next)) {
      return end->getReturnValue() == nullptr || end->getReturnValue() == result;
    }
    const auto* intrinsic = llvm::dyn_cast<llvm::IntrinsicInst>(next);
    if (intrinsic == nullptr || !intrinsic->isAssumeLikeIntrinsic()) return false;
  }
}

// Inlining a wrapper passes its name to all its calls, of which most cannot allocate. A call with a
// type's pool ID can, but its frame is never read.
bool may_unwind(const llvm::CallBase& call) {
  if (is_distinct(call)) return true;
  return call.getType()->isPointerTy() && !call.isInlineAsm() && !call.onlyReadsMemory() &&
         !llvm::isa<llvm::IntrinsicInst>(call) && !calls_runtime(call);
}

// When all callers of a wrapper ask for one size, the optimiser moves that constant into the
// wrapper, where it would end the chain. With LTO that may be yet to come.
bool hides_callers(const llvm::CallBase& call, bool is_before_lto) {
  if (!call.getFunction()->hasFnAttribute(kMayWrap)) return false;
  const bool has_constant = llvm::any_of(call.args(), llvm::IsaPred<llvm::ConstantInt>);
  return (has_constant || (is_before_lto && is_distinct(call))) && is_result(call);
}

uint8_t frame_flags(const llvm::CallBase& call, bool is_before_lto) {
  const auto* plain = llvm::dyn_cast<llvm::CallInst>(&call);
  if (plain != nullptr && !call.getFunction()->hasOptNone() && is_in_tail_position(*plain)) {
    if (plain->isTailCall()) return 0;
    if (is_distinct(call)) return site::kInWrapper | site::kStandsForJump;
  }
  return hides_callers(call, is_before_lto) ? site::kInWrapper : 0;
}

// What names the record at label 1. Empty for a processor whose code the runtime cannot read.
std::string mark_instructions(const llvm::Module& module) {
  switch (llvm::Triple(module.getTargetTriple()).getArch()) {
    case llvm::Triple::x86_64:
      return "nopl 1b(%rip)";
    case llvm::Triple::aarch64:
      return "adrp xzr, 1b\n.reloc ., R_AARCH64_ADD_ABS_LO12_NC, 1b\nmovz xzr, #0";
    default:
      return "";
  }
}

// The record goes where the linker merges equal strings, and drops it with the code that uses it.
std::string record_assembly(uint8_t flags, llvm::StringRef name) {
  std::string text = ".pushsection .rodata.str1.1,\"aMS\",@progbits,1\n1: .byte ";
  const std::string record = std::string(site::kMarkMagic) + static_cast<char>(flags) + name.str();
  for (const unsigned char byte : record) text += std::to_string(byte) + ",";
  return text + "0\n.popsection\n";
}

void insert_after(llvm::CallBase& call, const std::string& assembly) {
  llvm::BasicBlock::iterator place = std::next(call.getIterator());
  if (auto* invoke = llvm::dyn_cast<llvm::InvokeInst>(&call)) {
    llvm::BasicBlock* next = invoke->getNormalDest();
    if (next->getSinglePredecessor() == nullptr) next = llvm::SplitEdge(call.getParent(), next);
    place = next->getFirstInsertionPt();
  }
  auto* type = llvm::FunctionType::get(llvm::Type::getVoidTy(call.getContext()), false);
  llvm::CallInst* mark = llvm::CallInst::Create(
      llvm::InlineAsm::get(type, assembly, "", /*hasSideEffects=*/true), "", place);
  mark->setDoesNotThrow();
  mark->setOnlyAccessesInaccessibleMemory();
  mark->setDebugLoc(call.getDebugLoc());
}

void mark(llvm::CallBase& call, const CallNames& names, bool is_before_lto) {
  const std::optional<CallNames::Name> name = names.find(call);
  uint8_t flags = site::kIsMark | frame_flags(call, is_before_lto);
  if (name && !name->is_provisional) flags |= site::kSettlesName;
  if (!name && flags == site::kIsMark) return;
  insert_after(
      call, record_assembly(flags, name ? name->text : "") + mark_instructions(*call.getModule()));
  // Inlining at link time, where the plugin does not run, would part the call from its name.
  if (name && !name->text.empty()) call.setIsNoInline();
}

// Zero if the location has none.
unsigned hidden_discriminator(const llvm::DILocation& location) {
  bool is_hidden = false;
  for (const auto* scope = llvm::dyn_cast<llvm::DILexicalBlockFile>(location.getScope());
       scope != nullptr; scope = llvm::dyn_cast<llvm::DILexicalBlockFile>(scope->getScope())) {
    if (is_hidden) return scope->getDiscriminator();
    is_hidden = scope->getDiscriminator() == 0;
  }
  return 0;
}

}  // namespace

// The name's number is the discriminator of one scope, which a second one hides from the passes
// that use discriminators. Such scopes survive the cloning of a function, as for a coroutine, and
// leave no trace in the debug information.
void CallNames::give(llvm::CallBase& call, std::string text, bool is_provisional) {
  const llvm::DILocation* location = call.getDebugLoc();
  if (location == nullptr) return;
  names_.push_back({std::move(text), is_provisional});
  llvm::LLVMContext& context = call.getContext();
  llvm::DILocalScope* scope = location->getScope();
  for (const size_t discriminator : {names_.size(), size_t{0}}) {
    scope = llvm::DILexicalBlockFile::get(context, scope, location->getFile(), discriminator);
  }
  const llvm::DILocation* named = llvm::DILocation::get(
      context, location->getLine(), location->getColumn(), scope, location->getInlinedAt());
  const unsigned own = location->getDiscriminator();
  call.setDebugLoc(own != 0 ? named->cloneWithDiscriminator(own) : named);
}

std::optional<CallNames::Name> CallNames::find(const llvm::CallBase& call) const {
  std::optional<Name> name;
  for (const llvm::DILocation* at = call.getDebugLoc(); at != nullptr; at = at->getInlinedAt()) {
    const unsigned number = hidden_discriminator(*at);
    if (number == 0 || number > names_.size()) continue;
    const Name& outer = names_[number - 1];
    name = {outer.text.empty() && name ? name->text : outer.text, outer.is_provisional};
    if (!name->is_provisional) break;
  }
  return name;
}

void note_possible_wrapper(llvm::Function& function) { function.addFnAttr(kMayWrap); }

void mark_calls(llvm::Module& module, const CallNames& names, bool is_before_lto) {
  if (mark_instructions(module).empty()) return;
  std::vector<llvm::CallBase*> calls;
  for (llvm::Function& function : module) {
    for (llvm::Instruction& instruction : llvm::instructions(function)) {
      auto* call = llvm::dyn_cast<llvm::CallBase>(&instruction);
      if (call != nullptr && !call->isMustTailCall() && may_unwind(*call)) calls.push_back(call);
    }
  }
  for (llvm::CallBase* call : calls) mark(*call, names, is_before_lto);
}

}  // namespace cling::plugin
