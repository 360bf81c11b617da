// json parse|edit ROUNDS: works on a generated document with nlohmann-json, and prints a digest.
#include <cstdio>
#include <nlohmann/json.hpp>
#include <random>
#include <string>

namespace {

using nlohmann::json;

json make_record(std::minstd_rand& random) {
  json record = {{"id", random() % 100000},
                 {"title", "a title too long for a short string " + std::to_string(random())}};
  for (unsigned tags = random() % 6; tags > 0; --tags) {
    record["tags"].push_back({{"name", std::to_string(random() % 500)}, {"weight", tags}});
  }
  return record;
}

size_t parse(const json& document, int rounds) {
  size_t digest = 0;
  for (int round = 0; round < rounds; ++round) {
    digest += json::parse(document.dump(round % 2)).size();
  }
  return digest;
}

size_t edit(json& document, std::minstd_rand& random, int rounds) {
  size_t digest = 0;
  for (int step = 0; step < rounds * 5000; ++step) {
    json& record = document[random() % document.size()];
    const json changes = json::diff(record, make_record(random));
    record = record.patch(changes);
    digest += changes.size();
  }
  return digest;
}

}  // namespace

int main(int count, char** words) {
  const std::string task = count == 3 ? words[1] : "";
  if (task != "parse" && task != "edit") {
    std::fputs("usage: json parse|edit ROUNDS\n", stderr);
    return 2;
  }
  const int rounds = std::stoi(words[2]);
  std::minstd_rand random;
  json document;
  for (int i = 0; i < (rounds > 1 ? 20000 : 500); ++i) document.push_back(make_record(random));
  const size_t digest = task == "parse" ? parse(document, rounds) : edit(document, random, rounds);
  std::printf("%zu %zu\n", digest, std::hash<std::string>()(document.dump()));
}
