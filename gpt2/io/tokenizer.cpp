#include "gpt2/io/tokenizer.h"

#include <queue>
#include <utility>

#include "gpt2/base/text.h"
#include "gpt2/io/words.h"

namespace gpt2 {
namespace {

std::int64_t merge_key(std::int32_t merged, std::size_t left_length) {
  return std::int64_t{merged} << 32 | static_cast<std::int64_t>(left_length);
}

// Two neighbouring parts of a word that could be joined.
struct Candidate {
  std::int32_t rank;
  std::size_t left, right, end;

  // The best is the lowest rank, then the leftmost.
  bool operator<(const Candidate& other) const {
    return rank != other.rank ? rank > other.rank : left > other.left;
  }
};

}  // namespace

Tokenizer::Tokenizer(std::vector<std::string> tokens, const std::string& path)
    : tokens_(std::move(tokens)) {
  ids_.reserve(tokens_.size());
  for (std::size_t id = 0; id < tokens_.size(); ++id) {
    ids_.emplace(tokens_[id], static_cast<std::int32_t>(id));
  }
  for (int byte = 0; byte < 256; ++byte) {
    if (id_of(std::string(1, static_cast<char>(byte))) >= 0) continue;
    reject(
        {path, ": has no token for the byte ", byte, ". Use a byte-level tokenizer, as GPT-2's."});
  }
}

bool Tokenizer::add_merge(const std::string& left, const std::string& right) {
  const std::int32_t merged = id_of(left + right);
  if (merged < 0 || id_of(left) < 0 || id_of(right) < 0) return false;
  ranks_.emplace(merge_key(merged, left.size()), static_cast<std::int32_t>(ranks_.size()));
  return true;
}

void Tokenizer::require_all_merges(const std::string& path) const {
  std::vector<bool> made(tokens_.size());
  for (const auto& merge : ranks_) made[static_cast<std::size_t>(merge.first >> 32)] = true;
  for (std::size_t id = 0; id < tokens_.size(); ++id) {
    const std::string_view token = tokens_[id];
    // Special tokens, such as <s> and [PAD], come from no merge.
    if (made[id] || token.find_first_of("<[") == 0) continue;
    for (std::size_t cut = 1; cut < token.size() && cut < 256; ++cut) {
      if (id_of(token.substr(0, cut)) < 0 || id_of(token.substr(cut)) < 0) continue;
      reject(
          {path, ": is cut short: no merge makes the token ", quote(token), ". Fetch it again."});
    }
  }
}

std::int32_t Tokenizer::id_of(std::string_view bytes) const {
  const auto found = ids_.find(std::string(bytes));
  return found == ids_.end() ? -1 : found->second;
}

std::string_view Tokenizer::decode(std::int32_t id) const {
  return static_cast<std::size_t>(id) < tokens_.size() ? tokens_[id] : std::string_view();
}

std::vector<std::int32_t> Tokenizer::encode(std::string_view text) const {
  const std::int32_t end_of_text = id_of(kEndOfText);
  std::vector<std::int32_t> ids;
  for (;;) {
    const std::size_t marker = end_of_text < 0 ? text.npos : text.find(kEndOfText);
    for (std::string_view rest = text.substr(0, marker); !rest.empty();) {
      const std::size_t length = first_word_length(rest);
      encode_word(rest.substr(0, length), ids);
      rest.remove_prefix(length);
    }
    if (marker == text.npos) return ids;
    ids.push_back(end_of_text);
    text.remove_prefix(marker + kEndOfText.size());
  }
}

std::int32_t Tokenizer::rank_of(std::string_view word, std::size_t left, std::size_t right,
                                std::size_t end) const {
  const std::int32_t merged = id_of(word.substr(left, end - left));
  if (merged < 0 || ranks_.empty()) return merged;
  const auto found = ranks_.find(merge_key(merged, right - left));
  return found == ranks_.end() ? -1 : found->second;
}

void Tokenizer::encode_word(std::string_view word, std::vector<std::int32_t>& ids) const {
  // The part that starts at byte i ends at ends[i], which is 0 where no part starts.
  const std::size_t size = word.size();
  std::vector<std::size_t> ends(size), previous(size + 1);
  for (std::size_t i = 0; i < size; ++i) {
    ends[i] = i + 1;
    previous[i + 1] = i;
  }
  std::priority_queue<Candidate> queue;
  const auto consider = [&](std::size_t left) {
    const std::size_t right = ends[left];
    if (right == size) return;
    const std::int32_t rank = rank_of(word, left, right, ends[right]);
    if (rank >= 0) queue.push({rank, left, right, ends[right]});
  };
  for (std::size_t i = 0; i < size; ++i) consider(i);
  while (!queue.empty()) {
    const Candidate best = queue.top();
    queue.pop();
    if (ends[best.left] != best.right || ends[best.right] != best.end) continue;
    ends[best.left] = best.end;
    ends[best.right] = 0;
    previous[best.end] = best.left;
    consider(best.left);
    if (best.left > 0) consider(previous[best.left]);
  }
  for (std::size_t i = 0; i < size; i = ends[i]) ids.push_back(id_of(word.substr(i, ends[i] - i)));
}

}  // namespace gpt2
