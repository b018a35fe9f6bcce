#include "gpt2/tests/scenarios.h"

#include <cmath>
#include <cstdio>

#include "gpt2/apps/apps.h"
#include "gpt2/apps/program.h"
#include "gpt2/apps/tolerances.h"
#include "gpt2/base/system.h"
#include "gpt2/base/text.h"
#include "gpt2/io/json.h"
#include "gpt2/io/paths.h"
#include "gpt2/tests/operation_cases.h"
#include "gpt2/tests/training_checks.h"

namespace gpt2 {
namespace {

using Backends = std::vector<std::unique_ptr<Backend>>;

bool takes_ragged_sizes(const Backend& backend) {
  try {
    backend.require_support({1, 1, 1, 3, 15});
    return true;
  } catch (const InputError&) {
    return false;
  }
}

void check_operation(const OperationCase& test, const Backends& tested, Backend& reference,
                     bool bit_for_bit, Verdicts& verdicts) {
  const Sizes& sizes = test.sizes;
  const std::string title =
      concat({test.name, " ", sizes.a, ",", sizes.b, ",", sizes.c, ",", sizes.d, ": "});
  std::vector<Outcome> wanted, first;
  for (std::size_t i = 0; i < tested.size(); ++i) {
    Backend& backend = *tested[i];
    if (test.ragged && !takes_ragged_sizes(backend)) continue;
    if (wanted.empty() || backend.precision() != tested[i - 1]->precision()) {
      Workbench bench(reference, backend.precision());
      test.run(bench, sizes, test.write);
      wanted = bench.outcomes;
    }
    Workbench bench(backend, backend.precision());
    test.run(bench, sizes, test.write);
    const bool by_bits = bit_for_bit && !first.empty();
    int differing = 0;
    for (std::size_t k = 0; k < wanted.size(); ++k) {
      const Outcome& got = bench.outcomes.at(k);
      if (by_bits) {
        differing += !same_bits(got.values, first[k].values);
        continue;
      }
      Difference difference;
      difference.add(got.values.data(), wanted[k].values);
      verdicts.check(title + got.name, difference.relative_largest(), got.limit);
    }
    if (by_bits) verdicts.check(title + "same bits on " + backend.device(), differing, 0);
    if (bench.damaged()) verdicts.check(title + "wrote outside its outputs", 1, 0);
    if (first.empty()) first = bench.outcomes;
  }
}

void check_all_training(const Backends& tested, bool bit_for_bit, Verdicts& verdicts) {
  std::vector<float> first;
  for (const std::unique_ptr<Backend>& backend : tested) {
    std::printf("%s, %s\n", backend->device().c_str(), name_of(backend->precision()));
    const std::vector<float> result = check_training(*backend, verdicts);
    if (first.empty()) {
      first = result;
    } else if (bit_for_bit) {
      verdicts.check("same bits as the first back end", !same_bits(result, first), 0);
    }
  }
}

std::string asset_folder(const char* variable) {
  const std::string folder = environment(variable);
  if (!folder.empty()) return folder;
  throw Error(concat({variable, " is not set; `buildtool test --suite published` sets it"}),
              kExitSkipped);
}

// The losses that llm.c's continuous integration expects of GPT-2 124M on Tiny Shakespeare.
void check_published(const BackendFactory& backend, int gpu, Verdicts& verdicts) {
  constexpr double kPublished[] = {5.270009, 4.060681, 3.320085, 2.717550, 2.181066,
                                   1.653923, 1.168050, 0.736873, 0.401021, 0.187493};
  std::vector<std::string> words = {"train",
                                    "-e",
                                    asset_folder("GPT2_MODEL_DIR"),
                                    "-j",
                                    join_path(asset_folder("GPT2_TOKENS_DIR"), "val.bin"),
                                    "--gpu",
                                    std::to_string(gpu)};
  for (const char* word : {"-b", "4", "-t", "64", "-l", "1e-4", "-a", "1", "-x", "10", "-v", "0",
                           "-s", "0", "-f", "0", "--json", "published.json"}) {
    words.emplace_back(word);
  }
  std::vector<char*> argv;
  for (std::string& word : words) argv.push_back(word.data());
  const int status = train_main("train", backend, static_cast<int>(argv.size()), argv.data());
  if (status != kExitOk) throw Error("the trainer stopped", static_cast<ExitStatus>(status));
  const Json report = read_json("published.json");
  const double limit = tolerances_for(backend.precision, true).step_loss;
  std::size_t step = 0;
  for (const double wanted : kPublished) {
    const double loss = report["losses"].items.at(step++).number;
    verdicts.check(concat({"loss of step ", step}), std::abs(loss - wanted), limit);
    publish(concat({"published.loss.", step}), loss, limit);
  }
}

}  // namespace

int scenarios_main(const char* name, const std::vector<BackendFactory>& tested,
                   const BackendFactory& reference, bool bit_for_bit, int argc, char** argv) {
  Program program(name, "operations|training|published", tested);
  return program.run(argc, argv, 1, [&](const std::vector<std::string>& words) {
    const std::string scenario = words.empty() ? "" : words[0];
    Verdicts verdicts;
    if (scenario == "published") {
      check_published(tested.back(), program.backend_options.gpu, verdicts);
      return verdicts.conclude();
    }
    if (scenario != "operations" && scenario != "training") {
      reject({"name a scenario: operations, training or published."});
    }
    Backends backends;
    for (const BackendFactory& each : tested)
      backends.push_back(each.create(program.backend_options));
    if (scenario == "training") {
      check_all_training(backends, bit_for_bit, verdicts);
      return verdicts.conclude();
    }
    const std::unique_ptr<Backend> trusted = reference.create({});
    for (const OperationCase& test : operation_cases()) {
      check_operation(test, backends, *trusted, bit_for_bit, verdicts);
    }
    return verdicts.conclude();
  });
}

}  // namespace gpt2
