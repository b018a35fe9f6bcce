#include <cstdio>

#include "gpt2/apps/program.h"
#include "gpt2/apps/text_output.h"
#include "gpt2/convert/converters.h"
#include "gpt2/convert/model_writer.h"
#include "gpt2/convert/output_folder.h"
#include "gpt2/convert/tokenizer_writer.h"
#include "gpt2/io/accepted.h"
#include "gpt2/io/hf_tensors.h"
#include "gpt2/io/paths.h"
#include "gpt2/io/tokenizer_files.h"

namespace gpt2 {
namespace {

constexpr const char* kExportUsage =
    "MODEL --output FOLDER [FLAG VALUE]...\n\n"
    "Writes a model and its tokenizer for transformers or for llm.c. MODEL is a run's folder, a\n"
    "checkpoint, or any other model that gpt2_cpp takes.";

enum ExportFormat { kForTransformers, kForLlmC };

struct ExportSettings {
  std::string output, tokenizer;
  int format = kForTransformers;
  int precision = 0;  // 0 for the format's own, or else one more than a DType
  std::uint64_t seed = 0;
};

DType exported_type(const ExportSettings& settings) {
  if (settings.precision == 0) return settings.format == kForLlmC ? DType::bf16 : DType::fp32;
  const auto type = static_cast<DType>(settings.precision - 1);
  if (type == DType::fp16 && settings.format == kForLlmC) {
    reject({"llm.c's format has no fp16. Give --precision bf16 or fp32."});
  }
  return type;
}

// An added token past the model's last is common, and does no harm until a text has it.
void require_fit(const Tokenizer& tokenizer, const std::string& folder, const Config& config) {
  if (tokenizer.end_of_text() < config.vocab && tokenizer.vocabulary_size() <= config.vocab) return;
  reject({folder.empty() ? "." : folder, ": its tokenizer has ", tokenizer.size(),
          " tokens, and the model has ", config.vocab, ". Give --tokenizer the model's own."});
}

// The record would allow it if the source is an earlier export, which may be the only copy.
void require_source_stays_whole(const NamedModel& model, const std::string& path, DType type) {
  if (type == DType::fp32 || type == model.stored.tensors[0].type) return;
  if (!is_same_file(model.path, path)) return;
  reject({path, ": is the source, and would be replaced by its rounding to ", name_of(type),
          ". Give --output another folder."});
}

// Whether Hugging Face's files in `folder`, which come before llm.c's, are of a tokenizer other
// than the one of `flat_files`.
bool has_other_hf_tokenizer(const std::string& folder, const FileContents& flat_files) {
  const std::vector<std::string> names = tokenizer_names_in(folder);
  if (names.empty() || names[0] == kFlatTokenizerName) return false;
  try {
    return flat_tokenizer_files(find_tokenizer(folder).value(), folder) != flat_files;
  } catch (const InputError&) {
    return true;
  }
}

// Whether `folder` has a tokenizer in which some id stands for other text.
bool has_other_vocabulary(const std::string& folder, const Tokenizer& tokenizer) {
  try {
    const std::optional<Tokenizer> there = find_tokenizer(folder);
    if (!there) return false;
    if (there->size() != tokenizer.size()) return true;
    for (std::int32_t id = 0; id < tokenizer.size(); ++id) {
      if (there->decode(id) != tokenizer.decode(id)) return true;
    }
    return false;
  } catch (const InputError&) {
    return true;
  }
}

// Whether `folder` has a model in llm.c's format that writing the file `name` leaves in place.
bool keeps_flat_model(const std::string& folder, const std::string& name) {
  for (const std::string& other : names_in(folder, "gpt2_124M*.bin")) {
    if (other != name && !ends_with(other, "_debug_state.bin")) return true;
  }
  return false;
}

int export_model(Program& program, const ExportSettings& settings,
                 const std::vector<std::string>& words) {
  if (words.empty()) reject({"name a model, such as a run's folder. --help shows the usage."});
  if (settings.output.empty()) reject({"there is no folder to write to. Give --output."});
  const DType type = exported_type(settings);
  NamedModel model = open_model(words[0], settings.seed);
  const Config& config = model.stored.config;
  const bool named = !settings.tokenizer.empty(), for_llm_c = settings.format == kForLlmC;
  const std::string source = named ? tokenizer_folder(settings.tokenizer) : folder_of(model.path);
  const std::optional<Tokenizer> tokenizer =
      named ? find_tokenizer(source) : tokenizer_beside(model);

  FileContents small_files;
  if (tokenizer) {
    require_fit(*tokenizer, source, config);
    small_files = (for_llm_c ? flat_tokenizer_files : hf_tokenizer_files)(*tokenizer, source);
  } else if (!tokenizer_names_in(settings.output).empty()) {
    reject({settings.output,
            ": holds a tokenizer, which would be taken for this model's. If it is, ",
            "add --tokenizer ", settings.output, ". Otherwise give --output another folder."});
  }
  const char* name = !for_llm_c            ? "model.safetensors"
                     : type == DType::bf16 ? "gpt2_124M_bf16.bin"
                                           : "gpt2_124M.bin";
  const std::string path = join_path(settings.output, name);
  require_source_stays_whole(model, path, type);
  const bool replaces_hf_tokenizer =
      tokenizer && (!for_llm_c || has_other_hf_tokenizer(settings.output, small_files));
  const bool keeps_hf_model = for_llm_c && !names_in(settings.output, "model*.safetensors").empty();
  if ((keeps_hf_model && replaces_hf_tokenizer) ||
      (tokenizer && keeps_flat_model(settings.output, name) &&
       has_other_vocabulary(settings.output, *tokenizer))) {
    reject(
        {settings.output, ": holds a model with another tokenizer. Give --output another folder."});
  }
  std::vector<std::string> replaced = {name};
  if (!for_llm_c) {
    const std::int32_t bos = first_token(tokenizer, config);
    const std::int32_t eos = tokenizer ? tokenizer->eos_token() : -1;
    small_files["config.json"] = config_json(config, type, bos, eos >= 0 ? eos : bos);
    replaced.insert(replaced.end(), {kShardIndexName, "adapter_config.json"});
  }
  // What is left of another tokenizer would be read along with this one.
  for (const Json& file : accepted("tokenizer files").items) {
    if (replaces_hf_tokenizer) replaced.push_back(file.text);
  }
  OutputFolder folder(settings.output, replaced, small_files);
  (for_llm_c ? write_flat_model : write_safetensors_model)(model, type,
                                                           folder.unfinished_path(name));
  model.stored.source.reset();  // Windows cannot replace a file that is open
  folder.commit();

  const char* origin = model.path.empty() ? "random weights" : model.path.c_str();
  std::printf("wrote %s in %s, from %s\n", path.c_str(), name_of(type), origin);
  if (!tokenizer) {
    std::fputs(
        "note: the model has no tokenizer beside it, so none was written. --tokenizer names one.\n",
        stderr);
  }
  if (const std::string first = model_in_folder(settings.output); first != path) {
    std::fprintf(stderr,
                 "note: as a model, the folder %s stands for %s. Name %s to use this one.\n",
                 settings.output.c_str(), first.c_str(), path.c_str());
  }
  program.report.text("source", model.path);
  program.report.text("file", path);
  program.report.text("precision", name_of(type));
  program.report.boolean("tokenizer", tokenizer.has_value());
  return kExitOk;
}

}  // namespace

int export_main(int argc, char** argv) {
  Program program("gpt2_export", kExportUsage, {});
  ExportSettings settings;
  Flags& flags = program.flags;
  flags.text("--output", "FOLDER", "where the files go", settings.output);
  flags.choice("--format", "who is to read them", settings.format, {"transformers", "llm.c"});
  flags.choice("--precision", "auto is fp32, or bf16 for llm.c", settings.precision,
               {"auto", name_of(DType::fp32), name_of(DType::bf16), name_of(DType::fp16)});
  flags.text("--tokenizer", "FOLDER", "the tokenizer, if it is not beside the model",
             settings.tokenizer);
  flags.seed("--seed", "of random weights", settings.seed);
  return program.run(argc, argv, 1, [&](const std::vector<std::string>& words) {
    return export_model(program, settings, words);
  });
}

}  // namespace gpt2
