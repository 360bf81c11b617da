#include "pool_pass.h"

#include <llvm/ADT/StringExtras.h>
#include <llvm/Analysis/TargetLibraryInfo.h>
#include <llvm/IR/Constants.h>
#include <llvm/IR/DebugInfoMetadata.h>
#include <llvm/IR/DiagnosticInfo.h>
#include <llvm/IR/InstIterator.h>
#include <llvm/IR/Instructions.h>
#include <llvm/Support/Path.h>
#include <llvm/Support/xxhash.h>
#include <llvm/Transforms/Utils/BuildLibCalls.h>
#include <llvm/Transforms/Utils/Cloning.h>

#include "api/compiler_abi.h"
#include "runtime_symbols.h"
#include "site/call_mark_format.h"
#include "wrappers.h"

namespace cling::plugin {
namespace {

using llvm::Attribute;

constexpr const char* kRemarkName = "cling";

struct Allocation {
  llvm::CallBase* call;
  const AllocationFunction* callee;
};

struct Pool {
  std::string identity;
  std::string name;
  abi::PoolKind kind;
};

// Clang prints a remark only when -Rpass asks for it.
template <typename Remark>
void explain(const llvm::CallBase& call, llvm::StringRef key, const llvm::Twine& text) {
  Remark remark(kRemarkName, key, &call);
  remark << text.str();
  call.getContext().diagnose(remark);
}

const AllocationFunction* allocation_function(const llvm::CallBase& call) {
  const llvm::Function* callee = call.getCalledFunction();
  if (callee == nullptr || callee->hasLocalLinkage()) return nullptr;
  const AllocationFunction* known = find_allocation_function(callee->getName());
  if (known == nullptr || callee->isVarArg() || call.arg_size() != known->parameters ||
      !call.getArgOperand(known->first_size)->getType()->isIntegerTy(64)) {
    return nullptr;
  }
  return known;
}

std::optional<uint64_t> constant_argument(const llvm::CallBase& call, unsigned index) {
  const auto* constant = llvm::dyn_cast<llvm::ConstantInt>(call.getArgOperand(index));
  return constant != nullptr ? std::optional(constant->getZExtValue()) : std::nullopt;
}

std::optional<uint64_t> constant_size(const Allocation& allocation) {
  uint64_t size = 1;
  for (unsigned i = 0; i < allocation.callee->size_count; ++i) {
    const auto factor = constant_argument(*allocation.call, allocation.callee->first_size + i);
    if (!factor) return std::nullopt;
    size *= *factor;
  }
  return size;
}

bool takes_integer(const llvm::FunctionType& type) {
  return llvm::any_of(type.params(),
                      [](llvm::Type* parameter) { return parameter->isIntegerTy(); });
}

// libc++ sends std::allocator<T> of every T through shared helpers. Inlining them gives each T
// its own call to `operator new`.
void inline_libcxx_helpers(llvm::Function& allocate) {
  const auto calls_helper = [](llvm::Instruction& instruction) {
    const auto* call = llvm::dyn_cast<llvm::CallBase>(&instruction);
    const llvm::Function* callee = call != nullptr ? call->getCalledFunction() : nullptr;
    return callee != nullptr && (callee->getName().contains("17__libcpp_allocate") ||
                                 callee->getName().contains("21__libcpp_operator_new"));
  };
  for (;;) {
    auto instructions = llvm::instructions(allocate);
    const auto found = llvm::find_if(instructions, calls_helper);
    if (found == instructions.end()) return;
    llvm::InlineFunctionInfo info;
    if (!llvm::InlineFunction(llvm::cast<llvm::CallBase>(*found), info).isSuccess()) return;
  }
}

// LLVM knows that `aligned_alloc` may refuse its arguments, but not that its replacement may.
bool may_refuse_alignment(const Allocation& allocation) {
  if (allocation.callee->symbol != "aligned_alloc") return false;
  const auto alignment = constant_argument(*allocation.call, 0);
  const auto size = constant_size(allocation);
  return !alignment || !size || !llvm::isPowerOf2_64(*alignment) || *size % *alignment != 0;
}

// What the optimiser would have known of the original call by its name, such as that an unused
// result need not be allocated. It goes on the call because it differs between calls: a `new`
// expression may be removed, and a direct call to `operator new` may not.
llvm::AttributeList attributes_of(const Allocation& allocation,
                                  const llvm::TargetLibraryInfo& library) {
  const llvm::CallBase& call = *allocation.call;
  llvm::LLVMContext& context = call.getContext();
  llvm::Function& callee = *call.getCalledFunction();
  const bool is_builtin = !call.isNoBuiltin();
  if (is_builtin && !allocation.callee->is_new()) {
    llvm::inferNonMandatoryLibFuncAttrs(callee, library);
  }
  auto attributes =
      llvm::AttributeList::get(context, {callee.getAttributes(), call.getAttributes()});
  llvm::AttrBuilder function(context, attributes.getFnAttrs());
  function.removeAttribute(Attribute::Builtin).removeAttribute(Attribute::NoBuiltin);
  // The processor is the callee's own business.
  function.removeAttribute("target-cpu").removeAttribute("target-features");
  if (is_builtin && allocation.callee->is_new()) {
    function.addAllocKindAttr(llvm::AllocFnKind::Alloc | llvm::AllocFnKind::Uninitialized);
    function.addAttribute("alloc-family", allocation.callee->new_family);
  }
  if (!is_builtin || may_refuse_alignment(allocation))
    function.removeAttribute(Attribute::AllocKind);
  return attributes.removeFnAttributes(context).addFnAttributes(context, function);
}

class PoolAssigner {
 public:
  PoolAssigner(llvm::Module& module, llvm::FunctionAnalysisManager& analyses, Source& source,
               const PoolOptions& options, CallNames& names)
      : module_(module), analyses_(analyses), source_(source), options_(options), names_(names) {}

