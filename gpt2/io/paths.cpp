#include "gpt2/io/paths.h"

#include <algorithm>
#include <filesystem>

#include "gpt2/base/error.h"
#include "gpt2/base/system.h"
#include "gpt2/base/text.h"

namespace gpt2 {
namespace {

namespace fs = std::filesystem;

#ifdef _WIN32
constexpr const char* kSeparators = "/\\";
fs::path native(const std::string& path) { return to_wide(path); }
std::string name_of_entry(const fs::path& path) { return to_utf8(path.filename().c_str()); }
#else
constexpr const char* kSeparators = "/";
fs::path native(const std::string& path) { return path; }
std::string name_of_entry(const fs::path& path) { return path.filename().native(); }
#endif

// Whether `c` matches the element of `pattern` at `at`, which moves past it.
bool matches_one(std::string_view pattern, std::size_t& at, char c) {
  const std::size_t close = pattern[at] == '[' ? pattern.find(']', at + 2) : pattern.npos;
  if (close == pattern.npos) {
    const char wanted = pattern[at++];
    return wanted == '?' || wanted == c;
  }
  const bool negated = pattern[at + 1] == '!';
  bool found = false;
  for (std::size_t i = at + 1 + negated; i < close; ++i) {
    const char low = pattern[i];
    if (i + 2 < close && pattern[i + 1] == '-') i += 2;
    found = found || (c >= low && c <= pattern[i]);
  }
  at = close + 1;
  return found != negated;
}

bool matches(std::string_view pattern, std::string_view name) {
  std::size_t at = 0, after_star = pattern.npos, taken_by_star = 0;
  for (std::size_t i = 0; i < name.size();) {
    if (at < pattern.size() && pattern[at] == '*') {
      after_star = ++at;
      taken_by_star = i;
    } else if (at < pattern.size() && matches_one(pattern, at, name[i])) {
      ++i;
    } else if (after_star != pattern.npos) {
      at = after_star;
      i = ++taken_by_star;
    } else {
      return false;
    }
  }
  return pattern.find_first_not_of('*', at) == pattern.npos;
}

constexpr const char* kAnyDepth = "**";

// Like a shell, this enters no hidden folder, and no link, which could lead in a circle.
void add_with_subfolders(const std::string& folder, std::vector<std::string>& paths) {
  paths.push_back(folder);
  for (const std::string& name : names_in(folder, "*")) {
    const std::string path = join_path(folder, name);
    std::error_code ignored;
    if (fs::is_directory(fs::symlink_status(native(path), ignored))) {
      add_with_subfolders(path, paths);
    }
  }
}

// Sets `is_deep` if a part of the pattern is `**`.
std::vector<std::string> expand(const std::string& pattern, bool& is_deep) {
  if (pattern.find_first_of("*?[") == pattern.npos || path_exists(pattern)) return {pattern};
  const std::string last = last_name_of(pattern);
  std::vector<std::string> paths;
  if (last.empty()) return paths;
  for (const std::string& folder : expand(folder_of(pattern), is_deep)) {
    if (last == kAnyDepth) {
      is_deep = true;
      add_with_subfolders(folder, paths);
      continue;
    }
    for (const std::string& name : names_in(folder, last)) paths.push_back(join_path(folder, name));
  }
  return paths;
}

}  // namespace

bool path_exists(const std::string& path) {
  std::error_code ignored;
  return fs::exists(native(path), ignored);
}

bool is_folder(const std::string& path) {
  std::error_code ignored;
  return fs::is_directory(native(path), ignored);
}

bool is_regular_file(const std::string& path) {
  std::error_code ignored;
  return fs::is_regular_file(native(path), ignored);
}

bool is_same_file(const std::string& one, const std::string& other) {
  std::error_code ignored;
  return fs::equivalent(native(one), native(other), ignored);
}

bool is_special(const std::string& path) {
  std::error_code ignored;
  const fs::file_status status = fs::symlink_status(native(path), ignored);
  return fs::exists(status) && !fs::is_regular_file(status);
}

std::string join_path(const std::string& folder, const std::string& name) {
  // For an empty folder, both sides are npos.
  const bool separated = folder.find_last_of(kSeparators) == folder.size() - 1;
  return concat({folder, separated ? "" : "/", name});
}

std::string last_name_of(const std::string& path) {
  return path.substr(path.find_last_of(kSeparators) + 1);
}

std::string folder_of(const std::string& path) {
  const std::size_t last = path.find_last_of(kSeparators);
  if (last == path.npos) return "";
  const bool is_root = last == 0 || path[last - 1] == ':';
  return path.substr(0, last + is_root);
}

void make_folder(const std::string& path) {
  std::error_code error;
  fs::create_directories(native(path), error);
  if (!is_folder(path)) {
    reject({path, ": cannot make this folder (", error.message(), "). Choose another one."});
  }
}

void remove_file(const std::string& path) {
  std::error_code error;
  fs::remove(native(path), error);
  if (!error) return;
  throw Error(concat(
      {path, ": cannot be deleted (", error.message(), "). Check its folder's permissions."}));
}

std::vector<std::string> names_in(const std::string& folder, const std::string& pattern) {
  std::vector<std::string> names;
  std::error_code error;
  for (fs::directory_iterator entry(native(folder.empty() ? "." : folder), error), end;
       !error && entry != end; entry.increment(error)) {
    const std::string name = name_of_entry(entry->path());
    const bool hidden = starts_with(name, ".") && !starts_with(pattern, ".");
    if (!hidden && matches(pattern, name)) names.push_back(name);
  }
  std::sort(names.begin(), names.end());
  return names;
}

std::vector<std::string> expand_glob(const std::string& pattern) {
  if (path_exists(pattern)) return {pattern};
  bool is_deep = false;
  const bool names_no_files = last_name_of(pattern) == kAnyDepth;
  std::vector<std::string> paths =
      expand(names_no_files ? join_path(pattern, "*") : pattern, is_deep);
  if (is_deep) {
    paths.erase(std::remove_if(paths.begin(), paths.end(), is_folder), paths.end());
    std::sort(paths.begin(), paths.end());
    paths.erase(std::unique(paths.begin(), paths.end()), paths.end());
  }
  return paths;
}

}  // namespace gpt2
