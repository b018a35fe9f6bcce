// A stand-in for vswhere, with its documented defaults: no Build Tools without `-products *`, no
// previews without `-prerelease`, nothing incomplete without `-all`, and text unless asked for
// JSON. Each line of instances.txt beside it is three digits, for those three traits, and a JSON
// object.
#include <filesystem>
#include <fstream>
#include <iostream>
#include <string>

int main(int argc, char** argv) {
  bool shown[3] = {}, json = false;
  for (int i = 1; i < argc; ++i) {
    const std::string option = argv[i];
    if (option == "-products" && i + 1 < argc) {
      shown[0] = std::string(argv[++i]) == "*";
    } else if (option == "-prerelease") {
      shown[1] = true;
    } else if (option == "-all") {
      shown[2] = true;
    } else if (option == "-format" && i + 1 < argc) {
      json = std::string(argv[++i]) == "json";
    } else if (option != "-utf8" && option != "-nologo") {
      std::cout << "Error 0x57: Unknown parameter: " << option << "\n";
      return 87;
    }
  }
  if (!json) {
    std::cout << "Visual Studio Locator version 3.1.7\n";
    return 0;
  }
  std::ifstream instances(std::filesystem::path(argv[0]).replace_filename("instances.txt"));
  const char* separator = "\n";
  std::cout << "[";
  for (std::string line; std::getline(instances, line);) {
    bool hidden = false;
    for (int trait = 0; trait < 3; ++trait) hidden |= line[trait] == '1' && !shown[trait];
    if (hidden) continue;
    std::cout << separator << line.substr(3);
    separator = ",\n";
  }
  std::cout << "]\n";
}
