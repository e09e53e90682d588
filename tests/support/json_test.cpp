#include "support/json.h"

#include <gtest/gtest.h>

namespace unkern::test {
namespace {

TEST(Json, PartsItemsAndLines) {
  TextBuffer out;
  JsonWriter json(out);
  json.begin_object()
      .member("name", "a\"b")
      .member("none", std::optional<int>())
      .member("is", true);
  json.key("empty").array(std::vector<int>()).key("rows").begin_array();
  json.line("  ").array(std::array{1, -2}).line("  ").value(3U).line().end_array().end_document();
  EXPECT_EQ(out.view(),
            "{\"name\": \"a\\\"b\", \"none\": null, \"is\": true, \"empty\": [], \"rows\": [\n"
            "  [1, -2],\n  3\n]}\n");
}

TEST(Json, CannotEndAScript) {
  TextBuffer out;
  JsonWriter(out, JsonWriter::Style::kInScript)
      .begin_object()
      .member("<", "</script>")
      .member("n", 1)
      .end_object();
  EXPECT_EQ(out.view(), R"({"\u003c":"\u003c/script>","n":1})");
}

}  // namespace
}  // namespace unkern::test
