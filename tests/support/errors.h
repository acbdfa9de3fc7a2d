// Asserting that a mistake is reported, and in which words.
#pragma once

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <string>

#include "clew/error.h"

namespace clew::test {

/// The message of the `clew::Error` that `action` throws.
template <class Action>
std::string error_of(const Action& action) {
  try {
    action();
  } catch (const Error& error) {
    return error.what();
  }
  return "(no error was thrown)";
}

}  // namespace clew::test

/// Expects `expression` to throw a `clew::Error` whose message contains `text`.
#define EXPECT_ERROR(expression, text) \
  EXPECT_THAT(::clew::test::error_of([&] { static_cast<void>(expression); }), ::testing::HasSubstr(text))
