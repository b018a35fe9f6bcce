#include <algorithm>
#include <cstdint>
#include <cstdio>
#include <utility>

#include "gpt2/apps/program.h"
#include "gpt2/convert/converters.h"
#include "gpt2/convert/documents.h"
#include "gpt2/convert/hellaswag_writer.h"
#include "gpt2/io/paths.h"
#include "gpt2/io/tokenizer_files.h"

namespace gpt2 {
namespace {

constexpr const char* kTokenizeUsage =
    "--tokenizer FOLDER --output FOLDER FILE... [FLAG VALUE]...\n\n"
    "Turns texts into the token files that train_gpt2 reads. A FILE is text or JSONL, a quoted\n"
    "glob, or - for the standard input. \"notes/**\" is every file below notes, and\n"
    "\"notes/**/*.txt\" those with that ending. Each document starts with the end-of-text token.";

enum InputFormat { kByContent, kPlainText, kJsonLines, kHellaSwag };
enum DocumentEnd { kParagraph, kWholeFile };

struct TokenizeSettings {
  std::string tokenizer, output, field = "text";
  int format = kByContent, document = kParagraph, validation = -1, shard = 0;
};

// Checks every name before the first file is read, since that may take hours.
std::vector<std::string> input_paths(const std::vector<std::string>& words) {
  if (words.empty()) reject({"name a text file, or - for the standard input. --help shows more."});
  std::vector<std::string> paths;
  for (const std::string& word : words) {
    const std::vector<std::string> matched = expand_glob(word);
    if (matched.empty()) reject({word, ": matches no file. Check the pattern."});
    for (const std::string& path : matched) {
      if (path != "-" && is_folder(path)) {
        reject({path, ": is a folder. To read every file below it, give \"", join_path(path, "**"),
                "\"."});
      }
      if (path != "-" && !path_exists(path)) reject({path, ": does not exist. Check the path."});
      paths.push_back(path);
    }
  }
  return paths;
}

std::string origin_of(const std::vector<std::string>& paths) {
  if (paths.size() > 1) return concat({"the input of ", paths.size(), " files"});
  return paths[0] == "-" ? "standard input" : paths[0];
}

// By its name, or else by a start such as `{"` or `[{"`. Other JSON is then refused by its line,
// and not learnt as text.
bool looks_like_json(std::string name, std::string_view start) {
  for (char& c : name) c = c >= 'A' && c <= 'Z' ? static_cast<char>(c - 'A' + 'a') : c;
  if (ends_with(name, ".jsonl") || ends_with(name, ".ndjson") || ends_with(name, ".json"))
    return true;
  std::string marks;
  for (std::size_t at = 0; at < start.size() && marks.size() < 3; ++at) {
    if (start[at] != ' ' && start[at] != '\t' && start[at] != '\n') marks += start[at];
  }
  return starts_with(marks, "{\"") || marks == "[{\"";
}

void write_examples(Program& program, const TokenizeSettings& settings, const Tokenizer& tokenizer,
                    const std::vector<std::string>& paths) {
  if (settings.validation >= 0 || settings.shard > 0 || settings.field != "text") {
    reject(
        {"--format hellaswag takes no --field, --val-tokens or --shard-tokens. Leave them out."});
  }
  HellaSwagWriter writer(tokenizer, settings.output);
  for (const std::string& path : paths) {
    TextReader reader(path);
    read_json_lines(reader, "", [&](const JsonLine& line) { writer.add(line); });
  }
  const int examples = writer.finish(origin_of(paths));
  const std::string file = join_path(settings.output, HellaSwagWriter::kFileName);
  std::printf("%d examples in %s\n", examples, file.c_str());
  program.report.number("examples", examples);
  program.report.text("file", file);
}

void write_tokens(Program& program, const TokenizeSettings& settings, const Tokenizer& tokenizer,
                  const std::vector<std::string>& paths) {
  if (tokenizer.end_of_text() < 0) {
    reject({settings.tokenizer, ": has no ", Tokenizer::kEndOfText, " and no eos_token to put ",
            "between documents. Name an eos_token in tokenizer_config.json."});
  }
  TokenShards shards(settings.output, settings.validation, settings.shard);
  Documents documents(tokenizer, shards);
  for (const std::string& path : paths) {
    TextReader reader(path);
    std::string start;
    reader.append_to(start);
    if (settings.format == kJsonLines ||
        (settings.format == kByContent && looks_like_json(path, start))) {
      documents.add_json_lines(reader, std::move(start), settings.field);
    } else {
      documents.add_text(reader, std::move(start), settings.document == kParagraph);
    }
  }
  shards.finish(origin_of(paths));

  const std::string training = join_path(settings.output, shards.training_pattern());
  const std::string validation = join_path(settings.output, shards.validation_name());
  const std::string inputs = paths.size() > 1 ? concat({paths.size(), " files"}) : origin_of(paths);
  std::string text = concat({documents.count(), " documents from ", inputs, ": ",
                             shards.training_tokens(), " tokens in ", training});
  if (shards.training_files() > 1) text += concat({" (", shards.training_files(), " files)"});
  if (shards.validation_tokens() > 0) {
    text += concat({", ", shards.validation_tokens(), " in ", validation});
    program.report.text("validation_file", validation);
  }
  std::puts(text.c_str());
  program.report.text("training_files", training);
  program.report.number("documents", static_cast<double>(documents.count()));
  program.report.number("training_tokens", static_cast<double>(shards.training_tokens()));
  program.report.number("validation_tokens", static_cast<double>(shards.validation_tokens()));
}

int tokenize(Program& program, const TokenizeSettings& settings,
             const std::vector<std::string>& words) {
  const std::vector<std::string> paths = input_paths(words);
  if (settings.tokenizer.empty()) {
    reject({"there is no tokenizer. Give --tokenizer the model's folder; `buildtool run` supplies ",
            "GPT-2's."});
  }
  if (settings.output.empty()) reject({"there is no folder to write to. Give --output."});
  const Tokenizer tokenizer = find_tokenizer(tokenizer_folder(settings.tokenizer)).value();
  if (tokenizer.size() > 1 << 16) {
    reject({settings.tokenizer, ": has ", tokenizer.size(), " tokens, and token files hold 65536 ",
            "at most. Use a smaller tokenizer."});
  }
  (settings.format == kHellaSwag ? write_examples : write_tokens)(program, settings, tokenizer,
                                                                  paths);
  return kExitOk;
}

}  // namespace

int tokenize_main(int argc, char** argv) {
  Program program("gpt2_tokenize", kTokenizeUsage, {});
  program.memory_cure = "A line of JSONL, or a word, is too long. Split it.";
  TokenizeSettings settings;
  Flags& flags = program.flags;
  flags.text("--tokenizer", "FOLDER", "the model's folder, or any with its tokenizer",
             settings.tokenizer);
  flags.text("--output", "FOLDER", "where the files go", settings.output);
  flags.choice("--format", "of the files", settings.format, {"auto", "text", "jsonl", "hellaswag"});
  flags.choice("--document", "what one document of plain text is", settings.document,
               {"paragraph", "file"});
  flags.text("--field", "NAME", "the field of JSONL that has the text", settings.field);
  flags.integer("--val-tokens", "first tokens to hold out; -1 is 32768, or a tenth of a short text",
                settings.validation, -1);
  flags.integer("--shard-tokens",
                "tokens in each numbered file; 0 is one train.bin, up to 100 million",
                settings.shard, 0);
  return program.run(argc, argv, SIZE_MAX, [&](const std::vector<std::string>& words) {
    return tokenize(program, settings, words);
  });
}

}  // namespace gpt2
