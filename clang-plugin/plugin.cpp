// The entry point: reads the plugin's arguments and adds its passes to Clang's pipeline.
#include <clang/AST/ASTConsumer.h>
#include <clang/Basic/TargetInfo.h>
#include <clang/Frontend/CompilerInstance.h>
#include <clang/Frontend/FrontendPluginRegistry.h>
#include <llvm/IR/DebugInfo.h>
#include <llvm/IR/Module.h>
#include <llvm/Passes/PassBuilder.h>
#include <llvm/Support/Path.h>
#include <llvm/Support/xxhash.h>

#include "call_marks.h"
#include "pool_pass.h"
#include "refcount_pass.h"
#include "source.h"
#include "wrappers.h"

namespace cling::plugin {
namespace {

// The work for one translation unit.
struct Job {
  PoolOptions pools;
  CallNames names;
  bool counts_references = false;
  bool checks_accesses = false;
  bool added_locations = false;
};

class Pass : public llvm::PassInfoMixin<Pass> {
 public:
  using Work = std::function<void(llvm::Module&, llvm::FunctionAnalysisManager&)>;
  explicit Pass(Work work) : work_(std::move(work)) {}

  llvm::PreservedAnalyses run(llvm::Module& module, llvm::ModuleAnalysisManager& analyses) {
    work_(module,
          analyses.getResult<llvm::FunctionAnalysisManagerModuleProxy>(module).getManager());
    return llvm::PreservedAnalyses::none();
  }
  static bool isRequired() { return true; }  // NOLINT(readability-identifier-naming): LLVM's name.

 private:
  Work work_;
};

// Files of one name may be compiled from different folders or with different macros, so the
// symbols that this one defines count too.
uint64_t file_salt(const clang::CompilerInstance& compiler, const llvm::Module& module) {
  llvm::SmallString<256> salt(module.getSourceFileName());
  compiler.getLangOpts().remapPathPrefix(salt);
  for (const auto& [from, to] : llvm::reverse(compiler.getCodeGenOpts().DebugPrefixMap)) {
    if (llvm::sys::path::replace_path_prefix(salt, from, to)) break;
  }
  for (const llvm::GlobalValue& global : module.global_values()) {
    if (global.hasExternalLinkage() && !global.isDeclaration())
      salt.append({" ", global.getName()});
  }
  return llvm::xxh3_64bits(salt);
}

void add_passes(llvm::PassBuilder& builder, clang::CompilerInstance& compiler,
                const std::shared_ptr<Job>& job) {
  const Pass early([&compiler, job](llvm::Module& module, llvm::FunctionAnalysisManager& analyses) {
    job->pools.file_salt = file_salt(compiler, module);
    assign_pools(module, analyses, *Source::read(compiler.getASTContext(), module), job->pools,
                 job->names);
    // They slow every later pass, so they stay only to carry names.
    if (job->added_locations && job->names.empty()) llvm::StripDebugInfo(module);
  });
  const Pass late([&compiler, job](llvm::Module& module, llvm::FunctionAnalysisManager&) {
    const clang::CodeGenOptions& options = compiler.getCodeGenOpts();
    const bool is_before_lto = options.PrepareForLTO || options.PrepareForThinLTO;
    if (!is_before_lto) restore_tail_calls(module);
    prevent_folding(module, job->pools.file_salt);
    if (job->counts_references) count_references(module, job->checks_accesses);
    mark_calls(module, job->names, is_before_lto);
    if (job->added_locations && !job->names.empty()) llvm::StripDebugInfo(module);
  });
  builder.registerPipelineStartEPCallback(
      [early](llvm::ModulePassManager& passes, auto...) { passes.addPass(Pass(early)); });
  builder.registerOptimizerLastEPCallback(
      [late](llvm::ModulePassManager& passes, auto...) { passes.addPass(Pass(late)); });
}

bool generates_code(const clang::CompilerInstance& compiler) {
  using namespace clang::frontend;
  return llvm::is_contained(
      {EmitAssembly, EmitBC, EmitLLVM, EmitLLVMOnly, EmitCodeGenOnly, EmitObj},
      compiler.getFrontendOpts().ProgramAction);
}

// These sanitizers bring an allocator of their own, and a GPU has another.
bool has_other_allocator(const clang::LangOptions& language) {
  using clang::SanitizerKind;
  return language.CUDAIsDevice || language.OpenMPIsTargetDevice ||
         language.Sanitize.hasOneOf(SanitizerKind::Address | SanitizerKind::HWAddress |
                                    SanitizerKind::Memory | SanitizerKind::Thread |
                                    SanitizerKind::Leak);
}

void report_error(const clang::CompilerInstance& compiler, const std::string& message) {
  clang::DiagnosticsEngine& diagnostics = compiler.getDiagnostics();
  diagnostics.Report(diagnostics.getCustomDiagID(clang::DiagnosticsEngine::Error, "cling: %0"))
      << message;
}

class Action final : public clang::PluginASTAction {
 public:
  ActionType getActionType() override { return AddBeforeMainAction; }

  // Always true: on false, Clang would go on without the plugin and without a word.
  bool ParseArgs(const clang::CompilerInstance& compiler,
                 const std::vector<std::string>& arguments) override {
    for (llvm::StringRef argument : arguments) {
      if (argument == "refcount") {
        job_->counts_references = true;
      } else if (argument == "refcount-check") {
        job_->counts_references = job_->checks_accesses = true;
      } else if (llvm::StringRef name = argument; name.consume_front("wrapper=") && !name.empty()) {
        job_->pools.wrappers.push_back(name.str());
      } else {
        report_error(compiler, "bad plugin argument '" + argument.str() +
                                   "'; expected wrapper=NAME, refcount or refcount-check");
      }
    }
    return true;
  }

  std::unique_ptr<clang::ASTConsumer> CreateASTConsumer(clang::CompilerInstance& compiler,
                                                        llvm::StringRef /*file*/) override {
    if (generates_code(compiler) && !has_other_allocator(compiler.getLangOpts())) attach(compiler);
    return std::make_unique<clang::ASTConsumer>();
  }

 private:
  void attach(clang::CompilerInstance& compiler) {
    const llvm::Triple& target = compiler.getTarget().getTriple();
    if (!target.isOSLinux() || compiler.getTarget().getPointerWidth(clang::LangAS::Default) != 64) {
      return report_error(compiler, "the target '" + target.str() + "' is not 64-bit Linux");
    }
    clang::CodeGenOptions& options = compiler.getCodeGenOpts();
    // -save-temps would put the passes off to a later process, which has no source to consult.
    options.DisableLLVMPasses = false;
    // The pass finds a call's expression by its function's declaration and its location.
    options.ClearASTBeforeBackend = false;
    options.EmitDeclMetadata = true;
    if (options.getDebugInfo() == llvm::codegenoptions::NoDebugInfo) {
      options.setDebugInfo(llvm::codegenoptions::LocTrackingOnly);
      options.DebugColumnInfo = true;
      job_->added_locations = true;
    }
    options.PassBuilderCallbacks.emplace_back([&compiler, job = job_](llvm::PassBuilder& builder) {
      add_passes(builder, compiler, job);
    });
  }

  // Shared with the passes, which outlive this action.
  std::shared_ptr<Job> job_ = std::make_shared<Job>();
};

const clang::FrontendPluginRegistry::Add<Action> registration("cling",
                                                              "Pool allocations by type or site");

}  // namespace
}  // namespace cling::plugin
