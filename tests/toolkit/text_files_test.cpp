#include <gmock/gmock.h>

#include "toolkit/formats/csv.h"
#include "toolkit/formats/lists.h"
#include "toolkit/formats/text.h"

namespace onnxrun::toolkit {
namespace {

TEST(Text, WhatIsNoCharacterIsReplaced) {
  EXPECT_EQ(utf8_of(std::u32string{U'é', char32_t{0xD800}, char32_t{0x110000}}), "é\uFFFD\uFFFD");
}

TEST(Text, NothingPrintableSteersATerminal) {
  EXPECT_EQ(printable("é\x1b[2J\u009b\u2028"), "é\\x1b[2J\\x9b\\u2028");
  EXPECT_EQ(printable("\x9b|\xC0\x9B|\xE2\x82"), "\uFFFD|\uFFFD|\uFFFD");
}

TEST(Csv, TextIsNeverAFormula) {
  EXPECT_EQ(csv_text("a-b.jpg"), "a-b.jpg");
  EXPECT_EQ(csv_text("@a"), "'@a");
  EXPECT_EQ(csv_text(" =1"), "' =1");
  EXPECT_EQ(csv_text("-\"a\",b"), "\"'-\"\"a\"\",b\"");
}

TEST(LineSplitter, GivesTheSameLinesWhereverTheTextIsCut) {
  const std::string_view text = "\xEF\xBB\xBFone two\r\n\r\n \nthree\rfour";
  for (size_t cut = 1; cut < text.size(); ++cut) {
    LineSplitter splitter;
    std::vector<std::string> lines;
    for (const std::string_view piece : {text.substr(0, cut), text.substr(cut), std::string_view()}) {
      for (const std::string& line : splitter.feed(piece)) lines.push_back(line);
    }
    EXPECT_THAT(lines, ::testing::ElementsAre("one two", "three", "four"));
  }
}

TEST(ListRequest, DeepNestingIsRefused) {
  const std::string deep = std::string(100'000, '[') + std::string(100'000, ']');
  EXPECT_THAT(parse_request("{\"id\": " + deep + "}").problem, ::testing::HasSubstr("nested too deeply"));
}

}  // namespace
}  // namespace onnxrun::toolkit
