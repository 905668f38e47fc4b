// Chooses LLVM's passes for a probe, and the loops that they unroll.
#include "simplify.hpp"

#include <llvm-c/Transforms/PassBuilder.h>
#include <llvm/Config/llvm-config.h>
#include <llvm/IR/IRBuilder.h>
#include <llvm/IR/InstIterator.h>
#include <llvm/IR/IntrinsicInst.h>
#include <llvm/Support/CommandLine.h>
#include <llvm/TargetParser/Triple.h>
#include <llvm/Transforms/Utils/BasicBlockUtils.h>
#include <llvm/Transforms/Utils/Cloning.h>

#include "analyses.hpp"
#include "functions.hpp"
#include "lower.hpp"
#include "memory.hpp"

namespace adjoin::derive {
namespace {

using namespace llvm;

// A loop is unrolled if that leaves few instructions, or else if it lets an array go to registers.
constexpr unsigned small_loop = 400;
constexpr unsigned most_unrolled_instructions = 12000;
constexpr unsigned most_unrolled_iterations = 64;
constexpr unsigned most_iterations_in_host_group = 16;
constexpr int most_rounds = 12;

constexpr unsigned most_batched_instructions = 320;
constexpr unsigned most_batched_iterations = 8;

void run_passes(Module& module, const std::string& passes) {
  LLVMPassBuilderOptionsRef options = LLVMCreatePassBuilderOptions();
  LLVMErrorRef error = LLVMRunPasses(wrap(&module), passes.c_str(), nullptr, options);
  LLVMDisposePassBuilderOptions(options);
  if (error != nullptr) throw Declined{text("LLVM says: ", toString(unwrap(error))), {}};
}

constexpr const char* inline_all = "cgscc(inline<only-mandatory>,function(lower-expect,sroa,early-cse,simplifycfg))";
constexpr bool scalarizer_has_parameters = LLVM_VERSION_MAJOR >= 20;
constexpr const char* scalarize = scalarizer_has_parameters ? "scalarizer<load-store>" : "scalarizer";
constexpr const char* combine = "instcombine<no-verify-fixpoint>";

// No pass here turns loads and stores into copies of bytes, or merges calls that differ in a constant. Either would
// hide what a marker is about.
void tidy(Probe& probe) {
  fold_linear_program(*probe.function);
  run_passes(*probe.module,
             text(inline_all, ",function(infer-address-spaces,sroa,sccp,early-cse<memssa>,", combine, ",simplifycfg,",
                  "loop-mssa(licm<no-allowspeculation>,loop-rotate,licm),simplifycfg,", combine,
                  ",loop(indvars,loop-deletion),sroa,gvn,", combine, ",dse,adce,simplifycfg,loop-simplify,lcssa)"));
}

// Whether a value is computed from the loop's counter, and if `alone`, from nothing else that differs between items.
bool follows_counter(const Value* value, const Loop& loop, bool alone) {
  bool follows = false;
  bool varies = false;
  walk_operands({value}, [&](const Instruction& source) {
    const bool is_counter = isa<PHINode>(source) && source.getParent() == loop.getHeader();
    follows = follows || is_counter;
    varies = varies || marker_of(&source) == Marker::item_query;
    return !is_counter && (alone || (loop.contains(&source) && !isa<LoadInst>(source)));
  });
  return follows && !(alone && varies);
}

// With constant indices a local array becomes scalars, a constant table folds, and weights that all items share can
// gather their adjoints in registers.
// A shuffle with a constant pattern is cheap to reverse.
bool gains_from_unrolling(const Instruction& instruction, const Loop& loop) {
  if (is_shuffle(&instruction)) return follows_counter(instruction.getOperand(1), loop, false);
  if (marker_of(&instruction) == Marker::input) return follows_counter(instruction.getOperand(1), loop, true);
  const Value* const address = getLoadStorePointerOperand(&instruction);
  return address != nullptr && follows_counter(address, loop, false) &&
         any_of(objects_behind(address),
                [](const Value* object) { return isa<AllocaInst, GlobalVariable, Argument>(object); });
}

bool should_unroll(const Probe& probe, Loop& loop, ScalarEvolution& evolution) {
  SmallVector<BasicBlock*> exiting;
  loop.getExitingBlocks(exiting);
  unsigned trips = 0;
  for (const BasicBlock* const block : exiting) {
    const unsigned count = evolution.getSmallConstantTripCount(&loop, block);
    if (count != 0 && (trips == 0 || count < trips)) trips = count;
  }
  if (trips == 0 || trips > most_unrolled_iterations) return false;
  // On the host, a loop of that length in a workgroup is as a rule one over its lanes.
  if (probe.is_phased && !probe.on_gpu && trips > most_iterations_in_host_group) return false;
  std::size_t size = 0;
  bool gains = false;
  for (const BasicBlock* const block : loop.blocks()) {
    size += block->size();
    gains = gains ||
            any_of(*block, [&](const Instruction& instruction) { return gains_from_unrolling(instruction, loop); });
  }
  return trips * size <= (gains ? most_unrolled_instructions : (loop.isInnermost() ? small_loop : 0));
}

void set_unrolling(Loop& loop, StringRef choice, unsigned count = 0) {
  LLVMContext& context = loop.getHeader()->getContext();
  SmallVector<Metadata*> words{MDString::get(context, choice)};
  if (count != 0) words.push_back(ConstantAsMetadata::get(ConstantInt::get(Type::getInt32Ty(context), count)));
  MDNode* const identity = MDNode::getDistinct(context, {nullptr, MDNode::get(context, words)});
  identity->replaceOperandWith(0, identity);
  loop.setLoopID(identity);
}

// Inner loops go first, since a loop's size is known only after them. Says whether it chose any.
bool choose_loops(const Probe& probe, Loop& loop, ScalarEvolution& evolution) {
  bool inside = false;
  for (Loop* const inner : loop) inside = choose_loops(probe, *inner, evolution) || inside;
  const bool chosen = !inside && should_unroll(probe, loop, evolution);
  set_unrolling(loop, chosen ? "llvm.loop.unroll.full" : "llvm.loop.unroll.disable");
  return inside || chosen;
}

bool unroll_some(Probe& probe) {
  bool chosen = false;
  {
    Analyses analyses(*probe.function);
    for (Loop* const loop : analyses.loops) chosen = choose_loops(probe, *loop, analyses.evolution) || chosen;
  }
  if (chosen) run_passes(*probe.module, text("function(loop(loop-unroll-full),simplifycfg,", combine, ",sroa)"));
  return chosen;
}

// A GPU's compiler unrolls a short loop so that several loads are under way at once, but it cannot do that to an
// adjoint, with its atomics. Unrolled here, the loop also finds longer runs of adjacent cells to add to. Loops that
// write to local arrays were measured to lose by it.
void batch_short_loops(Probe& probe) {
  {
    Analyses analyses(*probe.function);
    for (Loop* const loop : analyses.loops.getLoopsInPreorder()) {
      const BasicBlock& body = *loop->getHeader();
      const bool reads_input = any_of(body, [](const Instruction& call) { return marker_of(&call) == Marker::input; });
      const bool writes = any_of(body, [](const Instruction& write) { return address_written_by(write) != nullptr; });
      const unsigned count = std::min(llvm::bit_floor(most_batched_instructions / static_cast<unsigned>(body.size())),
                                      most_batched_iterations);
      if (loop->getNumBlocks() == 1 && reads_input && !writes && count > 1 &&
          analyses.evolution.hasLoopInvariantBackedgeTakenCount(loop)) {
        set_unrolling(*loop, "llvm.loop.unroll.count", count);
      } else {
        set_unrolling(*loop, "llvm.loop.unroll.disable");
      }
    }
  }
  run_passes(*probe.module, "function(loop-unroll<O2;no-peeling>)");
  tidy(probe);
}

// A GPU's compiler takes every call to be one that threads must reach together. Of the calls that the generator
// accepts, only a few markers are.
void prepare_for_inlining(Function& function) {
  for (const Attribute::AttrKind kind : {Attribute::Convergent, Attribute::NoInline, Attribute::OptimizeNone})
    function.removeFnAttr(kind);
  function.setDoesNotThrow();
  for (Instruction& instruction : instructions(function)) {
    if (auto* const call = dyn_cast<CallBase>(&instruction)) {
      call->removeFnAttr(Attribute::Convergent);
      call->removeFnAttr(Attribute::NoInline);
    }
  }
  if (!function.isDeclaration()) function.addFnAttr(Attribute::AlwaysInline);
}

bool is_collective(const Function& function) {
  return is_contained({Marker::barrier, Marker::ballot, Marker::shuffle_word, Marker::shuffle_token},
                      marker_of(function));
}

// HIP's clang passes a kernel's pointer in the global address space and rereads its bytes as a generic pointer. That
// leaves a round trip through an integer, which would hide the payload.
void cast_payload_directly(Function& function) {
  Argument* const payload = function.getArg(0);
  for (Instruction& instruction : make_early_inc_range(instructions(function))) {
    if (!isa<IntToPtrInst>(instruction)) continue;
    const auto* const integer = dyn_cast<PtrToIntInst>(instruction.getOperand(0));
    if (integer == nullptr || integer->getOperand(0) != payload) continue;
    ReplaceInstWithInst(&instruction, CastInst::CreatePointerBitCastOrAddrSpaceCast(payload, instruction.getType()));
  }
}

// The note through which a kernel assigns to elements becomes a variable, and soon no memory at all.
void localise_note(Function& function) {
  IRBuilder<> builder(&*function.getEntryBlock().getFirstInsertionPt());
  Type* const type = StructType::get(builder.getPtrTy(), builder.getInt32Ty(), builder.getInt32Ty());
  Value* const note = builder.CreateAlloca(type, function.getParent()->getDataLayout().getAllocaAddrSpace());
  Value* const address = builder.CreateAddrSpaceCast(note, builder.getPtrTy());
  builder.CreateStore(Constant::getNullValue(type), note);
  for (Instruction& call : make_early_inc_range(instructions(function))) {
    if (marker_of(&call) != Marker::note_of_thread) continue;
    call.replaceAllUsesWith(address);
    call.eraseFromParent();
  }
}

bool is_for_gpu(const Module& module) {
  const Triple& triple = Triple(module.getTargetTriple());
  return triple.isNVPTX() || triple.isAMDGPU();
}

}  // namespace

std::vector<std::string> isolate_probes(Module& module) {
  std::vector<const char*> options{"adjoin-derive"};
  // A GPU's registers have 32 bits, so its loops keep the counters that they have.
  if (is_for_gpu(module)) options.push_back("-indvars-widen-indvars=false");
  if (!scalarizer_has_parameters) options.push_back("-scalarize-load-store");
  cl::ParseCommandLineOptions(static_cast<int>(options.size()), options.data());
  for (const char* const list : {"llvm.used", "llvm.compiler.used", "llvm.global_ctors", "llvm.global_dtors"}) {
    if (GlobalVariable* const variable = module.getNamedGlobal(list)) variable->eraseFromParent();
  }
  for (GlobalAlias& alias : module.aliases()) alias.replaceAllUsesWith(alias.getAliasee());
  std::vector<std::string> probes;
  for (GlobalValue& global : module.global_values()) {
    if (global.isDeclaration()) continue;
    const bool is_probe = isa<Function>(global) && global.getName().starts_with("_ZN6adjoin6detail13adjoint_probeI");
    if (auto* const object = dyn_cast<GlobalObject>(&global)) object->setComdat(nullptr);
    global.setLinkage(is_probe ? GlobalValue::ExternalLinkage : GlobalValue::InternalLinkage);
    if (is_probe) probes.push_back(global.getName().str());
  }
  run_passes(module, "globaldce");
  recognise_markers(module);
  for (Function& function : module) {
    if (function.isIntrinsic()) continue;
    if (!plain_name(function).empty() || is_sincos(function)) function.deleteBody();
    if (!plain_name(function).empty()) declare_pure(function);
    // A GPU's headers do not say that a failed assertion ends the kernel.
    if (function.getName() == "__assertfail" || function.getName() == "__assert_fail") {
      function.deleteBody();
      function.setDoesNotReturn();
    }
    prepare_for_inlining(function);
    if (is_collective(function)) function.setConvergent();
  }
  split_sincos(module);
  run_passes(module, text(inline_all, ",globaldce"));
  return probes;
}

Probe inlined_probe(const Module& module, const std::string& symbol) {
  Probe probe;
  ValueToValueMapTy clones;
  probe.module = CloneModule(module, clones, [&](const GlobalValue* global) {
    return global->hasLocalLinkage() || global->getName() == symbol;
  });
  probe.function = probe.module->getFunction(symbol);
  probe.symbol = symbol;
  probe.on_gpu = is_for_gpu(module);
  localise_note(*probe.function);
  run_passes(*probe.module, text("globaldce,function(sroa,", combine, ",simplifycfg,sroa,sccp)"));
  cast_payload_directly(*probe.function);
  return probe;
}

void simplify(Probe& probe) {
  Argument& payload = *probe.function->getArg(0);
  payload.addAttr(Attribute::NoAlias);
  payload.addAttr(Attribute::getWithDereferenceableBytes(payload.getContext(), probe.payload_bytes));
  payload.addAttr(Attribute::getWithAlignment(payload.getContext(), Align(probe.payload_alignment)));
  // LLVM would take an array that nothing else points to for one that no other thread changes at a barrier.
  for (Function& function : *probe.module) {
    if (marker_of(function) == Marker::array_data && !probe.has_threads()) function.setReturnDoesNotAlias();
  }

  for (int round = 0; round < most_rounds; ++round) {
    tidy(probe);
    if (!unroll_some(probe)) break;
  }
  run_passes(*probe.module, "function(lower-constant-intrinsics)");
  answer_is_constant(*probe.function);
  tidy(probe);
  separate_arrays(probe);
  tidy(probe);
  if (probe.on_gpu) batch_short_loops(probe);

  // What follows undoes some of LLVM's preferred forms, so nothing combines instructions after it.
  fold_linear_program(*probe.function);
  lower_to_scalars(*probe.function);
  run_passes(*probe.module, text("function(", scalarize, ",lower-switch,instsimplify,adce,loop-simplify,lcssa)"));
  split_at_barriers(*probe.function);
}

}  // namespace adjoin::derive
