// A few training steps on random tokens, and the card's time in each operation.
#include <algorithm>
#include <cstdio>

#include "gpt2/apps/train_settings.h"
#include "gpt2/base/system.h"
#include "gpt2/cuda/backend.h"
#include "gpt2/io/model_file.h"
#include "gpt2/io/token_files.h"

namespace gpt2::cuda {
namespace {

constexpr const char* kProfileUsage =
    "[FLAG VALUE]...\n\n"
    "Trains for a few steps on random tokens and prints the GPU's time in each operation. The\n"
    "steps after the warm-up lie in the NVTX range \"profile\", for ncu or nsys.";

struct Measurement {
  std::vector<ScopeTime> times;
  double seconds = 0;  // by the host's clock
};

Measurement measure(Trainer& trainer, Timeline& timeline, int warm_up, int steps) {
  const TrainerOptions& options = trainer.options();
  TokenFiles tokens("random", options.batch * options.time, trainer.layout().config.vocab);
  const auto train = [&](int count) {
    for (int i = 0; i < count; ++i) trainer.step({tokens.batch(trainer.progress().steps)}, 3e-4f);
  };
  train(warm_up);
  const ProfilerRange range("profile");
  timeline.start_timing();
  const double start = now();
  train(steps);
  const double seconds = now() - start;
  return {timeline.finish_timing(), seconds};
}

void print_table(Measurement measured, int steps, Report& report) {
  std::stable_sort(measured.times.begin(), measured.times.end(),
                   [](const ScopeTime& a, const ScopeTime& b) { return a.seconds > b.seconds; });
  const auto print_time = [&](double seconds) {
    std::printf(" %9.3f %5.1f%%\n", 1e3 * seconds / steps, 100 * seconds / measured.seconds);
  };
  std::printf("%-24s %-8s %5s %9s %6s\n", "operation", "phase", "calls", "ms a step", "share");
  Report operations;
  double rest = measured.seconds;
  for (const ScopeTime& time : measured.times) {
    std::printf("%-24s %-8s %5d", time.name.c_str(), time.phase.c_str(), time.calls / steps);
    print_time(time.seconds);
    operations.number(time.name, time.seconds / steps);
    rest -= time.seconds;
  }
  std::printf("%-39s", "between operations");
  print_time(rest);
  std::printf("%-39s", "whole step");
  print_time(measured.seconds);
  report.object("operation_seconds", operations);
  report.number("step_seconds", measured.seconds / steps);
}

int profile_main(int argc, char** argv) {
  Program program(GPT2_PROGRAM, kProfileUsage, {factory()});
  program.memory_cure = "Lower -b or -t, or use -r 2.";
  program.backend_options.tf32 = true;
  TrainSettings settings;
  settings.model = "d12";
  settings.train_files = "random";
  settings.steps = 5;
  int warm_up = 2;
  TrainerOptions& options = settings.trainer;
  Flags& flags = program.flags;
  flags.text("-e", "MODEL", "model file or folder; d12, d24, d36 or d48", settings.model);
  flags.integer("-b", "sequences in a batch", options.batch, 1, kMaxStepTokens);
  flags.integer("-t", "tokens in a sequence", options.time, 1, kMaxStepTokens);
  flags.integer("-x", "steps to time", settings.steps, 1, 1000);
  flags.integer("--warm-up", "steps before those", warm_up, 0, 1000);
  flags.toggle("-f", "TF32 products in fp32", program.backend_options.tf32);
  declare_memory_flags(program, options);
  return program.run(argc, argv, 0, [&](const std::vector<std::string>&) {
    const NamedModel model = open_model(settings.model);
    settings.complete(model.stored.config, 1);
    const std::unique_ptr<Backend> backend = program.create_backend();
    Trainer trainer(*backend, model.stored, options);
    std::printf("%s, %s, %d x %d tokens\n", backend->device().c_str(),
                name_of(backend->precision()), options.batch, options.time);
    const Measurement measured = measure(trainer, timeline_of(*backend), warm_up, settings.steps);
    print_table(measured, settings.steps, program.report);
    const double rate = 1.0 * settings.steps * settings.step_tokens / measured.seconds;
    publish_measure("tokens_per_second", rate);
    program.report.number("tokens_per_second", rate);
    return kExitOk;
  });
}

}  // namespace
}  // namespace gpt2::cuda

int main(int argc, char** argv) { return gpt2::cuda::profile_main(argc, argv); }
