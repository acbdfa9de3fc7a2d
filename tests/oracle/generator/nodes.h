// The kinds of node that random models are made of. Each reads `x`, and throws `Error` if that does not suit it.
#pragma once

#include "oracle/generator/draft.h"

namespace clew::oracle {

Item elementwise(Draft& d, const Item& x);
/// A product where fusing it into an addition would show.
Item shared_product(Draft& d, const Item& x);
Item view(Draft& d, const Item& x);
Item transposed(Draft& d, const Item& x);
Item reshaped(Draft& d, const Item& x);
Item reduction(Draft& d, const Item& x);
Item running_sum(Draft& d, const Item& x, int64_t axis);
Item normalisation(Draft& d, const Item& x);

Item product(Draft& d, const Item& x);
Item integer_product(Draft& d, const Item& x);
Item low_bit_product(Draft& d, const Item& x, int64_t width);
Item window(Draft& d, const Item& x);

Item branch(Draft& d, const Item& x);
Item loop(Draft& d, const Item& x);
Item scan(Draft& d, const Item& x);

/// Adds `count` items of any of these kinds.
void add_nodes(Draft& d, int64_t count);

}  // namespace clew::oracle
