// Ordinary template-heavy C++, of which the big program holds many copies.
#include <map>
#include <regex>
#include <unordered_map>

bool heavy(const char *text) {
  std::map<std::string, std::vector<int>> lists;
  std::unordered_map<int, std::string> names;
  lists[text].push_back(1);
  names[1] = text;
  return std::regex_match(text, std::regex("a+"));
}
