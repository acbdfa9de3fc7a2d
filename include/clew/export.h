// The boundary of the library.
#pragma once

/// Marks what libclew exports: each function that it defines, and each class with such members or that is thrown.
#define CLEW_API __attribute__((visibility("default")))
