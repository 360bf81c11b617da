// many_tests COUNT: registers and runs that many tests with Google Test, and prints a digest.
#include <gtest/gtest.h>

#include <cstdio>
#include <string>
#include <vector>

namespace {

class Sample : public testing::Test {
 public:
  explicit Sample(int number) : number_(number) {}

  void TestBody() override {
    const std::vector<int> numbers{number_, number_ / 2, number_ % 7};
    RecordProperty("numbers", testing::PrintToString(numbers));
    SCOPED_TRACE(number_);
    EXPECT_NE(numbers, std::vector<int>({number_, number_ / 2, 0}));
  }

 private:
  int number_;
};

class Digest : public testing::EmptyTestEventListener {
 public:
  void OnTestPartResult(const testing::TestPartResult& result) override {
    value_ = value_ * 31 + std::hash<std::string>()(result.message());
  }
  void OnTestProgramEnd(const testing::UnitTest& all) override {
    std::printf("%d %d %zu\n", all.successful_test_count(), all.failed_test_count(), value_);
  }

 private:
  size_t value_ = 0;
};

}  // namespace

int main(int count, char** words) {
  testing::InitGoogleTest(&count, words);
  if (count != 2) {
    std::fputs("usage: many_tests COUNT\n", stderr);
    return 2;
  }
  for (int i = 0; i < std::stoi(words[1]); ++i) {
    testing::RegisterTest(("Suite" + std::to_string(i / 200)).c_str(),
                          ("Case" + std::to_string(i)).c_str(), nullptr, nullptr, "sample", i,
                          [i] { return new Sample(i); });
  }
  testing::TestEventListeners& listeners = testing::UnitTest::GetInstance()->listeners();
  delete listeners.Release(listeners.default_result_printer());
  listeners.Append(new Digest);
  // Every seventh test fails, so that there are messages to format.
  return RUN_ALL_TESTS() == 0 ? 1 : 0;
}
