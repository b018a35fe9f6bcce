#include "gpt2/base/system.h"

#ifdef _WIN32
#include <windows.h>
// The shell's header needs the one above.
#include <shellapi.h>
#else
#include <sys/mman.h>
#include <unistd.h>
#endif

#include <algorithm>
#include <cerrno>
#include <chrono>
#include <cstdio>
#include <cstdlib>
#include <cstring>

#include "gpt2/base/error.h"

namespace gpt2 {

double now() {
  return std::chrono::duration<double>(std::chrono::steady_clock::now().time_since_epoch()).count();
}

void discard_output() {
#ifdef _WIN32
  const char* nowhere = "NUL";
#else
  const char* nowhere = "/dev/null";
#endif
  if (std::freopen(nowhere, "w", stdout) == nullptr) {
    throw Error(std::string(nowhere) + " cannot be opened: " + last_system_error());
  }
}

#ifdef _WIN32

std::string to_utf8(const wchar_t* wide) {
  const int size = WideCharToMultiByte(CP_UTF8, 0, wide, -1, nullptr, 0, nullptr, nullptr);
  std::vector<char> text(static_cast<std::size_t>(size) + 1);
  WideCharToMultiByte(CP_UTF8, 0, wide, -1, text.data(), size, nullptr, nullptr);
  return text.data();
}

std::wstring to_wide(const std::string& text) {
  const int size = MultiByteToWideChar(CP_UTF8, 0, text.c_str(), -1, nullptr, 0);
  std::vector<wchar_t> wide(static_cast<std::size_t>(size) + 1);
  MultiByteToWideChar(CP_UTF8, 0, text.c_str(), -1, wide.data(), size);
  return wide.data();
}

std::string last_system_error() {
  const DWORD code = GetLastError();
  wchar_t message[512] = {};
  FormatMessageW(FORMAT_MESSAGE_FROM_SYSTEM | FORMAT_MESSAGE_IGNORE_INSERTS, nullptr, code, 0,
                 message, 511, nullptr);
  const std::string text = to_utf8(message);
  return text.substr(0, text.find_last_not_of(". \r\n") + 1);
}

namespace {

bool is_own_command_line(int argc, char** argv) {
  return argc == __argc && __argv != nullptr &&
         std::equal(argv, argv + argc, __argv,
                    [](const char* a, const char* b) { return std::strcmp(a, b) == 0; });
}

}  // namespace

// main() receives its arguments in the ANSI code page, which loses characters.
std::vector<std::string> arguments(int argc, char** argv) {
  int count = 0;
  wchar_t** wide =
      is_own_command_line(argc, argv) ? CommandLineToArgvW(GetCommandLineW(), &count) : nullptr;
  if (wide == nullptr) return {argv + std::min(argc, 1), argv + argc};
  std::vector<std::string> result;
  for (int i = 1; i < count; ++i) result.push_back(to_utf8(wide[i]));
  LocalFree(wide);
  return result;
}

std::string environment(const char* name) {
  const wchar_t* value = _wgetenv(to_wide(name).c_str());
  return value ? to_utf8(value) : "";
}

void prepare_console() {
  static const UINT previous = GetConsoleOutputCP();
  if (previous == 0 || !SetConsoleOutputCP(CP_UTF8)) return;
  std::atexit([] { SetConsoleOutputCP(previous); });
}

std::uint64_t available_memory() {
  MEMORYSTATUSEX status{};
  status.dwLength = sizeof status;
  return GlobalMemoryStatusEx(&status) ? status.ullAvailPageFile : UINT64_MAX;
}

void* allocate_pages(std::size_t bytes) {
  return VirtualAlloc(nullptr, bytes, MEM_RESERVE | MEM_COMMIT, PAGE_READWRITE);
}

void release_pages(void* pages, std::size_t) noexcept { VirtualFree(pages, 0, MEM_RELEASE); }

#else

namespace {

// The number after `key` at the start of one of the file's lines.
std::uint64_t number_in(const char* path, const char* key, std::uint64_t otherwise) {
  std::FILE* file = std::fopen(path, "r");
  if (file == nullptr) return otherwise;
  unsigned long long value = otherwise;
  const std::size_t skip = std::strlen(key);
  for (char line[256]; std::fgets(line, sizeof line, file);) {
    if (std::strncmp(line, key, skip) == 0 && std::sscanf(line + skip, "%llu", &value) == 1) break;
  }
  std::fclose(file);
  return value;
}

}  // namespace

std::vector<std::string> arguments(int argc, char** argv) {
  return {argv + std::min(argc, 1), argv + argc};
}

std::string environment(const char* name) {
  const char* value = std::getenv(name);
  return value ? value : "";
}

std::string last_system_error() { return std::strerror(errno); }

void prepare_console() {}

// Linux hands out more than it has and kills the process later, so mmap's answer is not enough.
std::uint64_t available_memory() {
  const auto installed_kib = static_cast<std::uint64_t>(sysconf(_SC_PHYS_PAGES)) *
                             static_cast<std::uint64_t>(sysconf(_SC_PAGESIZE)) / 1024;
  const std::uint64_t free_kib = number_in("/proc/meminfo", "MemAvailable:", installed_kib) +
                                 number_in("/proc/meminfo", "SwapFree:", 0);
  return std::min({free_kib * 1024, number_in("/sys/fs/cgroup/memory.max", "", UINT64_MAX),
                   number_in("/sys/fs/cgroup/memory/memory.limit_in_bytes", "", UINT64_MAX)});
}

void* allocate_pages(std::size_t bytes) {
  void* pages = mmap(nullptr, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANON, -1, 0);
  if (pages == MAP_FAILED) return nullptr;
#ifdef MADV_HUGEPAGE
  madvise(pages, bytes, MADV_HUGEPAGE);  // only a hint
#endif
  return pages;
}

void release_pages(void* pages, std::size_t bytes) noexcept { munmap(pages, bytes); }

#endif

}  // namespace gpt2
