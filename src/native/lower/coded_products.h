// Products with weights that lie as codes, several to a word, and are never all decoded at once.
#pragma once

#include "native/lower/builder.h"

namespace clew::native {

/// Rows of codes as words of 32 bits, lowest bits first. The last two axes change places, so that a vector can take a
/// word of each row. `code` is never asked for one past the end of a row.
Lazy as_words(Builder& b, const Exprs& shape, int64_t bits, const Builder::Formula& code);
/// The lowest bits of the result are code number `place` of a word, and the rest are 0.
Expr code_in(Expr word, int64_t place, int64_t bits);

/// A weight, by its column of the result, its word in that, and its place in the word.
using CodedWeight = std::function<Expr(Expr column, Expr word, int64_t place)>;
/// `x` times `columns` rows of weights.
Lazy times_coded(Builder& b, Lazy x, Expr columns, int64_t bits, const CodedWeight& weight);
/// The same for many rows, of whole words: as a plain product, whose weights the scheduler decodes once for them all.
Lazy times_decoded(Builder& b, Lazy x, Expr columns, Expr words, int64_t places, const CodedWeight& weight);

/// Throws unless these can be the attributes K, N and block_size.
void check_blocked_matrix(int64_t depth, int64_t width, int64_t block);

}  // namespace clew::native
