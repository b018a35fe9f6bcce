// What differs between operating systems, apart from files. All strings are UTF-8.
#pragma once

#include <cstddef>
#include <cstdint>
#include <string>
#include <vector>

namespace gpt2 {

// The arguments after the program's name.
std::vector<std::string> arguments(int argc, char** argv);

// Empty if the variable is not set.
std::string environment(const char* name);

// Why the last system call failed.
std::string last_system_error();

#ifdef _WIN32
std::string to_utf8(const wchar_t* wide);
std::wstring to_wide(const std::string& text);
#endif

// Makes a Windows console show UTF-8.
void prepare_console();

// Drops all further standard output.
void discard_output();

// Seconds on a steady clock.
double now();

// An estimate of how much more memory this process may use.
std::uint64_t available_memory();

// Zeroed pages, huge where the system allows. Null if there are none.
void* allocate_pages(std::size_t bytes);
void release_pages(void* pages, std::size_t bytes) noexcept;

}  // namespace gpt2