  void run() {
    std::vector<llvm::Function*> functions;
    for (llvm::Function& function : module_) {
      if (source_.is_std_allocate(function)) inline_libcxx_helpers(function);
      functions.push_back(&function);
    }
    for (llvm::Function* function : functions) assign(*function);
    for (llvm::Function* function : functions) name_wrapper_calls(*function);
    for (llvm::CallBase* call : keep_wrapper_calls_distinct(module_, wrappers_, typed_calls_)) {
      if (!typed_calls_.contains(call)) leave_unnamed_if_aside(*call);
      const llvm::Function* callee = call->getCalledFunction();
      explain<llvm::OptimizationRemark>(*call, "WrapperCall",
                                        "call to allocation wrapper" +
                                            (callee ? " '" + source_.name_of(*callee) + "'" : "") +
                                            " keeps a return address of its own");
    }
  }

 private:
  bool is_named_wrapper(const llvm::Function& function) const {
    return !options_.wrappers.empty() &&
           (llvm::is_contained(options_.wrappers, function.getName()) ||
            llvm::is_contained(options_.wrappers, source_.name_of(function)));
  }

  void assign(llvm::Function& function) {
    const bool is_named = is_named_wrapper(function);
    if (is_named) wrappers_.push_back(&function);
    // The program's own `malloc` or `operator new` must be called as it is.
    if (!function.isDeclaration() && find_allocation_function(function.getName()) != nullptr) {
      wrappers_.push_back(&function);
    }
    std::vector<Allocation> allocations;
    for (llvm::Instruction& instruction : llvm::instructions(function)) {
      auto* call = llvm::dyn_cast<llvm::CallBase>(&instruction);
      const AllocationFunction* callee = call != nullptr ? allocation_function(*call) : nullptr;
      // A `musttail` call cannot take more arguments; it leaves its caller's address to unwind.
      if (callee != nullptr && call->getCalledFunction()->isDeclaration() &&
          !call->isMustTailCall()) {
        allocations.push_back({call, callee});
      }
    }
    for (const auto& [ordinal, allocation] : llvm::enumerate(allocations)) {
      const Pool pool = choose_pool(allocation, ordinal, is_named);
      if (pool.kind != abi::PoolKind::kExact) {
        const bool needs_callers =
            pool.kind == abi::PoolKind::kWrapper || !constant_size(allocation);
        if (needs_callers && goes_back_to_caller(*allocation.call)) wrappers_.push_back(&function);
        keep_copies_distinct(*allocation.call);
        leave_unnamed_if_aside(*allocation.call);
      }
      rewrite(allocation, pool);
    }
  }

