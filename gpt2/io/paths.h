// Names of files and folders. All strings are UTF-8.
#pragma once

#include <string>
#include <vector>

namespace gpt2 {

bool path_exists(const std::string& path);
bool is_folder(const std::string& path);

// These two follow links.
bool is_regular_file(const std::string& path);
bool is_same_file(const std::string& one, const std::string& other);

// True for a link, a device or a pipe, which renaming a file over it would destroy.
bool is_special(const std::string& path);

std::string join_path(const std::string& folder, const std::string& name);

// What follows the last separator.
std::string last_name_of(const std::string& path);

// Empty for a bare name.
std::string folder_of(const std::string& path);

void make_folder(const std::string& path);

// A file that does not exist is no error.
void remove_file(const std::string& path);

// The sorted names in `folder` that match `pattern`, with its `*`, `?` and `[a-z]`.
std::vector<std::string> names_in(const std::string& folder, const std::string& pattern);

// The sorted paths that match `pattern`. A path that exists matches only itself. A part `**`
// stands for any depth of folders, and such a pattern matches only files.
std::vector<std::string> expand_glob(const std::string& pattern);

}  // namespace gpt2
