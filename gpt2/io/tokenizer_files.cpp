#include "gpt2/io/tokenizer_files.h"

#include <algorithm>
#include <cstdio>
#include <utility>

#include "gpt2/base/error.h"
#include "gpt2/io/accepted.h"
#include "gpt2/io/added_tokens.h"
#include "gpt2/io/header.h"
#include "gpt2/io/json.h"
#include "gpt2/io/paths.h"
#include "gpt2/io/text_reader.h"
#include "gpt2/model/config.h"

namespace gpt2 {
namespace {

constexpr const char* kFetchTokenizer = ". Fetch the model's tokenizer again.";

// Hugging Face's files spell a printable byte as itself, and these others as U+0100 and up.
const std::string& unprintable_bytes() {
  static const std::string unprintable = [] {
    std::string bytes;
    for (int byte = 0; byte < 256; ++byte) {
      if (byte <= ' ' || (byte >= 0x7f && byte <= 0xa0) || byte == 0xad) {
        bytes += static_cast<char>(byte);
      }
    }
    return bytes;
  }();
  return unprintable;
}

// Empty if it has any other character, as an added token may.
std::string bytes_spelt_by(std::string_view spelling) {
  const std::string& unprintable = unprintable_bytes();
  std::string bytes;
  for (std::size_t at = 0; at < spelling.size();) {
    const char32_t c = next_code_point(spelling, at);
    if (c < 256 && unprintable.find(static_cast<char>(c)) == unprintable.npos) {
      bytes += static_cast<char>(c);
    } else if (c - 256 < unprintable.size()) {
      bytes += unprintable[c - 256];
    } else {
      return "";
    }
  }
  return bytes;
}

Tokenizer from_vocabulary(const Json& vocabulary, const std::string& path) {
  std::vector<std::string> tokens(vocabulary.items.size());
  std::vector<bool> taken(tokens.size());
  for (const Json& entry : vocabulary.items) {
    const std::uint64_t id = entry.whole().value_or(tokens.size());
    if (id >= tokens.size() || taken[id] || entry.key.empty()) {
      reject({path, ": the token ", quote(entry.key), " needs an id of its own below ",
              tokens.size(), kFetchTokenizer});
    }
    taken[id] = true;
    tokens[id] = bytes_spelt_by(entry.key);
  }
  return {std::move(tokens), path};
}

// `merge` is two tokens with a blank between them.
void add_spelt_merge(Tokenizer& tokenizer, std::string_view merge, const std::string& path) {
  const std::size_t blank = merge.find(' ');
  if (blank == merge.npos || !tokenizer.add_merge(bytes_spelt_by(merge.substr(0, blank)),
                                                  bytes_spelt_by(merge.substr(blank + 1)))) {
    reject({path, ": the merge ", quote(merge), " does not fit the vocabulary", kFetchTokenizer});
  }
}

// Whether a tokenizer's settings and added tokens are read, or only its vocabulary and merges.
enum class Reading { whole, vocabulary };

Tokenizer from_vocab_and_merges(const std::string& folder, Reading reading) {
  const std::string vocab_path = join_path(folder, "vocab.json");
  const std::string merges_path = join_path(folder, "merges.txt");
  const Json vocabulary = read_json(vocab_path);
  Tokenizer tokenizer = from_vocabulary(vocabulary, vocab_path);
  const std::string text = read_text(merges_path);
  for (std::size_t at = 0, end = 0; at < text.size(); at = end + 1) {
    end = std::min(text.find('\n', at), text.size());
    std::string_view line = std::string_view(text).substr(at, end - at);
    line = line.substr(0, line.find_last_not_of(" \t") + 1);  // no token is spelt with a blank
    if (line.empty() || (at == 0 && starts_with(line, "#version"))) continue;
    add_spelt_merge(tokenizer, line, merges_path);
  }
  if (reading == Reading::whole) read_added_tokens(folder, vocabulary, Json(), tokenizer);
  tokenizer.require_all_merges(merges_path);
  return tokenizer;
}

Tokenizer from_tokenizer_json(const std::string& path, Reading reading) {
  const Json document = read_json(path);
  if (reading == Reading::whole) require_accepted(document, "tokenizer.json", path);
  Tokenizer tokenizer = from_vocabulary(document["model"]["vocab"], path);
  for (const Json& merge : document["model"]["merges"].items) {
    const std::vector<Json>& pair = merge.items;
    add_spelt_merge(
        tokenizer, pair.size() == 2 ? concat({pair[0].text, " ", pair[1].text}) : merge.text, path);
  }
  if (reading == Reading::whole) {
    read_added_tokens(folder_of(path), document["model"]["vocab"], document, tokenizer);
  }
  return tokenizer;
}

Tokenizer from_flat_file(const std::string& path) {
  const InputFile file(path);
  const Header header = read_header(file, kTokenizerMagic, {2});
  const int count = header[2], end_of_text = header[3];
  if (count > kLargestVocab || end_of_text < 0 || end_of_text >= count) {
    file.refuse({"cannot have ", count, " tokens, with ", end_of_text, " for the end of text",
                 kFetchTokenizer});
  }
  std::vector<std::string> tokens;
  const std::string body = file.bytes_at(sizeof header, std::size_t{256} * count);
  std::size_t at = 0;
  for (int id = 0; id < count; ++id) {
    const std::size_t length = at < body.size() ? static_cast<unsigned char>(body[at]) : 0;
    if (++at + length > body.size()) file.refuse({"is cut short at token ", id, kFetchTokenizer});
    tokens.push_back(body.substr(at, length));
    at += length;
  }
  file.require_size(sizeof header + at);
  tokens[end_of_text].clear();
  Tokenizer tokenizer(std::move(tokens), path);
  tokenizer.take_merges_from_ids();
  tokenizer.add_token({std::string(Tokenizer::kEndOfText)}, end_of_text);
  return tokenizer;
}

}  // namespace

std::vector<std::string> tokenizer_names_in(const std::string& folder) {
  const auto has = [&](const std::string& name) { return path_exists(join_path(folder, name)); };
  std::vector<std::string> names;
  if (has("tokenizer.json") || (has("vocab.json") && has("merges.txt"))) {
    for (const Json& name : accepted("tokenizer files").items) {
      if (has(name.text)) names.push_back(name.text);
    }
  } else if (has(kFlatTokenizerName)) {
    names.push_back(kFlatTokenizerName);
  }
  return names;
}

std::optional<Tokenizer> find_tokenizer(const std::string& folder) {
  const std::vector<std::string> names = tokenizer_names_in(folder);
  if (names.empty()) return std::nullopt;
  const std::string path = join_path(folder, names[0]);
  if (names[0] == "vocab.json") return from_vocab_and_merges(folder, Reading::whole);
  return names[0] == kFlatTokenizerName ? from_flat_file(path)
                                        : from_tokenizer_json(path, Reading::whole);
}

std::optional<Tokenizer> find_tokenizer_to_print(const std::string& folder) {
  try {
    return find_tokenizer(folder);
  } catch (const InputError& refusal) {
    const auto has = [&](const char* name) { return path_exists(join_path(folder, name)); };
    const bool has_pair = has("vocab.json") && has("merges.txt");
    if (!has_pair && !has("tokenizer.json")) throw;
    Tokenizer tokenizer =
        has_pair ? from_vocab_and_merges(folder, Reading::vocabulary)
                 : from_tokenizer_json(join_path(folder, "tokenizer.json"), Reading::vocabulary);
    std::fprintf(stderr,
                 "note: tokens are printed from the vocabulary alone, and a prompt would be "
                 "refused. %s\n",
                 refusal.what());
    return tokenizer;
  }
}

std::string tokenizer_folder(const std::string& path) {
  if (!path_exists(path)) reject({path, ": does not exist. Name the folder of a tokenizer."});
  const std::string folder = is_folder(path) ? path : folder_of(path);
  const std::vector<std::string> names = tokenizer_names_in(folder);
  if (is_folder(path) && !names.empty()) return folder;
  for (const std::string& name : names) {
    if (join_path(folder, name) == path) return folder;
  }
  reject(
      {path,
       is_folder(path) ? ": has no tokenizer" : ": is not a tokenizer, or not its folder's first",
       ". Name a folder with ", kTokenizerFileNames, "."});
}

void require_no_stray_tokenizer_files(const std::string& from_folder,
                                      const std::string& to_folder) {
  const std::vector<std::string> names = tokenizer_names_in(from_folder);
  for (const Json& name : accepted("tokenizer files").items) {
    const std::string path = join_path(to_folder, name.text);
    if (names.empty() || !path_exists(path) || std::count(names.begin(), names.end(), name.text))
      continue;
    reject({path, ": does not belong to the tokenizer in ", from_folder.empty() ? "." : from_folder,
            ", which is to be copied here. Move it away, or choose another folder."});
  }
}

std::string spelling_of(std::string_view bytes) {
  std::string spelling;
  for (const char byte : bytes) {
    const std::size_t place = unprintable_bytes().find(byte);
    append_utf8(spelling, place == std::string::npos ? static_cast<unsigned char>(byte)
                                                     : static_cast<char32_t>(256 + place));
  }
  return spelling;
}

}  // namespace gpt2