  Pool choose_pool(const Allocation& allocation, size_t ordinal, bool in_named_wrapper) {
    const llvm::CallBase& call = *allocation.call;
    const std::optional<uint64_t> size = constant_size(allocation);
    const auto [type, obstacle] = source_.infer_type(call, *allocation.callee);
    const bool has_identity = type && !type->identity.empty();
    // `void* cells(size_t n) { return malloc(n * sizeof(Cell)); }` serves many types, not Cell.
    const bool serves_caller =
        in_named_wrapper ||
        (!(has_identity && size) && source_.hands_out_raw_memory(*call.getFunction()) &&
         goes_back_to_caller(call));
    if (has_identity && !serves_caller) {
      explain<llvm::OptimizationRemark>(call, "Type", "pooled by type '" + type->name + "'");
      return {"type " + type->identity + salt_if(type->is_file_local), type->name,
              abi::PoolKind::kExact};
    }

    const std::string place = site_name(call);
    explain<llvm::OptimizationRemarkMissed>(
        call, "NoType",
        (type ? "type '" + type->name + "' only names the pool: " : "type unknown: ") +
            (has_identity ? "the function hands the memory to its caller without a type"
                          : obstacle));
    const bool has_callers = serves_caller || !size;
    explain<llvm::OptimizationRemark>(
        call, has_callers ? "Unwound" : "Site",
        "pooled by site '" + place + (has_callers ? "' and its callers" : "'"));
    // Even a constant size unwinds: without the plugin, each copy that inlining makes is a site.
    const llvm::Function& function = *call.getFunction();
    const bool is_shared = function.hasLinkOnceODRLinkage() || function.hasWeakODRLinkage();
    return {("unwound " + function.getName() + " " + llvm::Twine(ordinal) + " " +
             llvm::Twine(size.value_or(0)) + " " + place + salt_if(!is_shared))
                .str(),
            type ? type->name : place,
            serves_caller && size ? abi::PoolKind::kWrapper : abi::PoolKind::kUnwound};
  }

  // Whether the function hands out memory of no type, of a size that its caller may choose.
  bool looks_like_wrapper(const llvm::Function& function) const {
    return takes_integer(*function.getFunctionType()) && source_.hands_out_raw_memory(function);
  }

  // What a wrapper allocates besides its result is not of the type that its caller asked for.
  void leave_unnamed_if_aside(llvm::CallBase& call) {
    if (looks_like_wrapper(*call.getFunction()) && !is_result(call)) names_.give(call, "");
  }

  void name_wrapper_calls(llvm::Function& function) {
    if (!function.isDeclaration() && looks_like_wrapper(function)) note_possible_wrapper(function);
    for (llvm::Instruction& instruction : llvm::instructions(function)) {
      auto* call = llvm::dyn_cast<llvm::CallBase>(&instruction);
      if (call == nullptr || !takes_integer(*call->getFunctionType())) continue;
      const llvm::Function* callee = call->getCalledFunction();
      const std::string name =
          source_.type_asked_of_wrapper(*call, callee != nullptr && is_named_wrapper(*callee));
      if (name.empty()) continue;
      typed_calls_.insert(call);
      explain<llvm::OptimizationRemark>(*call, "WrapperType", "named for type '" + name + "'");
      // In `void* words(size_t n) { return xmalloc(n * sizeof(long)); }`, the callers know better.
      const bool is_provisional = looks_like_wrapper(function) && is_result(*call);
      names_.give(*call, name.substr(0, site::kLongestName), is_provisional);
    }
  }

  std::string salt_if(bool is_file_local) const {
    return is_file_local ? " " + std::to_string(options_.file_salt) : "";
  }

  std::string site_name(const llvm::CallBase& call) const {
    std::string name = source_.name_of(*call.getFunction());
    if (const llvm::DebugLoc& location = call.getDebugLoc()) {
      name += (" at " + llvm::sys::path::filename(location->getFilename()) + ":" +
               llvm::Twine(location.getLine()))
                  .str();
    }
    return name;
  }

  // Builds an abi::PoolId.
  llvm::GlobalVariable* pool_id(const Pool& pool) {
    const uint64_t hash = llvm::xxh3_64bits(pool.identity);
    const std::string symbol = "__cling_pool." + llvm::utohexstr(hash, /*LowerCase=*/true);
    if (llvm::GlobalVariable* existing = module_.getNamedGlobal(symbol)) return existing;

    llvm::LLVMContext& context = module_.getContext();
    auto* text =
        llvm::ConstantDataArray::getString(context, pool.name.substr(0, site::kLongestName));
    auto* name =
        new llvm::GlobalVariable(module_, text->getType(), /*isConstant=*/true,
                                 llvm::GlobalValue::PrivateLinkage, text, symbol + ".name");
    name->setUnnamedAddr(llvm::GlobalValue::UnnamedAddr::Global);
    name->setAlignment(llvm::Align(1));
    const auto word = [&](uint64_t value) {
      return llvm::ConstantInt::get(llvm::Type::getInt64Ty(context), value);
    };
    llvm::GlobalVariable* id =
        define_once(module_, symbol,
                    llvm::ConstantStruct::getAnon(
                        {word(0), word(hash), name, word(static_cast<uint64_t>(pool.kind))}));
    // The runtime writes the cache behind attributes that say it touches nothing of the program's.
    id->setExternallyInitialized(true);
    id->setAlignment(llvm::Align(alignof(abi::PoolId)));
    return id;
  }

  void rewrite(const Allocation& allocation, const Pool& pool) {
    llvm::CallBase& call = *allocation.call;
    llvm::Function* original = call.getCalledFunction();
    // Take the address from the GOT. A position-dependent program would otherwise make a PLT
    // entry the function's address, and the runtime would not know it for its own.
    if (original->hasDefaultVisibility()) original->setDSOLocal(false);

    llvm::SmallVector<llvm::Value*> arguments(call.args());
    arguments.append({pool_id(pool), original});
    llvm::SmallVector<llvm::Type*> parameters;
    for (const llvm::Value* argument : arguments) parameters.push_back(argument->getType());
    const llvm::FunctionCallee entry =
        runtime_function(module_, allocation.callee->entry,
                         llvm::FunctionType::get(call.getType(), parameters, /*isVarArg=*/false));

    llvm::CallBase* replacement = nullptr;
    if (auto* invoke = llvm::dyn_cast<llvm::InvokeInst>(&call)) {
      replacement =
          llvm::InvokeInst::Create(entry, invoke->getNormalDest(), invoke->getUnwindDest(),
                                   arguments, "", call.getIterator());
    } else {
      auto* plain = llvm::CallInst::Create(entry, arguments, "", call.getIterator());
      plain->setTailCallKind(llvm::cast<llvm::CallInst>(call).getTailCallKind());
      replacement = plain;
    }
    replacement->setAttributes(attributes_of(
        allocation, analyses_.getResult<llvm::TargetLibraryAnalysis>(*call.getFunction())));
    // Clang 19 reads the size of an object from the declaration alone.
    const unsigned size = allocation.callee->first_size;
    if (call.getType()->isPointerTy()) {
      replacement->getCalledFunction()->addFnAttr(Attribute::getWithAllocSizeArgs(
          module_.getContext(), size,
          allocation.callee->size_count == 2 ? std::optional(size + 1) : std::nullopt));
    }
    replacement->setDebugLoc(call.getDebugLoc());
    replacement->takeName(&call);
    call.replaceAllUsesWith(replacement);
    call.eraseFromParent();
  }

  llvm::Module& module_;
  llvm::FunctionAnalysisManager& analyses_;
  Source& source_;
  const PoolOptions& options_;
  CallNames& names_;
  std::vector<const llvm::Function*> wrappers_;
  llvm::SmallPtrSet<const llvm::CallBase*, 16> typed_calls_;
};

}  // namespace

void assign_pools(llvm::Module& module, llvm::FunctionAnalysisManager& analyses, Source& source,
                  const PoolOptions& options, CallNames& names) {
  PoolAssigner(module, analyses, source, options, names).run();
}

}  // namespace cling::plugin
